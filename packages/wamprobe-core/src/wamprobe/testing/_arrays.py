"""Runs metrics on hand-made arrays, through the real loop."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._api.adapter import OUTPUTS, ModelCapabilities, Prediction
from .._api.chunk import Query
from .._api.spec import StateGroup, TaskSpec, View
from .._api.task import Candidates, Contexts, Futures, Task
from .._base.arrays import Array
from .._engine.run import evaluate
from .._models.model import DirectModel
from .._record.record import RunRecord


def evaluate_arrays(
    truth: Mapping[str, Any],
    predictions: Mapping[str, Any],
    groups: Sequence[StateGroup] = (),
    **options: Any,
) -> RunRecord:
    """Score arrays with the keys and [C,K,...] axes of a truth set and a prediction set.

    Without `groups`, the state is one position group. `options` go to `evaluate`.
    """
    return evaluate(_ArrayModel(predictions), _ArrayTask(truth, groups), **options)


class _ArrayTask(Task):
    def __init__(self, truth: Mapping[str, Any], groups: Sequence[StateGroup]) -> None:
        self._truth = given = {key: np.asarray(value) for key, value in truth.items()}
        shape = next(given[key].shape for key in ("states", "frames", "latents") if key in given)
        size = given.setdefault("states", np.zeros((*shape[:3], 0))).shape[-1]
        self.spec = TaskSpec(
            name="arrays",
            context_count=shape[0],
            branches=shape[1],
            horizon=shape[2],
            action_low=(),
            action_high=(),
            state_groups=tuple(groups) or ((StateGroup("state", range(size)),) if size else ()),
            cameras={"main": given["frames"].shape[3:5]} if "frames" in given else {},
            provides={"initial_state", "initial_frame", "noop", "returns", "latents"} & set(given),
        )

    def _rows(self, key: str, rows: Array) -> Any:
        return self._truth[key][rows] if key in self._truth else None

    def make_contexts(self, indices: Array, seeds: Array) -> Contexts:
        state = self._rows("initial_state", indices)
        state = np.zeros((len(indices), 0)) if state is None else state
        return Contexts(seeds=seeds, state=state, snapshots=indices)

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        actions = np.zeros((len(contexts), count, self.spec.horizon, 0))
        names = np.arange(count).astype(str)
        return Candidates(actions, names, self._rows("noop", contexts.snapshots))

    def candidates(self, contexts: Contexts, count: int | None = None) -> Candidates:
        return self.propose(contexts, contexts.seeds, self.spec.branches)

    def rollout(self, contexts: Contexts, actions: Array, views: Sequence[View] = ()) -> Futures:
        rows = contexts.snapshots
        arrays = {key: self._rows(key, rows) for key in ("states", "returns", "latents")}
        return Futures(frames={view: self._rows("frames", rows) for view in views}, **arrays)

    def history_frames(self, contexts: Contexts, view: View, history: int) -> Array:
        return np.asarray(self._truth["initial_frame"][contexts.snapshots][:, None])


class _ArrayModel(DirectModel):
    callable = False

    def __init__(self, predictions: Mapping[str, Any]) -> None:
        self._arrays = {key: np.asarray(predictions[key]) for key in OUTPUTS if key in predictions}

    def bind(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities.from_dict(
            {"model_id": "arrays", **dict.fromkeys(self._arrays, True)}
        )

    def answer(self, query: Query) -> Prediction:
        rows = query.chunk.indices
        outputs: dict[str, Any] = {key: array[rows] for key, array in self._arrays.items()}
        return Prediction(**outputs)
