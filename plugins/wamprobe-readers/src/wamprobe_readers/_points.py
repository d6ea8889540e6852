"""Chooses the points of a frame to follow. They are (x, y) in working pixels, in reading order."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from wamprobe_core import Array

from ._flow import carried

_SURROUNDINGS = 21
_TEXTURE = 12.0
"""A point must differ from its surroundings by this many grey levels."""
_INSIDE = 1.9, 3.0
"""A segment's points lie this far from its edge, which shows motion where flat colour does not."""
_SMALLEST_SEGMENT, _SLIVER = 3, 24
_CELL = 2
_MOVING = 0.25
"""A point counts as moving if it goes this share of the distance of the farthest points."""


def ground(frame: Array) -> Array:
    """The background: `frame[H,W,3]` with its small things filtered out."""
    return cv2.medianBlur(frame, _SURROUNDINGS)


def contrast(frame: Array, ground: Array) -> Array:
    """The local contrast [H,W]: how far each pixel is from the `ground`, in grey levels."""
    squares = np.square(cv2.absdiff(frame, ground), dtype=np.float32)
    return np.asarray(np.sqrt(squares @ np.full(3, 1 / 3, np.float32)))


def evenly(count: int, among: int) -> Array:
    """`count` positions spread over `among` things, with repeats if these are fewer."""
    return np.asarray((np.arange(count) + 0.5) * among / count, dtype=int)


def in_segment(mask: Array, others: Array, count: int) -> Array:
    """`count` points [N,2] inside `mask[H,W]`, or none if it hardly shows beside the `others`."""
    outline = cv2.dilate(mask.astype(np.uint8), np.ones((3, 3), np.uint8)).astype(bool) & ~mask
    # A sliver that peeps out from behind another thing would be followed along with that thing.
    is_sliver = mask.sum() < _SLIVER and others[outline].sum() > outline.sum() / 4
    if mask.sum() < _SMALLEST_SEGMENT or is_sliver:
        return np.zeros((0, 2), np.float32)
    depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
    inside = np.argwhere((depth >= min(_INSIDE[0], 0.7 * depth.max())) & (depth <= _INSIDE[1]))
    inside = inside[:, ::-1]
    return inside[evenly(count, len(inside))].astype(np.float32)


def on_grid(strength: Array, cell: int) -> tuple[Array, Array]:
    """Each cell's point [N,2] of most `contrast`, and whether it has texture [N]."""
    rows, columns = (side // cell for side in strength.shape)
    cells = strength[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell)
    down, across = np.divmod(cells.swapaxes(1, 2).reshape(rows, columns, -1).argmax(axis=2), cell)
    y, x = down + cell * np.arange(rows)[:, None], across + cell * np.arange(columns)
    # Faint texture beside a bold thing is dragged along with it.
    halo = 0.5 * cv2.dilate(strength, np.ones((9, 9), np.uint8))[y, x]
    textured = strength[y, x] > np.maximum(_TEXTURE, halo)
    return np.stack([x, y], axis=-1).reshape(-1, 2).astype(np.float32), textured.ravel()


def cell_for(size: tuple[int, ...], count: int) -> int:
    """The side of a cell that gives a grid of about `count` points."""
    return max(_CELL, round(math.sqrt(size[0] * size[1] / count)))


def moving(reach: Array) -> Array:
    """Which points [N] move, given how far each goes in the branch that takes it farthest."""
    farthest = np.sort(reach)[-max(1, len(reach) // 50) :].mean()
    return np.asarray(reach >= _MOVING * farthest)


def likely_moving(strength: Array, branches: Sequence[Sequence[Array | None]], count: int) -> Array:
    """Up to `count` points [N,2] with texture that the dense flows of some branch carry off."""
    points, textured = on_grid(strength, _CELL)
    if not len(points := points[textured]):
        return points
    reach = np.max([np.hypot(*(carried(flows, points) - points).T) for flows in branches], axis=0)
    points = points[moving(reach)]
    return np.asarray(points[evenly(min(count, len(points)), len(points))])
