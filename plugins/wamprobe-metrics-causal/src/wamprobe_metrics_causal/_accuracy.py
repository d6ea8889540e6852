"""Are the states right? Errors of the position groups, and the accuracy of flags."""

import functools
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Setup, StateGroup, Trial, Values
from wamprobe_core.plugin import Result

from ._effects import Effects, divide, dot, length, masked_mean
from ._groups import coordinates, gives_parts, lacks_positions, positions, resolution
from ._spaces import STATES, WHOLE
from ._steps import at_end, over_steps

STILL = 0.01
"""The no-op counts as still if it moves at most this share of the true separation."""


@attrs.frozen(eq=False, slots=False)
class GroupPaths:
    """Predicted and true paths [C,K,S,D] of some position groups."""

    groups: Sequence[StateGroup]
    predicted: Array
    true: Array

    @functools.cached_property
    def errors(self) -> Array:
        """[C,K,S]"""
        return length(self.predicted - self.true)

    def effects(self, trial: Trial) -> Effects:
        return Effects.joined([STATES.part_effects(trial)[group.name] for group in self.groups])

    def start(self, trial: Trial) -> Array:
        """[C,D]"""
        return coordinates(trial.chunk.contexts.state, self.groups)


def paths(trial: Trial) -> dict[str, GroupPaths]:
    """The paths of all position groups together, and of each one if the task has several."""
    return trial.shared(_split)


def _split(trial: Trial) -> dict[str, GroupPaths]:
    states = trial.predicted.states
    assert states is not None
    parts = {WHOLE: positions(trial.setup)}
    if gives_parts(trial.setup, trial.task.position_groups):
        parts |= {group.name: [group] for group in parts[WHOLE]}
    return {
        suffix: GroupPaths(
            groups, coordinates(states, groups), coordinates(trial.true_states, groups)
        )
        for suffix, groups in parts.items()
    }


def _noop_ends(trial: Trial, part: GroupPaths) -> tuple[Array, Array]:
    """The no-op's predicted and true final state [C,D]."""
    rows, noop = np.arange(len(trial.chunk)), trial.chunk.candidates.noop
    return part.predicted[rows, noop, -1], part.true[rows, noop, -1]


def _ade(trial: Trial, part: GroupPaths) -> Values:
    return over_steps(trial, part.errors)


def _fde(trial: Trial, part: GroupPaths) -> Values:
    return at_end(trial, part.errors, with_curve=False)


def _counterfactual_direction(trial: Trial, part: GroupPaths) -> Values:
    start, zero = part.start(trial)[:, None], resolution(trial.chunk, part.groups)[:, None]
    predicted, true = part.predicted[:, :, -1] - start, part.true[:, :, -1] - start
    predicted_length, true_length = length(predicted), length(true)
    moves = (true_length > zero) & trial.scored[:, :, 0]
    both = moves & (predicted_length > zero)
    cosines = divide(dot(predicted, true), predicted_length * true_length, both, 0.0)
    return Values(masked_mean(cosines.clip(-1, 1), moves), "no branch truly moves")


def _noop_stability(trial: Trial, part: GroupPaths) -> Values:
    effects, start = part.effects(trial), part.start(trial)
    predicted, true = _noop_ends(trial, part)
    values = 1 - np.minimum(1, effects.relative(length(predicted - start)))
    still = length(true - start) <= STILL * effects.true_separation
    reasons = np.array([STATES.alike, "the true no-op moves"], dtype=object)
    return Values(np.where(still, values, np.nan), reasons[effects.separated.astype(int)])


def _noop_fidelity(trial: Trial, part: GroupPaths) -> Values:
    predicted, true = _noop_ends(trial, part)
    miss = part.effects(trial).relative(length(predicted - true))
    return Values(1 - np.minimum(1, miss), STATES.alike)


def _per_part(measure: Callable[[Trial, GroupPaths], Values], trial: Trial) -> Result:
    return STATES.report(trial, paths(trial), functools.partial(measure, trial), every=True)


def _lacks_spread(setup: Setup) -> str | None:
    return lacks_positions(setup) or setup.lacks(["branches"])


