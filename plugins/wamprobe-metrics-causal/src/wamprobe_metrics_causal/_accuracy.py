"""Are the states right? The errors of positions and rotations, and the accuracy of flags."""

from collections.abc import Callable
from functools import partial

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Setup, StateGroup, TaskSpec, Trial, Values

from ._effects import Effects, divide, dot, length, masked_mean
from ._groups import (
    Groups,
    coordinates,
    null_if_omitted,
    parts_of,
    predicted_columns,
    predicted_of,
    resolution,
    true_columns,
)
from ._rotations import squared_angles
from ._spaces import STATES
from ._steps import at_end, over_steps

Measure = Callable[[Trial, Groups], Values]
STILL = 0.01
"""The no-op counts as still if it moves at most this share of the true separation."""


def _paths(trial: Trial, groups: Groups, step: int | slice = slice(None)) -> list[Array]:
    """The predicted and the true coordinates [C,K,S,D], or [C,K,D] at one step."""
    sides = trial.shared(predicted_columns), trial.shared(true_columns)
    return [coordinates(states[:, :, step], groups) for states in sides]


def _errors(trial: Trial, groups: Groups) -> Array:
    return length(np.subtract(*_paths(trial, groups)))


def _ade(trial: Trial, groups: Groups) -> Values:
    return over_steps(trial, trial.shared(_errors, groups))


def _fde(trial: Trial, groups: Groups) -> Values:
    return at_end(trial, trial.shared(_errors, groups), curve=False)


def _counterfactual_direction(trial: Trial, groups: Groups) -> Values:
    start = coordinates(trial.chunk.contexts.state[:, None], groups)
    predicted, true = (ends - start for ends in _paths(trial, groups, -1))
    predicted_length, true_length = length(predicted), length(true)
    zero = resolution(trial.chunk, groups)[:, None]
    moves = (true_length > zero) & trial.scored[:, :, 0]
    both = moves & (predicted_length > zero)
    cosines = divide(dot(predicted, true), predicted_length * true_length, both, 0.0)
    return Values(masked_mean(cosines.clip(-1, 1), moves), "no branch truly moves")


def _noop(trial: Trial, groups: Groups) -> tuple[Array, Array, Effects]:
    """The no-op's predicted and true final coordinates [C,D], and the effects on the groups."""
    noop = np.arange(len(trial.chunk)), trial.chunk.candidates.noop
    predicted, true = (ends[noop] for ends in _paths(trial, groups, -1))
    effects = trial.shared(STATES.part_effects)
    return predicted, true, Effects.joined([effects[group.name] for group in groups])


def _noop_stability(trial: Trial, groups: Groups) -> Values:
    predicted, true, effects = trial.shared(_noop, groups)
    start = coordinates(trial.chunk.contexts.state, groups)
    values = 1 - np.minimum(1, effects.relative(length(predicted - start)))
    still = length(true - start) <= STILL * effects.true_separation
    reasons = np.array([STATES.alike, "the true no-op moves"], dtype=object)
    return Values(np.where(still, values, np.nan), reasons[effects.separated.astype(int)])


def _noop_fidelity(trial: Trial, groups: Groups) -> Values:
    predicted, true, effects = trial.shared(_noop, groups)
    return Values(1 - np.minimum(1, effects.relative(length(predicted - true))), STATES.alike)


def _flag_accuracy(trial: Trial, groups: Groups) -> Values:
    return over_steps(trial, np.equal(*_paths(trial, groups)).mean(axis=3), bounded=True)


def _squared_angles(trial: Trial, group: StateGroup) -> Array:
    return squared_angles(group, *_paths(trial, (group,)))


def _rotation_error(trial: Trial, groups: Groups) -> Values:
    squares = np.concatenate([trial.shared(_squared_angles, group) for group in groups], axis=-1)
    return at_end(trial, np.sqrt(squares.mean(axis=-1)))


def _groups(task: TaskSpec, kind: str) -> Groups:
    flags = tuple(group for group in task.state_groups if group.kind == "flag")
    return {"position": task.position_groups, "rotation": task.rotation_groups, "flag": flags}[kind]


def _by_group(kind: str, measure: Measure, trial: Trial) -> dict[str, Values]:
    parts = parts_of(trial.setup, _groups(trial.task, kind), every=kind != "position")
    return {name: null_if_omitted(trial, p) or measure(trial, p) for name, p in parts.items()}


def _skip(kind: str, card: MetricCard, setup: Setup) -> str | None:
    if not (groups := _groups(setup.task, kind)):
        return f"the task has no {kind} group" + "; see relative_error" * (kind == "position")
    if not predicted_of(setup, groups):
        return f"the model predicts no {kind} group"
    return setup.lacks(["branches"]) if "noop" in card.requires else None


