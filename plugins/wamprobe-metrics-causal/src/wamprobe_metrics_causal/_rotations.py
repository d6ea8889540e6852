"""`rotation_error`: the angle between predicted and true rotations, in any notation."""

from collections.abc import Sequence

import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Setup, StateGroup, Trial, Values
from wamprobe_core.plugin import Result

from ._groups import squared_angles
from ._steps import at_end


def rotations(setup: Setup) -> list[StateGroup]:
    """The rotations that the model predicts."""
    return [group for group in setup.task.rotation_groups if group in setup.groups]


def _lacks_rotations(setup: Setup) -> str | None:
    if not setup.task.rotation_groups:
        return "the task declares no rotation"
    return None if rotations(setup) else "the model predicts no rotation"


def _mean(trial: Trial, squares: Sequence[Array]) -> Values:
    """The root mean square over all rotations in some [C,K,S,R]."""
    return at_end(trial, np.sqrt(np.concatenate(squares, axis=-1).mean(axis=-1)))


def _rotation_error(trial: Trial) -> Result:
    assert trial.predicted.states is not None
    sides = trial.predicted.states, trial.true_states
    squares = {
        group.name: squared_angles(group, *(side.take(group.indices, axis=-1) for side in sides))
        for group in rotations(trial.setup)
    }
    whole = _mean(trial, list(squares.values()))
    if len(trial.task.rotation_groups) == 1:
        return whole
    if len(squares) < len(trial.task.rotation_groups):
        reason = "the model does not predict every rotation; see those that it does"
        whole = Values(np.full(len(trial.chunk), np.nan), reason)
    return {"": whole} | {name: _mean(trial, [part]) for name, part in squares.items()}


METRIC = Metric(
    MetricCard(
        name="rotation_error",
        family="States",
        question="accurate",
        definition="The angle between the predicted and the true rotation at the last step, "
        "averaged over branches. A quaternion equals its negative, and π equals -π. Several "
        "rotations count as their root mean square.",
        requires=("states",),
        unit="degrees",
        range=(0, 180),
        direction="lower",
        misleads="It needs the declared order of components. Where little turns, a model that "
        "never turns does well, so compare with copy-last.",
        reference_order=("oracle = 0", "appearance-corrupted = 0", "oracle >= copy-last"),
        interval="unbounded",
    ),
    _rotation_error,
    _lacks_rotations,
)
