"""Runs metrics on hand-made arrays, through the real loop."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import (
    Array,
    Candidates,
    DirectModel,
    Futures,
    ModelCapabilities,
    Prediction,
    RecordedTask,
    Setup,
    StateGroup,
    TaskSpec,
    View,
)
from wamprobe_core._api.adapter import OUTPUTS
from wamprobe_core.plugin import Query

from .._engine.run import evaluate
from .._record.record import RunRecord

_FUTURE_FEATURES = ("returns", "rewards", "latents", "terminated")


def evaluate_arrays(
    truth: Mapping[str, Any],
    predictions: Mapping[str, Any],
    groups: Sequence[StateGroup] = (),
    **options: Any,
) -> RunRecord:
    """Score arrays with the keys and [C,K,...] axes of a truth set and a prediction set.

    Without `groups`, the state is one position group. The truth's `episodes[C]` label
    contexts that are one sample together. `options` go to `evaluate`.
    """
    return evaluate(_ArrayModel(predictions), _ArrayTask(truth, groups), **options)


class _ArrayTask(RecordedTask):
    def __init__(self, truth: Mapping[str, Any], groups: Sequence[StateGroup]) -> None:
        self._truth = given = {key: np.asarray(value) for key, value in truth.items()}
        shape = next(given[key].shape for key in ("states", "frames", "latents") if key in given)
        size = given.setdefault("states", np.zeros((*shape[:3], 0))).shape[-1]
        actions = given.setdefault("actions", np.zeros((*shape[:3], 0)))
        spec = TaskSpec(
            name="arrays",
            branches=shape[1],
            horizon=shape[2],
            action_low=actions.min(axis=(0, 1, 2)),
            action_high=actions.max(axis=(0, 1, 2)),
            state_groups=tuple(groups) or ((StateGroup("state", range(size)),) if size else ()),
            cameras={"main": given["frames"].shape[3:5]} if "frames" in given else {},
            provides={"initial_state", "initial_frame", "noop", *_FUTURE_FEATURES} & set(given),
        )
        episodes = given["episodes"].astype(str).tolist() if "episodes" in given else None
        super().__init__(spec, spec.context_ids(0, range(shape[0])), spec.fingerprint(0), episodes)

    def read_futures(self, rows: Array, views: Sequence[View]) -> Futures:
        arrays = {key: self._read(key, rows) for key in ("states", *_FUTURE_FEATURES)}
        return Futures(frames={view: self._read("frames", rows) for view in views}, **arrays)

    def read_starts(self, rows: Array) -> Mapping[str, Any]:
        state = self._read("initial_state", rows)
        return {} if state is None else {"state": state}

    def read_candidates(self, rows: Array) -> Candidates:
        given = {key: self._read(key, rows) for key in ("actions", "noop")}
        return attrs.evolve(super().read_candidates(rows), **given)

    def read_history(self, rows: Array, view: View, history: int) -> Array:
        return np.asarray(self._truth["initial_frame"][rows][:, None])

    def _read(self, key: str, rows: Array) -> Any:
        return self._truth[key][rows] if key in self._truth else None


class _ArrayModel(DirectModel):
    stored = True

    def __init__(self, predictions: Mapping[str, Any]) -> None:
        self._arrays = {key: np.asarray(predictions[key]) for key in OUTPUTS if key in predictions}

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        outputs: dict[str, Any] = dict.fromkeys(self._arrays, True)
        return ModelCapabilities("arrays", **outputs)

    def answer(self, query: Query, setup: Setup) -> Prediction:
        rows = query.chunk.indices
        outputs: dict[str, Any] = {key: array[rows] for key, array in self._arrays.items()}
        return Prediction(**outputs)