def _metric(kind: str, card: MetricCard, measure: Measure, priority: int = 0) -> Metric:
    compute, skip = partial(_by_group, kind, measure), partial(_skip, kind, card)
    return Metric(card, compute, skip, example_priority=priority)


_card = partial(MetricCard, family="States", question="accurate", requires=("states",))
_ERROR_ORDER = (
    *("oracle = 0", "appearance-corrupted = 0", "oracle > noisy", "oracle > action-agnostic"),
    *("oracle > copy-last", "copy-last > wrong-direction"),
)
_POINTS = "A group of several points counts as their root mean square."
_ADE = _card(
    name="state_ade",
    version=STATES.version,
    definition="Average displacement error. It is the Euclidean distance between predicted and "
    "true positions, averaged over steps and branches; the record keeps it per step too. "
    f"{_POINTS}",
    unit="position",
    range=(0, None),
    direction="lower",
    misleads="It needs the task's own columns and units, and a group that moves far hides one "
    "that moves little.",
    reference_order=_ERROR_ORDER,
    interval="unbounded",
)
_FDE = attrs.evolve(
    _ADE,
    name="state_fde",
    definition="Final displacement error. It is the Euclidean distance between predicted and "
    f"true positions at the last step, averaged over branches. {_POINTS}",
    misleads="It hides errors on the way, and a group that moves far hides one that moves little.",
    headline=True,
)
_DIRECTION = _card(
    name="counterfactual_direction",
    version=STATES.version,
    definition="Whether each branch moves the right way from the start. It is the mean cosine "
    "between predicted and true displacement, over branches that truly move; a prediction that "
    "stays put counts as 0.",
    requires=("states", "initial_state"),
    range=(-1, 1),
    direction="higher",
    misleads="It ignores size, and passive motion raises it even for a model that is blind to "
    "the action. Read it with effect_direction.",
    reference_order=(
        *("oracle = 1", "appearance-corrupted = 1", "oracle > noisy", "oracle > action-agnostic"),
        *("copy-last = 0", "0 > wrong-direction"),
    ),
)
_STABILITY = _card(
    name="noop_stability",
    version=STATES.version,
    definition="Whether the prediction stays put under the no-op. It is 1 minus the predicted "
    "move as a share of the true spread between branches, and at least 0. It is defined only "
    f"where the true no-op moves at most {STILL:.0%} of that spread.",
    requires=("states", "initial_state", "noop"),
    range=(0, 1),
    direction="higher",
    misleads="A model that never moves passes.",
    reference_order=("copy-last = 1", "oracle >= 0.99", "oracle > action-agnostic"),
)
_FIDELITY = attrs.evolve(
    _STABILITY,
    name="noop_fidelity",
    definition="Whether the no-op ends where it truly does. It is 1 minus the no-op's final error "
    "as a share of the true spread between branches, and at least 0.",
    requires=("states", "noop"),
    misleads="A model that never moves passes wherever the true no-op is still.",
    reference_order=("oracle = 1", "oracle > noisy", "oracle > action-agnostic"),
)
_FLAGS = _card(
    name="flag_accuracy",
    definition="The share of flags, such as contact, that are predicted rightly. It counts every "
    "step of every branch, and a value above 0.5 means that a flag is set.",
    range=(0, 1),
    direction="higher",
    misleads="A flag that seldom changes is easy: compare with copy-last.",
    reference_order=("oracle = 1", "appearance-corrupted = 1", "oracle >= copy-last"),
)
_ROTATION = _card(
    name="rotation_error",
    definition="The angle between the predicted and the true rotation at the last step, "
    "averaged over branches. A quaternion equals its negative, and π equals -π. Several "
    "rotations count as their root mean square.",
    unit="degrees",
    range=(0, 180),
    direction="lower",
    misleads="It needs the declared order of components. Where little turns, a model that "
    "never turns does well, so compare with copy-last.",
    reference_order=("oracle = 0", "appearance-corrupted = 0", "oracle >= copy-last"),
    interval="unbounded",
)

POSITION_METRICS = [
    _metric("position", _DIRECTION, _counterfactual_direction),
    _metric("position", _STABILITY, _noop_stability),
    _metric("position", _FIDELITY, _noop_fidelity),
    _metric("position", _ADE, _ade),
    _metric("position", _FDE, _fde, priority=40),
]
METRICS = [
    *POSITION_METRICS,
    _metric("flag", _FLAGS, _flag_accuracy),
    _metric("rotation", _ROTATION, _rotation_error),
]
