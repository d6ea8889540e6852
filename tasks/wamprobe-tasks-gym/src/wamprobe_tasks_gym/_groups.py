"""Finds the state groups that the user did not declare, and the groups that a scorer reads."""

import itertools
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from wamprobe_core import Array, StateGroup
from wamprobe_core.plugin import find_rotations

from ._spaces import ObservationPart

_UNNAMED = "column"
_MOST_COLUMNS = 512
"""A wider entry of the observation, such as a depth image, stays one group."""
_TIE = 1e-3
"""Two branches tie in a column if they end closer than this share of the mean distance."""
_RARELY, _OFTEN = 0.15, 0.3
"""The largest share of branch pairs that tie in a hand's column, and the least in an object's."""
_DRAWS = 64
"""The number of random values put in a group to test whether the scorer reads it."""


def completed(
    groups: Sequence[StateGroup], parts: Sequence[ObservationPart], paths: Array
) -> tuple[StateGroup, ...]:
    """`groups`, and one for each rotation and other column of `paths[...,T,D]` that they leave out.

    `parts` are the entries of the observation, or none if the state is not the observation.
    """
    taken = {index for group in groups for index in group.indices}
    result, first = list(groups), 0
    entries = [(p.name if p.path else _UNNAMED, p.size, p.is_discrete) for p in parts]
    for name, size, is_discrete in entries or [(_UNNAMED, paths.shape[-1], False)]:
        free = [index for index in range(first, first + size) if index not in taken]
        if free and (is_discrete or size > _MOST_COLUMNS):
            result.append(StateGroup(name, free, kind="flag" if is_discrete else "other"))
        elif free:
            rotations = find_rotations(paths, free)
            turning = {index for rotation in rotations for index in rotation.indices}
            result += rotations
            for index in sorted(set(free) - turning):
                own = name if size == 1 and name != _UNNAMED else f"{name}_{index - first}"
                result.append(StateGroup(own, [index], kind="other"))
        first += size
    return tuple(result)


def ties(ends: Array, group: StateGroup) -> Array:
    """For each of a group's columns, the share of pairs of branches whose `ends[C,K,D]` agree."""
    first, second = np.triu_indices(ends.shape[1], 1)
    apart = np.abs(ends[:, first] - ends[:, second])[..., group.indices]
    return np.asarray((apart <= _TIE * apart.mean()).mean(axis=(0, 1)))


def with_object(groups: Sequence[StateGroup], ends: Array) -> tuple[StateGroup, ...]:
    """Move the first group's columns that change only on some branches into a group `object`.

    `ends[C,K,D]` are the last states of branches. All branches that miss an object leave it in
    the same place. If it shared a group with the hand, the hand would hide a frozen object.
    """
    whole, *others = groups
    tied = ties(ends, whole)
    pushed = np.array(whole.indices)[(tied >= _OFTEN) & (tied < 1)].tolist()
    if min(len(pushed), (tied <= _RARELY).sum()) < 2:
        return tuple(groups)
    own = [index for index in whole.indices if index not in pushed]
    return attrs.evolve(whole, indices=own), StateGroup("object", pushed, whole.unit), *others


def scored_groups(
    groups: Sequence[StateGroup], states: Array, score: Callable[[Array], Array]
) -> list[str]:
    """The names of the position groups, and of any others that change the score of `states`.

    `states` is [C,K,T,D]. If they all score alike, as with a sparse reward, every group counts.
    """
    scores = score(states)
    is_sparse = len(np.unique(scores)) == 1
    rng = np.random.default_rng(0)

    def matters(group: StateGroup) -> bool:
        columns = list(group.indices)
        own = states[..., columns]
        # NaN reveals any arithmetic on the group, and the other values cross thresholds.
        drawn = (rng.normal(own, 1 + 3 * own.std()) for _ in range(_DRAWS))
        for other in itertools.chain([np.nan, 0, 1e6, -1e6], drawn):
            changed = states.copy()
            changed[..., columns] = other
            try:
                with np.errstate(all="ignore"):
                    if not np.array_equal(score(changed), scores):
                        return True
            except Exception:  # The scorer took the true states, so it has read this group.
                return True
        return False

    return [g.name for g in groups if is_sparse or g.kind == "position" or matters(g)]
