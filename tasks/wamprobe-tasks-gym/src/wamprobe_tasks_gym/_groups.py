"""Finds the state groups that the user did not declare, and the groups that a scorer reads."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from wamprobe_core import Array, Contexts, Futures, StateGroup, Task
from wamprobe_core.plugin import find_rotations

from ._spaces import ObservationPart

_UNNAMED = "column"
_MOST_COLUMNS = 512
"""A wider entry of the observation, such as a depth image, stays one group."""
_TIE = 1e-3
"""Two branches tie in a column if they end closer than this share of the mean distance."""
_RARELY, _OFTEN = 0.15, 0.3
"""The share of branch pairs that tie is at most the first for a hand, and at least the second
for an object."""
_MOST_SAMPLED = 64
_DRAWS = 64
"""The number of random values put in a group to test whether the scorer reads it."""


def sample(task: Task, numbers: range) -> tuple[Contexts, Array, Futures]:
    """Some contexts, with the actions [C,K,T,A] and the futures of their branches."""
    contexts = task.make_contexts(np.array(numbers), np.array(numbers))
    actions = task.candidates(contexts).actions
    return contexts, actions, task.rollout(contexts, actions)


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


def split_off_object(task: Task, positions: StateGroup, ends: Array) -> list[StateGroup]:
    """`positions`, with the columns that change only on some branches as a group `object`.

    `ends[C,K,D]` are the last states of sampled branches. All branches that miss an object leave it
    in the same place. If it shared a group with the hand, the hand would hide a frozen object.
    """
    first, second = np.triu_indices(ends.shape[1], 1)
    apart = np.abs(ends[:, first] - ends[:, second])[..., positions.indices]
    tied = (apart <= _TIE * apart.mean()).mean(axis=(0, 1))
    if (tied == 1).sum() >= 2 and len(
        ends
    ) < _MOST_SAMPLED:  # Perhaps no branch has touched it yet.
        more = sample(task, range(len(ends), 2 * len(ends)))[2].states[:, :, -1]
        return split_off_object(task, positions, np.concatenate([ends, more]))
    pushed = np.array(positions.indices)[(tied >= _OFTEN) & (tied < 1)].tolist()
    if min(len(pushed), (tied <= _RARELY).sum()) < 2:
        return [positions]
    own, unit = [index for index in positions.indices if index not in pushed], positions.unit
    return [StateGroup(positions.name, own, unit), StateGroup("object", pushed, unit)]


def scored(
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
