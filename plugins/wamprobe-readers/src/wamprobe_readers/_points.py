"""Chooses the points of a frame to follow. They are (x, y) in working pixels, in reading order."""

import itertools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from wamprobe_core import Array

from ._flow import Clips
from ._frames import Start

POINTS = 24
"""Points per group."""
_CANDIDATES, _GRID_POINTS = 40, 400
_TEXTURE = 12.0
"""A point must differ from its surroundings by this many grey levels."""
_INSIDE = 1.9, 3.0
"""A segment's points lie this far from its edge, which shows motion where flat colour does not."""
_SMALLEST_SEGMENT, _SLIVER = 3, 24
_CELL = 2
_MOVING = 0.25
"""A point counts as moving if it goes this share of the distance of the farthest points."""


def in_segments(start: Start, masks: Sequence[Array]) -> list[Array]:
    """The points [N,2] inside each mask [H,W], or none if it hardly shows beside the others."""
    size = start.frame.shape[1::-1]
    small = np.array([cv2.resize(mask.astype(np.float32), size) > 0.5 for mask in masks], np.uint8)
    groups = []
    for mask in small:
        outline = cv2.dilate(mask, np.ones((3, 3), np.uint8)) > mask
        # A sliver that peeps out from behind another thing would be followed along with that thing.
        is_sliver = mask.sum() < _SLIVER and small.max(axis=0)[outline].sum() > outline.sum() / 4
        depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
        inside = np.argwhere((depth >= min(_INSIDE[0], 0.7 * depth.max())) & (depth <= _INSIDE[1]))
        is_hidden = mask.sum() < _SMALLEST_SEGMENT or is_sliver
        groups.append(_evenly(inside[:, ::-1], 0 if is_hidden else POINTS).astype(float))
    return groups


def whole_grid(start: Start) -> tuple[Array, Array]:
    """About `_GRID_POINTS` points [M,2] over the whole frame, and which have texture [M]."""
    return _on_grid(start, max(_CELL, round(math.sqrt(start.contrast.size / _GRID_POINTS))))


def moving(start: Start, clips: Clips) -> tuple[Array, tuple[Array, Array] | None]:
    """The points [N,2] that the true `clips` move and do not lose, with their paths and losses."""
    points = _candidates(start, clips)
    paths, lost, arrived = clips.follow(points)
    reach = (_lengths(paths - points) * (arrived & ~lost)).max(axis=(0, 1))
    if not reach.any():
        return points[:0], None
    kept = np.flatnonzero(_is_large(reach))
    losses = lost[:, -1, kept].mean(axis=0)
    kept = _evenly(kept[losses <= np.median(losses)], POINTS)
    return points[kept], (paths[:, :, kept], lost[:, :, kept])


def _candidates(start: Start, clips: Clips) -> Array:
    """Points with texture that dense flow carries off, or on flat colour, whose colour changes."""
    points, textured = _on_grid(start, _CELL)
    if not len(points := points[textured]):
        return points
    if clips.is_flat:
        change = np.zeros_like(start.frame)
        for frame in itertools.chain(*clips.frames):
            cv2.max(change, cv2.absdiff(frame, start.frame), change)
        x, y = points.astype(int).T
        points = points[_is_large(change[y, x].max(axis=1))]
    else:
        points = points[_is_large(_lengths(clips.paths(points)[:, -1] - points).max(axis=0))]
    return _evenly(points, min(_CANDIDATES, len(points)))


def _on_grid(start: Start, cell: int) -> tuple[Array, Array]:
    """Each cell's point [M,2] of most contrast, and whether it has texture [M]."""
    strength = start.contrast
    rows, columns = (side // cell for side in strength.shape)
    cells = strength[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell)
    down, across = np.divmod(cells.swapaxes(1, 2).reshape(rows, columns, -1).argmax(axis=2), cell)
    y, x = down + cell * np.arange(rows)[:, None], across + cell * np.arange(columns)
    # Faint texture beside a bold thing is dragged along with it.
    halo = 0.5 * cv2.dilate(strength, np.ones((9, 9), np.uint8))[y, x]
    textured = strength[y, x] > np.maximum(_TEXTURE, halo)
    return np.stack([x, y], axis=-1).reshape(-1, 2).astype(float), textured.ravel()


def _evenly(things: Array, count: int) -> Array:
    """`count` of the `things`, evenly spread, with repeats if these are fewer."""
    places = (np.arange(count) + 0.5) * len(things) / max(count, 1)
    return things.take(places.astype(int), axis=0)


def _is_large(sizes: Array) -> Array:
    """Which `sizes[N]` reach the share `_MOVING` of the largest ones."""
    return np.asarray(sizes >= _MOVING * np.sort(sizes)[-max(1, len(sizes) // 50) :].mean())


def _lengths(moves: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("...i,...i->...", moves, moves)))
