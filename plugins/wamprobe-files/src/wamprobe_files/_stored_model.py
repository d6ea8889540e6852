"""Stored predictions behind the interface of a model."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import DirectModel, ModelCapabilities, Prediction, Setup, TaskSpec
from wamprobe_core.plugin import Query, digest

from ._options import ReadOptions
from ._predictions import Predictions


class StoredModel(DirectModel):
    """Answers from one checked set of predictions for each sample."""

    stored = True

    def __init__(self, model_id: str, samples: Sequence[Predictions], source: str) -> None:
        self.id, self.samples = model_id, samples
        self.answers_borrowed = samples[0].answers_borrowed
        self.provenance = _provenance(samples, source)

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        first = self.samples[0]
        groups = first.options.state_groups
        outputs: dict[str, Any] = dict.fromkeys(first.arrays, True)
        return ModelCapabilities(
            self.id,
            **outputs,
            frames=bool(first.cameras) and wanted.frames,
            state_groups="observation" if groups == ("observation",) else groups,
            stride=first.options.stride,
            cameras=list(first.cameras) if wanted.frames else (),
            pixel_range=first.pixel_range and (0, 255),  # Frames that diverged come as floats.
            stochastic=len(self.samples) > 1,
        )

    def answer(self, query: Query, setup: Setup) -> Prediction:
        held, contexts = self.samples[query.sample], query.chunk.indices
        # The borrowed branches are stored after the true ones. Nothing else is asked of it.
        is_borrowed = "borrowed" in setup.task.provides and np.array_equal(
            query.names, query.chunk.borrowed.names
        )
        first = setup.task.branches if is_borrowed else 0
        branches = range(first, first + query.names.shape[1])
        outputs: dict[str, Any] = {
            key: held.numbers(key, contexts, branches) for key in held.arrays
        }
        if setup.capabilities.frames:
            outputs["frames"] = {
                name: held.frames(name, contexts, branches) for name in held.cameras
            }
        return Prediction(**outputs)


def _provenance(samples: Sequence[Predictions], source: str) -> dict[str, Any]:
    first = samples[0]
    options = attrs.evolve(first.options, id=None, pixel_range=first.pixel_range)
    used, defaults = attrs.asdict(options), attrs.asdict(ReadOptions())
    used["tile"] = options.tile and str(options.tile)
    return {
        "source": source,
        "code_sha256": None,
        "files": {"predictions": {"sha256": digest([each.files.digests for each in samples])}},
        "read_with": {key: value for key, value in used.items() if value != defaults[key]},
        "contexts_matched_by": "position" if first.by_position else "id",
        "branches_reordered": first.order is not None,
        "lossy": any(each.is_lossy for each in samples),
    }
