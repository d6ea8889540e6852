"""Stored predictions behind the interface of a model."""

from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, DirectModel, ModelCapabilities, Prediction, Setup, TaskSpec
from wamprobe_core.plugin import Query

from ._options import ReadOptions
from ._predictions import Predictions
from ._sets import combined
from ._shapes import finite


class StoredModel(DirectModel):
    """Answers from one checked set of predictions."""

    stored = True
    answers_borrowed = True

    def __init__(self, model_id: str, predictions: Predictions) -> None:
        self.id = model_id
        self.predictions = predictions
        self.provenance = _provenance(predictions)

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        held = self.predictions
        groups = held.options.state_groups
        return ModelCapabilities(
            self.id,
            states="states" in held.arrays,
            frames=bool(held.footage) and wanted.frames,
            latents="latents" in held.arrays,
            scores="scores" in held.arrays,
            state_groups="observation" if groups == ("observation",) else groups,
            stride=held.options.stride,
            cameras=list(held.footage) if wanted.frames else (),
        )

    def answer(self, query: Query, setup: Setup) -> Prediction:
        held, contexts = self.predictions, query.chunk.indices
        # The borrowed branches are stored after the true ones. No other question is put.
        is_borrowed = "borrowed" in setup.task.provides and np.array_equal(
            query.names, query.chunk.borrowed.names
        )
        first = setup.task.branches if is_borrowed else 0
        branches = range(first, first + query.names.shape[1])
        outputs: dict[str, Any] = {}
        for key in setup.capabilities.outputs:
            if key == "frames":
                outputs[key] = {
                    name: held.frames(name, contexts, branches) for name in held.footage
                }
            else:
                outputs[key] = held.in_order(key, self._numbers(key, query), contexts, branches)
        return Prediction(**outputs)

    def _numbers(self, key: str, query: Query) -> Array:
        held = self.predictions
        values = held.arrays[key].take(held.rows[query.chunk.indices])
        if key == "scores":
            values = values.reshape(values.shape[:2])
        else:
            values = values[:, :, np.asarray(held.timelines[key].picked)]
        return finite(values, held.arrays[key].label, query.chunk.ids)


def _provenance(held: Predictions) -> dict[str, Any]:
    options = attrs.evolve(held.options, id=None, pixel_range=held.pixel_range)
    used, defaults = attrs.asdict(options), attrs.asdict(ReadOptions())
    used["tile"] = options.tile and str(options.tile)
    return {
        "source": held.files.path.resolve().name,
        "code_sha256": None,
        "files": {"predictions": {"sha256": combined(held.digests)}},
        "read_with": {key: value for key, value in used.items() if value != defaults[key]},
        "contexts_matched_by": "position" if held.by_position else "id",
        "branches_reordered": held.order is not None,
        "lossy": held.is_lossy,
    }