def _flags(setup: Setup) -> list[StateGroup]:
    return [group for group in setup.task.state_groups if group.kind == "flag"]


def _lacks_flags(setup: Setup) -> str | None:
    if not _flags(setup):
        return "the task has no flags"
    return None if set(_flags(setup)) & set(setup.groups) else "the model predicts no flag"


def _flag_accuracy(trial: Trial) -> Result:
    flags = _flags(trial.setup)
    parts = {WHOLE: flags} | ({group.name: [group] for group in flags} if len(flags) > 1 else {})
    assert trial.predicted.states is not None
    result = {}
    for suffix, groups in parts.items():
        if set(groups) <= set(trial.setup.groups):
            predicted = trial.predicted.states.take(trial.task.columns(groups), axis=-1) > 0.5
            true = trial.true_states.take(trial.task.columns(groups), axis=-1) > 0.5
            result[suffix] = over_steps(trial, (predicted == true).mean(axis=3), bounded=True)
        elif suffix == WHOLE:
            reason = "the model does not predict every flag; see those that it does"
            result[suffix] = Values(np.full(len(trial.chunk), np.nan), reason)
    return result


_ERROR_ORDER = (
    *("oracle = 0", "appearance-corrupted = 0", "oracle > noisy", "oracle > action-agnostic"),
    *("oracle > copy-last", "copy-last > wrong-direction"),
)
_POINTS = "A group of several points counts as their root mean square."
_ADE = MetricCard(
    name="state_ade",
    version=STATES.version,
    family="States",
    question="accurate",
    definition="Average displacement error. It is the Euclidean distance between predicted and "
    "true positions, averaged over steps and branches; the record keeps it per step too. "
    f"{_POINTS}",
    requires=("states",),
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
_DIRECTION = MetricCard(
    name="counterfactual_direction",
    version=STATES.version,
    family="States",
    question="accurate",
    definition="Whether each branch moves the right way from the start. It is the mean cosine "
    "between predicted and true displacement, over branches that truly move; a prediction that "
    "stays put counts as 0.",
    requires=("states", "initial_state"),
    unit="",
    range=(-1, 1),
    direction="higher",
    misleads="It ignores size, and passive motion raises it even for a model that is blind to "
    "the action. Read it with effect_direction.",
    reference_order=(
        *("oracle = 1", "appearance-corrupted = 1", "oracle > noisy", "oracle > action-agnostic"),
        *("copy-last = 0", "0 > wrong-direction"),
    ),
)
_STABILITY = MetricCard(
    name="noop_stability",
    version=STATES.version,
    family="States",
    question="accurate",
    definition="Whether the prediction stays put under the no-op. It is 1 minus the predicted "
    "move as a share of the true spread between branches, and at least 0. It is defined only "
    f"where the true no-op moves at most {STILL:.0%} of that spread.",
    requires=("states", "initial_state", "noop"),
    unit="",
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
_FLAGS = MetricCard(
    name="flag_accuracy",
    family="States",
    question="accurate",
    definition="The share of flags, such as contact, that are predicted rightly. It counts every "
    "step of every branch, and a value above 0.5 means that a flag is set.",
    requires=("states",),
    unit="",
    range=(0, 1),
    direction="higher",
    misleads="A flag that seldom changes is easy: compare with copy-last.",
    reference_order=("oracle = 1", "appearance-corrupted = 1", "oracle >= copy-last"),
)

POSITION_METRICS = [
    Metric(_DIRECTION, functools.partial(_per_part, _counterfactual_direction), lacks_positions),
    Metric(_STABILITY, functools.partial(_per_part, _noop_stability), _lacks_spread),
    Metric(_FIDELITY, functools.partial(_per_part, _noop_fidelity), _lacks_spread),
    Metric(_ADE, functools.partial(_per_part, _ade), lacks_positions),
    Metric(_FDE, functools.partial(_per_part, _fde), lacks_positions, example_priority=40),
]
METRICS = [*POSITION_METRICS, Metric(_FLAGS, _flag_accuracy, _lacks_flags)]
