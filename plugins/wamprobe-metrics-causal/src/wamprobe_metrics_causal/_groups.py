"""State groups as coordinates: which are compared, how far apart they are, and what counts as 0."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from wamprobe_core import Array, Chunk, Setup, StateGroup, TaskSpec

from ._effects import ROUNDING, divide, length

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

MOST_PARTS = 8
"""With more groups than this, only the metrics that the verdict needs have a value per group."""


def positions(setup: Setup) -> list[StateGroup]:
    """The position groups that the model predicts, in the task's order."""
    return predicted_of(setup, setup.task.position_groups)


def predicted_of(setup: Setup, groups: Sequence[StateGroup]) -> list[StateGroup]:
    names = {group.name for group in setup.groups}
    return [group for group in groups if group.name in names]


def gives_parts(setup: Setup, groups: Sequence[StateGroup]) -> bool:
    """Whether a metric also has a value per group. It always has if the model omits a group."""
    return 1 < len(groups) <= MOST_PARTS or len(predicted_of(setup, groups)) < len(groups)


def lacks_positions(setup: Setup) -> str | None:
    if not setup.task.position_groups:
        return "the task has no position group; see relative_error"
    return None if positions(setup) else "the model predicts no position group"


def effect_groups(task: TaskSpec) -> list[StateGroup]:
    """The groups in which an action's effect is measured: positions, or else all but flags."""
    chosen = [group for group in task.state_groups if group.kind == "position"]
    return chosen or [group for group in task.state_groups if group.kind != "flag"]


def coordinates(states: Array, groups: Sequence[StateGroup]) -> Array:
    """The groups' columns [...,P] of `states[...,D]`, scaled for taking Euclidean distances.

    A group of several points then counts as their root mean square.
    """
    taken = states.take([index for group in groups for index in group.indices], axis=-1)
    if all(group.points == 1 for group in groups):
        return taken
    return np.asarray(taken / np.sqrt([group.points for group in groups for _ in group.indices]))


def vectors(states: Array, group: StateGroup) -> Array:
    """A group of `states[...,D]` as vectors [...,P] that can be subtracted and averaged.

    A rotation becomes its matrix, scaled so that a small distance is the angle in its own unit.
    """
    if group.kind == "flag":
        return np.asarray(states.take(group.indices, axis=-1) > 0.5, dtype=float)
    if not group.is_rotation:
        return coordinates(states, [group])
    rotation, _ = _parsed(group, states.take(group.indices, axis=-1))
    matrices = rotation.as_matrix().reshape(*states.shape[:-1], -1)
    return np.asarray(matrices * group.turn / np.sqrt(8 * np.pi**2 * matrices.shape[-1] / 9))


def distance(group: StateGroup, first: Array, second: Array) -> Array:
    """[...] in the group's own unit, between two values of its own columns [...,D]."""
    if group.is_rotation:
        return np.asarray(np.sqrt(squared_angles(group, first, second).mean(-1)) * group.turn / 360)
    if group.kind == "flag":
        return np.asarray(((first > 0.5) != (second > 0.5)).mean(axis=-1))
    return np.asarray(length(first - second) / np.sqrt(group.points))


def squared_angles(group: StateGroup, first: Array, second: Array) -> Array:
    """[...,R] in degrees², between the R rotations in the group's own columns [...,D]."""
    first, second = np.broadcast_arrays(first, second)
    if group.kind == "angle":  # Angles about one axis only need subtracting.
        turns = (_radians(group, first) - _radians(group, second)) / (2 * np.pi)
        return np.asarray((360 * (turns - np.rint(turns))) ** 2)
    (ours, is_ours), (theirs, is_theirs) = (_parsed(group, values) for values in (first, second))
    angles = np.where(is_ours & is_theirs, np.degrees((ours.inv() * theirs).magnitude()), 180.0)
    return np.asarray(angles.reshape(*first.shape[:-1], -1) ** 2)


def _radians(group: StateGroup, values: Array) -> Array:
    if group.kind == "angle" and group.axes:
        is_sine = np.resize(np.equal(group.axes, "sin"), values.shape[-1])
        return np.asarray(np.arctan2(values[..., is_sine], values[..., ~is_sine]))
    return values * (2 * np.pi / group.turn)


def _parsed(group: StateGroup, values: Array) -> tuple["Rotation", Array | bool]:
    """The rotations in a flat list, and which are valid: a quaternion of zeros is none."""
    from scipy.spatial.transform import Rotation  # It takes long to import.

    if group.kind == "quaternion":  # No angle depends on the order of the components.
        rows = values.reshape(-1, 4)
        sizes = np.abs(rows).max(axis=1, keepdims=True)
        return Rotation.from_quat(divide(rows, sizes, sizes > 0, 1.0)), sizes[:, 0] > 0
    radians = _radians(group, values)
    if group.kind == "euler":
        return Rotation.from_euler("".join(group.axes) or "xyz", radians.reshape(-1, 3)), True
    if group.kind == "angle":
        radians = radians[..., None] * (0, 0, 1)
    return Rotation.from_rotvec(radians.reshape(-1, 3)), True


def resolution(chunk: Chunk, groups: Sequence[StateGroup]) -> Array:
    """[C]: the smallest effect that matters to any of the groups."""
    each = [
        chunk.shared(_rounding, group)
        if group.resolution is None
        else np.full(len(chunk), group.resolution)
        for group in groups
    ]
    return np.asarray(np.min(each, axis=0))


def _rounding(chunk: Chunk, group: StateGroup) -> Array:
    spec = chunk.task.spec
    # Groups without a unit may each have another, so they do not share a size.
    if group not in spec.position_groups or (not group.unit and spec.position_groups[1:]):
        return ROUNDING * magnitude(chunk, group)
    return np.asarray(ROUNDING * chunk.shared(_largest)[:, spec.columns()].max(axis=1))


def magnitude(chunk: Chunk, group: StateGroup) -> Array:
    """[C]: the group's largest true value, or the whole state's up to 1 if that is more.

    A column that stays near 0 still holds the rounding of the others.
    """
    largest = chunk.shared(_largest)
    others = largest.max(axis=1).clip(ROUNDING, 1)
    return np.asarray(np.maximum(largest[:, list(group.indices)].max(axis=1), others))


def _largest(chunk: Chunk) -> Array:
    """[C,D]: each column's largest true magnitude."""
    return np.asarray(np.abs(chunk.truth.states).max(axis=(1, 2)))
