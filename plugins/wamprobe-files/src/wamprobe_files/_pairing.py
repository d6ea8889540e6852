"""Whether each stored prediction stands beside its own context and branch."""

from collections.abc import Mapping

import numpy as np

from wamprobe_core import Array, UsageError

from ._arrays import StoredArray
from ._frames import Footage
from ._shapes import check_names, check_shape, read_names
from ._truth import Truth

_BLOCK_CONTEXTS = 256
_SAMPLED_CONTEXTS = 32
_FEWEST_MISPLACED = 4
_THUMBNAIL_SIDE = 64
_CLEAR_MATCH = {"states": 0.01, "frames": 0.25}
"""A match is clear if the squared distance to the nearest true context is this share of that to
the next. With few dimensions, a poor prediction often lands near another context by chance."""


def branch_order(
    arrays: Mapping[str, StoredArray], rows: Array, row_count: int, truth: Truth
) -> Array | None:
    """Where the file has each true branch [C,K], by its labels, or None if all are in place."""
    key = next((k for k in ("action_names", "actions") if k in arrays and k in truth.arrays), None)
    if key is None:
        return None
    array, in_place = arrays[key], np.arange(truth.asked)
    if key == "actions":
        sizes = (row_count, truth.asked, *truth.arrays[key].shape[2:])
        axes = ("contexts", "branches", "steps", "action size")
        check_shape(array, dict(zip(axes, sizes, strict=True)))
    else:
        check_names(array, row_count, truth.asked)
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


def check_positions(source: StoredArray | Footage, camera: str, count: int, truth: Truth) -> None:
    """Refuse rows without ids, if most of the first ones clearly show another context."""
    rows = np.arange(min(count, _SAMPLED_CONTEXTS))
    if isinstance(source, Footage):
        key, label = "frames", source.frames.label
        step = -(-max(source.size) // _THUMBNAIL_SIDE)
        ours, theirs = (
            np.array(
                [each.read([i], slice(1))[0, :, 0, ::step, ::step].mean(0) for i in rows.tolist()]
            )
            for each in (source, truth.footage[camera])
        )
    else:
        key, label = "states", source.label
        ours, theirs = (
            a.take(rows)[:, : truth.branches, 0].mean(axis=1) for a in (source, truth.arrays[key])
        )
    if len(rows) < _FEWEST_MISPLACED or ours.shape != theirs.shape:
        return
    distances = np.array([np.square(theirs - row).reshape(len(rows), -1).sum(1) for row in ours])
    nearest, (best, second) = distances.argmin(axis=1), np.sort(distances, axis=1).T[:2]
    misplaced = rows[(best < _CLEAR_MATCH[key] * second) & (nearest != rows)]
    if len(set(nearest[misplaced])) >= max(_FEWEST_MISPLACED, len(rows) / 2):
        raise UsageError(
            f"{label} seems to be in another order than the suite: row {misplaced[0]} shows the "
            f"context {truth.ids[nearest[misplaced[0]]]}. Save context_ids with the predictions"
        )
