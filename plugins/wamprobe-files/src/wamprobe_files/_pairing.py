"""Which stored branch belongs to each true one."""

import numpy as np

from wamprobe_core import Array, UsageError

from ._ids import read_names
from ._keys import AXES
from ._sets import FileSet
from ._truth import Truth

_BLOCK_CONTEXTS = 256


def branch_order(files: FileSet, contexts: int, truth: Truth) -> Array | None:
    """Where the set has each true branch [C,K], by its labels, or None if all are in place."""
    keys = [key for key in ("action_names", "actions") if key in files.arrays.keys() & truth.arrays]
    if not keys or files.branches == 1 < truth.asked:
        return None
    key, array, in_place = keys[0], files.arrays[keys[0]], np.arange(files.branches)
    rows = files.checked_rows(key, truth.ids, contexts)
    if key == "actions":
        steps, size = truth.arrays[key].shape[2:]
        array.check_shape(AXES[key], {"steps": steps, "action size": size})
    order = np.tile(in_place, (len(rows), 1))
    for block in np.array_split(np.arange(len(rows)), -(-len(rows) // _BLOCK_CONTEXTS)):
        ours = array.take(rows[block]) if key == "actions" else read_names(array, rows[block])
        theirs = truth.labels(key, block)
        for row in np.flatnonzero(~_same(ours, theirs).all(axis=1)):
            matches = _same(theirs[row, :, None], ours[row, None])
            if (matches.sum(axis=0) != 1).any() or (matches.sum(axis=1) != 1).any():
                raise UsageError(
                    f"{array.label} does not match the truth's {key} one to one in context "
                    f"{truth.ids[block[row]]}. Check the suite and the order of the contexts; "
                    f"leave {key} out if it means something else"
                )
            order[block[row]] = matches.argmax(axis=1)
    return None if (order == in_place).all() else order


def _same(ours: Array, theirs: Array) -> Array:
    """Which labels agree, over the first two axes. Actions may be saved at half precision."""
    if ours.dtype.kind == "U":
        return np.asarray(ours == theirs)
    return np.asarray(np.isclose(ours, theirs, rtol=1e-3, atol=1e-7).all(axis=(2, 3)))
