"""Finds by experiment which groups of the state a user's scorer reads."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from wamprobe import Array, StateGroup

_DRAWS = 64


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
        # NaN shows any arithmetic, and the other values pass thresholds.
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
