"""Stored predictions behind the interface of a model."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import DirectModel, ModelCapabilities, Prediction, Setup, TaskSpec
from wamprobe_core.plugin import Query, digest

from ._predictions import Predictions


class StoredModel(DirectModel):
    """Answers from one checked set of predictions for each sample."""

    stored = True

    def __init__(self, samples: Sequence[Predictions]) -> None:
        self.samples, first = samples, samples[0]
        self.answers_borrowed = first.answers_borrowed
        tile: Any = first.options.tile and str(first.options.tile)
        options = attrs.evolve(first.options, pixel_range=first.pixel_range, tile=tile)
        digests = [{key: a.sha256() for key, a in each.files.arrays.items()} for each in samples]
        self.provenance = {
            "source": options.path.resolve().name,
            "code_sha256": None,
            "files": {"predictions": {"sha256": digest(digests)}},
            "read_with": attrs.asdict(options, filter=_is_changed),
            "contexts_matched_by": "position" if first.by_position else "id",
            "branches_reordered": first.order is not None,
            "lossy": any(each.is_lossy for each in samples),
        }

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        first = self.samples[0]
        groups = first.options.state_groups
        outputs: dict[str, Any] = dict.fromkeys(first.arrays, True)
        return ModelCapabilities(
            first.options.id,
            **outputs,
            frames=bool(first.cameras) and wanted.frames,
            state_groups="observation" if groups == ("observation",) else groups,
            stride=first.options.stride,
            cameras=list(first.cameras) if wanted.frames else (),
            pixel_range=first.pixel_range and (0, 255),  # Frames that diverged come as floats.
            stochastic=len(self.samples) > 1,
        )

    def answer(self, query: Query, setup: Setup) -> Prediction:
        branches = np.arange(query.names.shape[1])
        borrows = "borrowed" in setup.task.provides
        if borrows and np.array_equal(query.names, query.chunk.borrowed.names):
            branches += setup.task.branches  # Borrowed branches are stored after the true ones.
        held = self.samples[query.sample]
        return held.read(query.chunk.indices, branches, setup.capabilities.frames)


def _is_changed(option: "attrs.Attribute[Any]", value: object) -> bool:
    return option.default not in (attrs.NOTHING, value)
