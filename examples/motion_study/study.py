"""Scores the clips as stored predictions, so that no finding can ask the model anything."""

from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

import wamprobe
from wamprobe import Array, Candidates, Contexts, Futures, ModelCapabilities, Prediction, View
from wamprobe.plugin import Query

from .footage import Look

RIGHT = "right"
FAULTS = {
    "gain 0.6": ("true", "0.6", "weak-effect"),
    # A task clips actions that are too large, so here the truth is the slower one.
    "gain 1.5": ("two thirds", "true", "strong-effect"),
    "reversed": ("true", "reversed", "reversed-effect"),
    "mirrored axis": ("true", "mirrored", "mixed-axes"),
    "a step late": ("true", "late", "time-offset"),
    "frozen object": ("true", "frozen", "frozen-group"),
    "vanished object": ("true", "vanished", "object-vanishes"),
}
"""The true clips, the model's clips, and the finding that names the fault."""


class Recording(wamprobe.RecordedTask):
    """Some `rows` of the footage, with no states."""

    def __init__(self, footage: Mapping[str, Array], truth: str, rows: Array) -> None:
        self._clips = footage[truth][rows]
        self._start = {key: footage[key][rows] for key in ("initial", "segments", "noop")}
        _, branches, horizon, height, width, _ = self._clips.shape
        spec = wamprobe.TaskSpec(
            name="footage",
            horizon=horizon,
            branches=branches,
            action_low=(),
            action_high=(),
            cameras={"main": (height, width)},
            segments=("effector", "object"),
            provides=("initial_frame", "noop"),
        )
        super().__init__(spec, [f"context-{row}" for row in rows], truth)

    def read_futures(self, rows: Array, views: Sequence[View]) -> Futures:
        clips = self._clips[rows]
        return Futures(states=np.zeros((*clips.shape[:3], 0)), frames=dict.fromkeys(views, clips))

    def read_candidates(self, rows: Array) -> Candidates:
        return attrs.evolve(super().read_candidates(rows), noop=self._start["noop"][rows])

    def read_history(self, rows: Array, view: View, history: int) -> Array:
        return self._start["initial"][rows, None]

    def segment(self, contexts: Contexts, view: View) -> Array:
        return self._start["segments"][self.rows(contexts)]


@attrs.frozen(eq=False)
class Video(wamprobe.DirectModel):
    """Stored clips, in a look."""

    name: str
    clips: Array
    look: Look
    stored = True

    def declare(self, task: wamprobe.TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities(self.name, frames=True)

    def answer(self, query: Query, setup: wamprobe.Setup) -> Prediction:
        return Prediction(frames=self.look(self.clips[query.chunk.indices]))


@attrs.frozen
class Outcome:
    fault: str
    look: Look
    findings: list[str]
    gain: float | None


def trial(footage: Mapping[str, Array], seed: int, contexts: int, rights: int) -> Iterator[Outcome]:
    """Each fault once and `rights` right videos, each in a look of its own, on one draw."""
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.choice(len(footage["true"]), contexts, replace=False))
    cases = FAULTS | {f"{RIGHT} {number}": ("true", "true", "") for number in range(rights)}
    for truth in dict.fromkeys(case[0] for case in cases.values()):
        videos = [
            Video(name, footage[clips][rows], Look.drawn(int(rng.integers(2**31))))
            for name, (own_truth, clips, _) in cases.items()
            if own_truth == truth
        ]
        record = wamprobe.evaluate(videos, Recording(footage, truth, rows))
        for video in videos:
            yield Outcome(
                video.name if video.name in FAULTS else RIGHT,
                video.look,
                [finding["id"] for finding in record.findings(video.name)],
                record.metric("motion_effect_gain", video.name).value,
            )
