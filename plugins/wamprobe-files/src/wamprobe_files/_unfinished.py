"""A job that stops early leaves zeros or NaN in the arrays that it allocated."""

from collections.abc import Callable, Sequence

import numpy as np

from wamprobe_core import Array, UsageError

from ._arrays import StoredArray

_NAMED_CONTEXTS = 5
_SURE_TAIL = 3
"""An array is refused if this many of its last contexts are blank, and no earlier one is."""


def blank_rows(values: Array) -> Array:
    """Which rows [C] of `values[C,...]` hold only zeros, or only NaN."""
    flat = values.reshape(len(values), -1)
    return np.array([np.isnan(row).all() if row[0] != row[0] else not row.any() for row in flat])


def check_finished(
    array: StoredArray, rows: Array, ids: Sequence[str], may_be_blank: Callable[[int], bool]
) -> list[str]:
    """Refuse an array whose end is blank. Other blank contexts may be results, and get a note.

    Context c is in `rows[c]`, and `may_be_blank(c)` says whether its truth explains a blank row.
    """
    blank = np.concatenate([blank_rows(block) for block in array.blocks()])
    suspects = [ids[c] for c in np.flatnonzero(blank[rows]).tolist() if not may_be_blank(c)]
    if blank.all() or not suspects:
        return []
    named = ", ".join(suspects[:_NAMED_CONTEXTS]) + ", ..." * (len(suspects) > _NAMED_CONTEXTS)
    found = f"{array.label} holds only zeros or NaN for {len(suspects)} of {len(rows)} contexts"
    if len(suspects) >= _SURE_TAIL and blank[-blank.sum() :].all():
        raise UsageError(f"{found} ({named}), all at its end. Did the job that wrote it finish?")
    return [f"{found} ({named}); make sure that the job that wrote it finished"]
