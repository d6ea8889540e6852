"""State groups as coordinates: which are compared, how far apart they are, and what counts as 0."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wamprobe_core import Array, Chunk, Setup, StateGroup, TaskSpec, Trial, Values
from wamprobe_core.plugin import UNKNOWN_UNITS

from ._effects import ROUNDING, length
from ._rotations import matrices, squared_angles

Groups = tuple[StateGroup, ...]
WHOLE = ""
"""The suffix of a value over all groups or cameras."""
_MOST_PARTS = 8
"""With more groups than this, only some metrics have a value per group."""


def predicted_of(setup: Setup, groups: Sequence[StateGroup]) -> Groups:
    """Those of the groups that the model predicts."""
    names = {group.name for group in setup.groups}
    return tuple(group for group in groups if group.name in names)


def rotations(setup: Setup) -> list[StateGroup]:
    """The rotations that the model predicts."""
    return list(predicted_of(setup, setup.task.rotation_groups))


def effect_groups(task: TaskSpec) -> Groups:
    """The groups in which an action's effect is measured: positions, or else all but flags."""
    chosen = [group for group in task.state_groups if group.kind == "position"]
    return tuple(chosen or (group for group in task.state_groups if group.kind != "flag"))


def parts_of(setup: Setup, groups: Groups, every: bool = False) -> dict[str, Groups]:
    """The groups behind each value of a metric: all for the `WHOLE`, and then each predicted one.

    A single group is not repeated. Many groups are listed only for `every`, or if one is omitted.
    """
    predicted = predicted_of(setup, groups)
    if len(groups) > 1 and (every or len(groups) <= _MOST_PARTS or len(predicted) < len(groups)):
        return {WHOLE: groups} | {group.name: (group,) for group in predicted}
    return {WHOLE: groups}


def null_if_omitted(trial: Trial, groups: Groups) -> Values | None:
    """No value if the model omits one of the groups, or it could gain by omitting the hard one."""
    names = {group.name for group in trial.setup.groups}
    if omitted := [group.name for group in groups if group.name not in names]:
        reason = f"the model does not predict the group {omitted[0]!r}; see the other groups"
        return Values(np.full(len(trial.chunk), np.nan), reason)
    return None


def stacked(states: Sequence[Any]) -> Array:
    """[N,C,K,S,D] from N arrays. Each column lies together in memory, so it is quick to take."""
    return np.array([each.transpose(3, 0, 1, 2) for each in states]).transpose(0, 2, 3, 4, 1)


def predicted_columns(trial: Trial) -> Array:
    """The predicted states [C,K,S,D], laid out as by `stacked`."""
    return np.asarray(stacked([trial.predicted.states])[0])


def true_columns(trial: Trial) -> Array:
    """The true states [C,K,S,D], laid out as by `stacked`."""
    return np.asarray(stacked([trial.true_states])[0])


def coordinates(states: Array, groups: Sequence[StateGroup]) -> Array:
    """The groups' columns [...,P] of `states[...,D]`, scaled for taking Euclidean distances.

    A group of several points then counts as their root mean square. Flags become 0 or 1.
    """
    columns = [index for group in groups for index in group.indices]
    is_run = columns == list(range(columns[0], columns[-1] + 1))  # A slice needs no copy.
    taken = states[..., slice(columns[0], columns[-1] + 1) if is_run else columns]
    if groups[0].kind == "flag":
        return (taken > 0.5).astype(float)
    if groups[0].is_rotation or all(group.points == 1 for group in groups):
        return taken
    return np.asarray(taken / np.sqrt([group.points for group in groups for _ in group.indices]))


def vectors(states: Array, group: StateGroup) -> Array:
    """A group of `states[...,D]` as vectors [...,P] that can be subtracted and averaged."""
    columns = coordinates(states, [group])
    return matrices(group, columns) if group.is_rotation else columns


def distance(group: StateGroup, first: Array, second: Array) -> Array:
    """[...] in the group's own unit, between two values of its `coordinates`."""
    if group.is_rotation:
        return np.asarray(np.sqrt(squared_angles(group, first, second).mean(-1)) * group.turn / 360)
    if group.kind == "flag":  # A mean of several samples lies between 0 and 1.
        return np.asarray(((first > 0.5) != (second > 0.5)).mean(axis=-1))
    return length(first - second)


def resolution(chunk: Chunk, groups: Sequence[StateGroup]) -> Array:
    """[C]: the smallest effect that matters to any of the groups."""
    return np.asarray(np.min([chunk.shared(_resolution, group) for group in groups], axis=0))


def _resolution(chunk: Chunk, group: StateGroup) -> Array:
    if group.resolution is not None:
        return np.full(len(chunk), group.resolution)
    # Groups without a unit may each have another, so they do not share a size.
    if group.kind == "position" and group.unit != UNKNOWN_UNITS:
        positions = chunk.spec.position_groups
        if group.unit == positions[0].unit and (group.unit or len(positions) == 1):
            return ROUNDING * largest(chunk, positions)
    return ROUNDING * magnitude(chunk, group)


def magnitude(chunk: Chunk, group: StateGroup) -> Array:
    """[C]: the group's largest true value, or the whole state's up to 1 if that is more.

    A column that stays near 0 still holds the rounding of the others.
    """
    others = chunk.shared(_largest).max(axis=1).clip(ROUNDING, 1)
    return np.asarray(np.maximum(largest(chunk, [group]), others))


def largest(chunk: Chunk, groups: Sequence[StateGroup]) -> Array:
    """[C]: the largest true magnitude in these groups."""
    return np.asarray(chunk.shared(_largest)[:, chunk.spec.columns(groups)].max(axis=1))


def _largest(chunk: Chunk) -> Array:
    return np.asarray(np.abs(stacked([chunk.truth.states])[0]).max(axis=(1, 2)))
