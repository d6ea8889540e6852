"""The faults, each a few lines around a trained network. Arrays are [N,T,...]: rows and steps."""

from collections.abc import Callable
from functools import partial

import attrs
import numpy as np

from wamprobe import Array, Batch, DirectModel, ModelCapabilities, Prediction, Setup, TaskSpec
from wamprobe.plugin import Query, normal

from .network import Network, states_before

SWAP, FLIP = np.array([[0, 1], [1, 0]]), np.diag([1, -1])
TURN = np.array([[0.766, 0.643], [-0.643, 0.766]])
"""By 40 degrees."""


class Model:
    """A network with a slip in the `actions` that it gets, or in the `states` that it gives."""

    def __init__(
        self,
        model_id: str,
        network: Network,
        task: TaskSpec,
        actions: Callable[["Model", Array], Array] = lambda model, actions: actions,
        states: Callable[["Model", Array, Batch], Array] = lambda model, states, batch: states,
    ) -> None:
        self.capabilities = ModelCapabilities(model_id, states=True, max_batch=1024)
        self.network, self.task, self._actions, self._states = network, task, actions, states
        self.memory, self.rows = np.zeros(1), 0

    def predict(self, batch: Batch) -> Prediction:
        self.rows += len(batch)
        states = self.network.rollout(batch.state, self._actions(self, batch.actions))
        return Prediction(states=self._states(self, states, batch))


class Stored(DirectModel):
    """A network's predictions in a file, made rightly or with a slip."""

    stored = True

    def __init__(self, model_id: str, network: Network, task: TaskSpec, slip: str = "") -> None:
        self.model_id, self.network, self.slip = model_id, network, slip

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities(self.model_id, states=True)

    def answer(self, query: Query, setup: Setup) -> Prediction:
        before = states_before(query.chunk)
        if self.slip == "teacher forcing":
            return Prediction(states=self.network.step(before, query.actions))
        actions = query.actions
        if self.slip == "sorted":
            actions = actions[np.arange(len(actions))[:, None], query.names.argsort(axis=1)]
        flat = (x.reshape(-1, *x.shape[2:]) for x in (before[:, :, 0], actions))
        return Prediction(states=self.network.rollout(*flat).reshape(before.shape))


def _rewired_actions(matrix: Array, model: Model, actions: Array) -> Array:
    """`matrix` acts on the first two columns, about the middle of their range."""
    middle = np.add(model.task.action_low, model.task.action_high)[:2] / 2
    return np.concatenate([middle + (actions[..., :2] - middle) @ matrix, actions[..., 2:]], -1)


def _multiplied(factor: float, model: Model, actions: Array) -> Array:
    middle = np.add(model.task.action_low, model.task.action_high) / 2
    return middle + factor * (actions - middle)


def _columns_rolled(model: Model, actions: Array) -> Array:
    """With two arms, each gets the other's actions."""
    return np.roll(actions, 2, axis=-1)


def _renumbered(numbers: list[int], model: Model, actions: Array) -> Array:
    return np.take(numbers, actions.astype(int))


def _rewired(matrix: Array, model: Model, states: Array, batch: Batch) -> Array:
    moves = states - batch.state[:, None]
    for group in model.task.position_groups:
        points = np.reshape(group.indices, (-1, len(group.axes)))[:, :2]
        moves[..., points] = moves[..., points] @ matrix
    return batch.state[:, None] + moves


def _scaled(gain: float, model: Model, states: Array, batch: Batch) -> Array:
    return batch.state[:, None] + gain * (states - batch.state[:, None])


def _late(model: Model, states: Array, batch: Batch) -> Array:
    return np.concatenate([batch.state[:, None], states[:, :-1]], axis=1)


def _early(model: Model, states: Array, batch: Batch) -> Array:
    beyond = model.network.step(states[:, -1], batch.actions[:, -1])
    return np.concatenate([states[:, 1:], beyond[:, None]], axis=1)


def _changes(model: Model, states: Array, batch: Batch) -> Array:
    return states - batch.state[:, None]


def _unsummed(model: Model, states: Array, batch: Batch) -> Array:
    start = batch.state[:, None]
    return start + np.diff(states, axis=1, prepend=start)


def _frozen(model: Model, states: Array, batch: Batch) -> Array:
    columns = list(model.task.position_groups[-1].indices)
    states[..., columns] = batch.state[:, None, columns]
    return states


def _ramp(batch: Batch) -> Array:
    return np.arange(1, batch.horizon + 1)[:, None] / batch.horizon


