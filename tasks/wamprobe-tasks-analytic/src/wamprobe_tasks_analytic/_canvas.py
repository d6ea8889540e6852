"""Anti-aliased discs and boxes on many frames at once.

A shape touches only the window around it, so a frame costs little more than its background.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wamprobe_core import Array

Colour = tuple[int, int, int]
Coverage = Callable[[slice, Array, Array], Array]

BACKGROUND = (236, 233, 226)
EFFECTOR_COLOUR, OBJECT_COLOUR, SCENERY_COLOUR = (0, 90, 181), (220, 90, 20), (96, 102, 108)
_BLOCK = 2**16
"""Values blended at a time: few enough to stay in the processor's cache."""


class Canvas:
    """N frames of the square from `-reach` to `reach`, with y pointing up."""

    def __init__(self, count: int, size: tuple[int, int], reach: float) -> None:
        self._height, self._width = size
        self._reach = reach
        self._pixel_height, self._pixel_width = 2 * reach / size[0], 2 * reach / size[1]
        # Channels stay merged with columns, as NumPy is slow on a last axis of 3.
        self._pixels = np.empty((count, self._height, 3 * self._width), np.uint8)
        self._pixels[:] = np.tile(np.array(BACKGROUND, np.uint8), (self._height, self._width))

    @property
    def frames(self) -> Array:
        """[N,H,W,3]"""
        return self._pixels.reshape(-1, self._height, self._width, 3)

    def disc(self, centre: Array, radius: float, colour: Colour) -> None:
        """A disc around each of `centre[N,2]`."""
        edge = max(self._pixel_height, self._pixel_width)

        def coverage(_: slice, across: Array, down: Array) -> Array:
            share = np.square(across / edge)[:, None] + np.square(down / edge)[:, :, None]
            np.subtract(radius / edge + 0.5, np.sqrt(share, out=share), out=share)
            return np.asarray(share.clip(0, 1, out=share))

        self._blend(centre, radius + edge / 2, radius + edge / 2, coverage, colour)

    def box(self, centre: Array, half: Array | tuple[float, float], colour: Colour) -> None:
        """An upright box around each of `centre[N,2]`, with half its sides in `half[N,2]`."""
        sides = np.broadcast_to(np.asarray(half, np.float32), centre.shape)

        def coverage(rows: slice, across: Array, down: Array) -> Array:
            columns = _overlap(across, sides[rows, :1], self._pixel_width)
            lines = _overlap(down, sides[rows, 1:], self._pixel_height)
            return np.asarray(columns[:, None] * lines[:, :, None])

        half_width, half_height = sides.max(axis=0, initial=0).tolist()
        self._blend(centre, half_width, half_height, coverage, colour)

    def _blend(
        self, centre: Array, half_width: float, half_height: float, cover: Coverage, colour: Colour
    ) -> None:
        x, y = centre[:, 0] + self._reach, self._reach - centre[:, 1]
        left, across = _window(x, half_width, self._pixel_width, self._width)
        top, down = _window(y, half_height, self._pixel_height, self._height)
        height, width = down.shape[1], across.shape[1]
        across = across.repeat(3, axis=1)
        windows = sliding_window_view(self._pixels, (height, 3 * width), (1, 2), writeable=True)
        paint = np.tile(np.array(colour, np.float32), (height, width))
        block = max(1, _BLOCK // paint.size)
        for start in range(0, len(centre), block):
            rows = slice(start, min(start + block, len(centre)))
            place = np.arange(rows.start, rows.stop), top[rows], 3 * left[rows]
            under = windows[place].astype(np.float32)
            under += cover(rows, across[rows], down[rows]) * (paint - under)
            windows[place] = np.rint(under, out=under).astype(np.uint8)


def _window(centre: Array, half: float, pixel: float, pixels: int) -> tuple[Array, Array]:
    """Along one axis: each window's first pixel [N], and its pixels' offsets from the centre."""
    length = min(pixels, math.ceil(2 * half / pixel) + 1)
    first = np.floor((centre - half) / pixel).clip(0, pixels - length).astype(int)
    offsets = (first[:, None] + np.arange(length) + 0.5) * pixel - centre[:, None]
    return first, offsets.clip(-1e6, 1e6).astype(np.float32)


def _overlap(offsets: Array, half: Array, pixel: float) -> Array:
    """The share of each pixel that lies within `half` of the centre."""
    inside = np.minimum(offsets + pixel / 2, half) - np.maximum(offsets - pixel / 2, -half)
    return np.asarray((inside / pixel).clip(0, 1))
