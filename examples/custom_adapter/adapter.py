"""Turns a `StateFutureBackend` into a WAMProbe model for the task `pointmass`.

This file stands alone, so `--model adapter.py:StateFutureAdapter` works from any folder.
"""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from wamprobe import (
    Batch,
    ModelCapabilities,
    Prediction,
    PredictionError,
    TaskSpec,
    UsageError,
    load_attribute,
)

Point = tuple[float, float]


@dataclass(frozen=True)
class PredictionRequest:
    """Where does the point go if `action_delta_xy` is applied `horizon` times?"""

    context_id: str
    action_name: str
    """A label for logs. The probes expose a model that predicts from it."""
    position_xy: Point
    goal_xy: Point
    action_delta_xy: Point
    horizon: int
    seed: int
    """The same for every action of a context."""

    def __post_init__(self) -> None:
        if self.horizon < 1:
            raise UsageError(f"horizon must be 1 or more, not {self.horizon}")


class StateFutureBackend(Protocol):
    """All that you write. Optional attributes: `model_id`, and `stochastic` if it samples."""

    def predict_positions(self, request: PredictionRequest) -> Sequence[Point]:
        """`request.horizon` (x, y) pairs. The first is the position after one action."""
        ...


class LinearStateBackend:
    """A wiring check, not evidence: it repeats the task's own equation, so it cannot be wrong."""

    model_id = "linear-wiring-check"

    def predict_positions(self, request: PredictionRequest) -> Sequence[Point]:
        (x, y), (dx, dy) = request.position_xy, request.action_delta_xy
        return [(x + step * dx, y + step * dy) for step in range(1, request.horizon + 1)]


class StateFutureAdapter:
    """`backend` is an object, or its class named as `file.py:Class`."""

    def __init__(self, backend: StateFutureBackend | str | None = None) -> None:
        found: Any = load_attribute(backend) if isinstance(backend, str) else backend
        found = LinearStateBackend if found is None else found
        if not hasattr(found, "predict_positions"):
            raise UsageError(f"the backend {backend!r} has no method predict_positions(request)")
        self.backend: StateFutureBackend = found() if isinstance(found, type) else found
        model_id = getattr(self.backend, "model_id", type(self.backend).__name__)
        stochastic = getattr(self.backend, "stochastic", False)
        self.capabilities = ModelCapabilities(model_id, states=True, stochastic=stochastic)

    def setup(self, task: TaskSpec) -> None:
        if task.name != "pointmass":
            raise UsageError(f"this adapter fits the task pointmass, not {task.name}")

    def predict(self, batch: Batch) -> Prediction:
        if (batch.actions != batch.actions[:, :1]).any():
            raise UsageError("a request holds one action for all its steps, but these actions vary")
        return Prediction(states=[self._ask(_request(batch, row)) for row in range(len(batch))])

    def _ask(self, request: PredictionRequest) -> list[Point]:
        answer = self.backend.predict_positions(request)
        where = (
            f"model {self.capabilities.model_id!r}, context {request.context_id}, "
            f"branch {request.action_name}"
        )
        path = _plain(answer)
        if not isinstance(path, Sequence) or len(path) != request.horizon:
            got = f"{len(path)} steps" if isinstance(path, Sequence) else type(answer).__name__
            raise PredictionError(f"{where}: expected {request.horizon} (x, y) pairs, got {got}")
        return [_point(pair, f"{where}, step {step}") for step, pair in enumerate(path)]


def _request(batch: Batch, row: int) -> PredictionRequest:
    return PredictionRequest(
        context_id=batch.context_ids[row],
        action_name=batch.action_names[row],
        position_xy=tuple(batch.observation[row].tolist()),
        goal_xy=tuple(batch.goal[row].tolist()),
        action_delta_xy=tuple(batch.actions[row, 0].tolist()),
        horizon=batch.horizon,
        seed=int(batch.seeds[row]),
    )


def _point(pair: Any, where: str) -> Point:
    match _plain(pair):
        case [x, y] if _is_coordinate(_plain(x)) and _is_coordinate(_plain(y)):
            return float(_plain(x)), float(_plain(y))
    raise PredictionError(f"{where}: expected an (x, y) pair of finite numbers, got {pair!r}")


def _is_coordinate(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _plain(value: Any) -> Any:
    """Lists and numbers in place of arrays and tensors."""
    return value.tolist() if hasattr(value, "tolist") else value
