"""`rotation_error`: the angle between predicted and true rotations, in any notation."""

from collections.abc import Sequence

import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Setup, StateGroup, Trial, Values
from wamprobe_core.plugin import Result


def squared_angles(group: StateGroup, first: Array, second: Array) -> Array:
    """[...,R] in degrees², between the R rotations in the group's own columns [...,D]."""
    ours, theirs = (_quaternions(group, np.asarray(values, float)) for values in (first, second))
    # Unlike the arc cosine of a dot product, chords stay exact for small angles.
    chords = np.linalg.norm([ours - theirs, ours + theirs], axis=-1)
    angles = np.degrees(4 * np.arctan2(chords.min(axis=0), chords.max(axis=0)))
    # Zeros are no rotation at all, and must not pass for a near one.
    return np.where(ours.any(axis=-1) & theirs.any(axis=-1), angles, 180.0) ** 2


def _quaternions(group: StateGroup, values: Array) -> Array:
    """Unit quaternions [...,R,4]. Their order is the group's own, which no angle depends on."""
    leading, radians = values.shape[:-1], values * (2 * np.pi / group.turn)
    if group.kind == "quaternion":
        rows = values.reshape(*leading, -1, 4)
        return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(min=1e-300))
    if group.kind == "axis-angle":
        return _from_vectors(radians.reshape(*leading, -1, 3))
    if group.kind == "euler":
        return _from_euler(radians.reshape(*leading, -1, 3), "".join(group.axes) or "xyz")
    if group.axes:
        is_sine = np.resize(np.equal(group.axes, "sin"), values.shape[-1])
        radians = np.arctan2(values[..., is_sine], values[..., ~is_sine])
    return _from_vectors(radians[..., None] * (0, 0, 1))


def _from_vectors(vectors: Array) -> Array:
    """[...,4] with the scalar last, from axes times angles [...,3]."""
    angles = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.concatenate([vectors * np.sinc(angles / (2 * np.pi)) / 2, np.cos(angles / 2)], -1)


def _from_euler(angles: Array, order: str) -> Array:
    axes = np.eye(3)[["xyz".index(axis) for axis in order.lower()]]
    turns = np.moveaxis(_from_vectors(angles[..., None] * axes), -2, 0)
    left, middle, right = turns if order.isupper() else turns[::-1]
    return _product(_product(left, middle), right)


def _product(left: Array, right: Array) -> Array:
    (u, a), (v, b) = np.split(left, [3], axis=-1), np.split(right, [3], axis=-1)
    scalar = a * b - (u * v).sum(axis=-1, keepdims=True)
    return np.concatenate([a * v + b * u + np.cross(u, v), scalar], axis=-1)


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
