"""A job that stops early leaves zeros in the arrays that it allocated."""

from collections.abc import Callable, Sequence

import numpy as np

from wamprobe_core import Array, UsageError

from ._arrays import StoredArray

_NAMED_CONTEXTS = 5
_SURE_TAIL = 3
"""So many contexts of zeros at an array's end, and none before them, are no chance."""


def check_futures(
    array: StoredArray,
    rows: Array,
    ids: Sequence[str],
    may_be_zero: Callable[[int], bool],
    by_branch: bool,
) -> None:
    """Refuse contexts of zeros among filled ones, or with `by_branch` even one such branch.

    Context c is in `rows[c]`, and `may_be_zero(c)` says whether its truth is ever zero.
    """
    filled = np.concatenate([_filled(block, 2) for _, block in array.blocks()])
    if filled.any():
        blank = filled.sum(axis=1) < (filled.shape[1] if by_branch else 1)
        suspects = [c for c in np.flatnonzero(blank[rows]).tolist() if not may_be_zero(c)]
        extent = " in at least one branch" if filled[rows[suspects]].any() else ""
        _refuse(array, [ids[c] for c in suspects], len(rows), f"{extent}, unlike the truth")


def check_scores(
    array: StoredArray, rows: Array, ids: Sequence[str], may_be_zero: Callable[[int], bool]
) -> None:
    """As `check_futures`. A model that gives 0 to some branches may give it to a whole context."""
    given = array.whole().reshape(array.shape[0], -1) != 0
    blank = ~given.any(axis=1)
    tail = int(blank.sum())
    is_tail = tail >= _SURE_TAIL and blank[-tail:].all()
    # With one branch, a blank context is all that a score of 0 can look like.
    is_never_zero = given.shape[1] > 1 and given[~blank].all()
    if given.any() and (is_tail or is_never_zero):
        suspects = [c for c in np.flatnonzero(blank[rows]).tolist() if not may_be_zero(c)]
        _refuse(array, [ids[context] for context in suspects], len(rows), ", unlike the truth")


def check_truth(key: str, array: StoredArray, ids: Sequence[str]) -> None:
    """Refuse a true array that ends in contexts of zeros, and has none before them."""
    last = np.arange(max(0, len(ids) - _SURE_TAIL), len(ids))
    if len(ids) <= _SURE_TAIL or any(array.take(row[None]).any() for row in last[::-1]):
        return
    filled = np.concatenate([_filled(block, 1) for _, block in array.blocks()])
    count = int(filled.sum())
    is_sparse = key in ("returns", "actions") and not _is_dense(key, array, count)
    if count and filled[:count].all() and not is_sparse:
        _refuse(array, ids[count:], len(ids), ", all at its end")


def _is_dense(key: str, array: StoredArray, count: int) -> bool:
    """Whether zeros are foreign to it: returns are often 0, and a lone action may be a no-op."""
    return array.shape[1] > 1 and (key == "actions" or bool(array.whole()[:count].all()))


def _filled(block: Array, axes: int) -> Array:
    return np.asarray(block.reshape(*block.shape[:axes], -1).any(axis=-1))


def _refuse(array: StoredArray, ids: Sequence[str], total: int, evidence: str) -> None:
    if ids:
        named = ", ".join(ids[:_NAMED_CONTEXTS]) + ", ..." * (len(ids) > _NAMED_CONTEXTS)
        raise UsageError(
            f"{array.label} holds only zeros for {len(ids)} of {total} contexts ({named})"
            f"{evidence}. Did the job that wrote it finish?"
        )
