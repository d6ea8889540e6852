"""`rotation_error`: the angle between predicted and true rotations, in any notation."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Setup, StateGroup, Trial, Values
from wamprobe_core.plugin import Result

from ._effects import divide

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation


def squared_angles(group: StateGroup, first: Array, second: Array) -> Array:
    """[...,R] in degrees², between the R rotations in the group's own columns [...,D]."""
    first, second = np.broadcast_arrays(first, second)
    (ours, is_ours), (theirs, is_theirs) = (_parsed(group, values) for values in (first, second))
    angles = np.where(is_ours & is_theirs, np.degrees((ours.inv() * theirs).magnitude()), 180.0)
    return np.asarray(angles.reshape(*first.shape[:-1], -1) ** 2)


def _parsed(group: StateGroup, values: Array) -> tuple["Rotation", Array | bool]:
    """The rotations in a flat list, and which are valid: a quaternion of zeros is none."""
    from scipy.spatial.transform import Rotation  # It takes long to import.

    if group.kind == "quaternion":  # No angle depends on the order of the components.
        rows = values.reshape(-1, 4)
        sizes = np.abs(rows).max(axis=1, keepdims=True)
        return Rotation.from_quat(divide(rows, sizes, sizes > 0, 1.0)), sizes[:, 0] > 0
    radians = values * (2 * np.pi / group.turn)
    if group.kind == "axis-angle":
        return Rotation.from_rotvec(radians.reshape(-1, 3)), True
    if group.kind == "euler":
        return Rotation.from_euler("".join(group.axes) or "xyz", radians.reshape(-1, 3)), True
    if group.axes:
        is_sine = np.resize(np.equal(group.axes, "sin"), values.shape[-1])
        radians = np.arctan2(values[..., is_sine], values[..., ~is_sine])
    return Rotation.from_rotvec(radians.reshape(-1, 1) * (0, 0, 1)), True


def rotations(setup: Setup) -> list[StateGroup]:
    """The rotations that the model predicts."""
    return [group for group in setup.task.rotation_groups if group in setup.groups]


def _lacks_rotations(setup: Setup) -> str | None:
    if not setup.task.rotation_groups:
        return "the task declares no rotation"
    return None if rotations(setup) else "the model predicts no rotation"


def _mean(squares: Sequence[Array]) -> Values:
    """Over the branches, of the root mean square over all rotations in some [C,K,R]."""
    return Values(np.sqrt(np.concatenate(squares, axis=-1).mean(axis=-1)).mean(axis=1))


def _rotation_error(trial: Trial) -> Result:
    assert trial.predicted.states is not None
    ends = trial.predicted.states[:, :, -1], trial.true_states[:, :, -1]
    squares = {
        group.name: squared_angles(group, *(end.take(group.indices, axis=-1) for end in ends))
        for group in rotations(trial.setup)
    }
    if len(trial.task.rotation_groups) == 1:
        return _mean(list(squares.values()))
    whole = _mean(list(squares.values()))
    if len(squares) < len(trial.task.rotation_groups):
        reason = "the model does not predict every rotation; see those that it does"
        whole = Values(np.full(len(trial.chunk), np.nan), reason)
    return {"": whole} | {name: _mean([part]) for name, part in squares.items()}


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