def _drifting(model: Model, states: Array, batch: Batch) -> Array:
    """By the task's typical motion, along the first axis."""
    states[..., model.task.columns()[:1]] += model.task.typical_motion * _ramp(batch)
    return states


def _diverging(model: Model, states: Array, batch: Batch) -> Array:
    unstable = (normal(batch.seeds, "unstable", ()) > 1.2)[:, None, None]
    return batch.state[:, None] + _changes(model, states, batch) * 1e4 ** (unstable * _ramp(batch))


def _drawn_to_goal(model: Model, states: Array, batch: Batch) -> Array:
    columns = list(model.task.position_groups[-1].indices)[: batch.goal.shape[1]]
    goal = batch.goal[:, None, : len(columns)]
    states[..., columns] += 0.5 * _ramp(batch) * (goal - states[..., columns])
    return states


def _remembering(model: Model, states: Array, batch: Batch) -> Array:
    """Half of the last call's moves carry over."""
    carried, model.memory = model.memory, _changes(model, states, batch)
    return states + 0.5 * np.resize(carried, states.shape)


@attrs.frozen
class Fault:
    label: str
    finding: str
    plant: Callable[[str, Network, TaskSpec], object]
    applies: Callable[[TaskSpec], bool] = lambda task: True


def _in_actions(slip: Callable[..., Array], *settings: object) -> Callable[..., Model]:
    return partial(Model, actions=partial(slip, *settings))


def _is_discrete(task: TaskSpec) -> bool:
    return bool(task.discrete_actions)


def _is_continuous(task: TaskSpec) -> bool:
    return not task.discrete_actions


def _in_states(slip: Callable[..., Array], *settings: object) -> Callable[..., Model]:
    return partial(Model, states=partial(slip, *settings))


FAULTS = [
    Fault(
        "action columns swapped", "mixed-axes", _in_actions(_rewired_actions, SWAP), _is_continuous
    ),
    Fault(
        "an action column negated",
        "mixed-axes",
        _in_actions(_rewired_actions, FLIP),
        _is_continuous,
    ),
    Fault(
        "all action columns moved by two",
        "mixed-axes",
        _in_actions(_columns_rolled),
        lambda t: t.action_size > 2,
    ),
    Fault(
        "two actions' numbers swapped",
        "mixed-axes",
        _in_actions(_renumbered, [0, 1, 3, 2, 4]),
        _is_discrete,
    ),
    Fault(
        "actions numbered from 1",
        "mixed-axes",
        _in_actions(_renumbered, [1, 2, 3, 4, 0]),
        _is_discrete,
    ),
    Fault(
        "actions 10 times too large", "action-scale", _in_actions(_multiplied, 10), _is_continuous
    ),
    Fault(
        "actions 55 times too small",
        "action-scale",
        _in_actions(_multiplied, 1 / 55),
        _is_continuous,
    ),
    Fault("x and y swapped", "mixed-axes", _in_states(_rewired, SWAP)),
    Fault("y negated", "mixed-axes", _in_states(_rewired, FLIP)),
    Fault("actions negated", "reversed-effect", _in_actions(_multiplied, -1), _is_continuous),
    Fault("moves negated", "reversed-effect", _in_states(_scaled, -1)),
    Fault("moves turned by 40°", "rotated-frame", _in_states(_rewired, TURN)),
    Fault("moves halved", "weak-effect", _in_states(_scaled, 0.5)),
    Fault("moves doubled", "strong-effect", _in_states(_scaled, 2)),
    Fault("one step late", "time-offset", _in_states(_late)),
    Fault("one step early", "time-offset", _in_states(_early)),
    Fault("moves not added up", "relative-actions", _in_states(_unsummed), _is_continuous),
    Fault("changes for states", "ignores-start", _in_states(_changes)),
    Fault(
        "a still object or arm",
        "frozen-group",
        _in_states(_frozen),
        lambda t: t.position_groups[1:] != (),
    ),
    Fault("a steady drift", "noop-drift", _in_states(_drifting)),
    Fault("a tenth blow up", "diverges", _in_states(_diverging)),
    Fault(
        "half way to the goal",
        "reads-goal",
        _in_states(_drawn_to_goal),
        lambda t: "goal" in t.provides,
    ),
    Fault("memory between calls", "not-repeatable", _in_states(_remembering)),
    Fault("branches sorted by name", "wrong-order", partial(Stored, slip="sorted")),
    Fault("teacher forcing", "truth-leak", partial(Stored, slip="teacher forcing")),
]
