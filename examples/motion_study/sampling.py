"""python -m examples.motion_study.sampling: a video sampler, judged through optical flow.

The world acts at full or at 60% strength, by the toss of a coin. One sampler knows this, and the
other always gives full strength. Every sample has a look of its own.
"""

from collections.abc import Mapping
from pathlib import Path

import attrs
import numpy as np

import wamprobe
from wamprobe import Array, ModelCapabilities, Prediction, uniform
from wamprobe.plugin import Query

from .footage import Look, footage
from .study import Recording

METRICS = ("motion_error", "motion_energy_score", "motion_coverage")


def drawn(clips: Mapping[str, Array], rows: Array, is_weak: Array) -> Array:
    """The clips [C,K,T,H,W,3] of these contexts, at 60% strength where `is_weak[C]`."""
    return np.array(
        [clips["0.6" if weak else "true"][row] for row, weak in zip(rows, is_weak, strict=True)]
    )


@attrs.frozen(eq=False)
class Sampler(wamprobe.DirectModel):
    """Draws the weak future with the probability `weak`."""

    name: str
    clips: Mapping[str, Array]
    weak: float
    stored = True

    def declare(self, task: wamprobe.TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities(self.name, frames=True, stochastic=True)

    def answer(self, query: Query, setup: wamprobe.Setup) -> Prediction:
        clips = drawn(self.clips, query.chunk.indices, uniform(query.seeds, "coin") < self.weak)
        return Prediction(frames=Look.drawn(query.sample)(clips))


def compare_samplers(clips: Mapping[str, Array], samples: int) -> wamprobe.RunRecord:
    rows = np.arange(len(clips["true"]))
    truth = drawn(clips, rows, np.random.default_rng(0).random(len(rows)) < 0.5)
    models = [Sampler("true-law", clips, 0.5), Sampler("one-future", clips, 0)]
    task = Recording({**clips, "drawn": truth}, "drawn", rows)
    return wamprobe.evaluate(models, task, samples=samples, metrics="motion")


if __name__ == "__main__":
    record = compare_samplers(footage("blockpush", 40, Path("runs", "footage")), samples=8)
    print(wamprobe.format_run(record))
    for model in record.own_models:
        print(model, {name: round(record.metric(name, model).value, 3) for name in METRICS})
