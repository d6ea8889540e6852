"""One fused kernel computes the Gaussian SSIM.

Each vector lane holds another frame, so both passes of the separable filter read aligned
vectors, and a frame's value never depends on its neighbours. Frames are cut into tiles that
stay in cache. Windows in which the frames agree score exactly 1, so the kernel sums the
shortfall from 1 and skips the margins of a tile in which nothing differs.

A cell is what one channel of one pixel needs: the double vectors [s | d] and [s² | d²].
"""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from ._definition import C1, C2, PEAK, TAPS, WINDOW
from ._jit import BYTES, inlined, kernel
from ._simd import LANES, RUN, fma, full, interleave, load, load_pair, split, store

_HALO = WINDOW - 1
_RADIUS = WINDOW // 2
_TILE = 124  # Windows along each side of a tile; even, as the filter gives pairs.

_HALF = 2 * LANES
_CELL = 2 * _HALF
# Rows are padded by a cache line, or a column of them would compete for the same cache sets.
_BYTE_ROW = (_TILE + _HALO) * 3 * LANES + 64
_CELL_ROW = _TILE * _CELL + _HALF

_GAIN = sum(TAPS) ** 2  # The filter is not normalised; the formula's constants are scaled instead.


@inlined
def _filter_pair(cells: Any, at: int, step: int) -> Any:
    """Return two neighbouring outputs of the Gaussian, which share all but two of their loads.

    The small outer taps come first, which keeps float32's rounding within the tolerance.
    """
    low, high = load(cells, at + step), load(cells, at + _HALO * step)
    first = load(cells, at) + high
    second = low + load(cells, at + WINDOW * step)
    for tap in range(1, _RADIUS):
        weight = full(first, TAPS[tap])
        inner_high = load(cells, at + (_HALO - tap) * step)
        first = fma(weight, low + inner_high, first)
        low = load(cells, at + (tap + 1) * step)
        second = fma(weight, low + high, second)
        high = inner_high
    centre = full(first, TAPS[_RADIUS])
    return fma(centre, low, first), fma(centre, high, second)


@inlined
def _shortfall(means: Any, squares: Any) -> Any:
    """Return 1 - SSIM of one window, from its filtered cell."""
    squared_means = means * means
    minus_variance_s, minus_noise = split(fma(full(squares, -_GAIN), squares, squared_means))
    bias = split(squared_means)[1]
    brightness = split(means)[0] + full(bias, PEAK * _GAIN)
    level = fma(brightness, brightness, full(bias, 2 * C1 * _GAIN**2))
    contrast = full(bias, 2 * C2 * _GAIN**2) - minus_variance_s
    above = (level - bias) * (contrast + minus_noise)
    return full(bias, 1) - above / ((level + bias) * (contrast - minus_noise))


@inlined
def _gather(
    frames: Any, corner: int, size: int, last: int, width: int, rows: int, columns: int, tile: Any
) -> None:
    """Copy a tile of up to eight frames, with the frames as the innermost axis."""
    for row in range(rows):
        for run in range(0, columns * 3, RUN):
            byte = min(run, columns * 3 - RUN)  # The last run overlaps, not overruns.
            source = corner + row * width * 3 + byte
            interleave(frames, source, size, last, tile, row * _BYTE_ROW + byte * LANES)


@inlined
def _agree(x: Any, y: Any, start: int, length: int, stride: int) -> bool:
    for j in range(length):
        i = start + j * stride
        if (x[i] ^ y[i]) | (x[i + 1] ^ y[i + 1]) | (x[i + 2] ^ y[i + 2]):
            return False
    return True


@inlined
def _differing(x: Any, y: Any, count: int, step: int, length: int, stride: int) -> Any:
    """Find the first and the end window, along one axis of a tile, that can see a difference.

    The axis has `count` lines, `step` words apart, of `length` pixels, `stride` words apart.
    """
    first, last = 0, count - 1
    while first < count and _agree(x, y, first * step, length, stride):
        first += 1
    while last > first and _agree(x, y, last * step, length, stride):
        last -= 1
    if first == count:
        return 0, 0
    return max(first - _HALO, 0), min(last + 1, count - _HALO)


@inlined
def _filter_row(x: Any, y: Any, at: int, columns: int, line: Any, cells: Any, target: int) -> None:
    """Filter one channel of one row of a tile along the row, into `cells[target:]`."""
    for column in range(columns + _HALO):
        pair = load_pair(x, y, at + column * 3 * LANES)
        store(line, column * _CELL, pair)
        store(line, column * _CELL + _HALF, pair * pair)
    for column in range(0, columns, 2):
        for half in range(0, _CELL, _HALF):
            left, right = _filter_pair(line, column * _CELL + half, _CELL)
            store(cells, target + column * _CELL + half, left)
            store(cells, target + (column + 1) * _CELL + half, right)


@inlined
def _add_column(cells: Any, at: int, rows: int, line: Any, totals: Any) -> None:
    """Filter down one column of cells, and add its windows' shortfalls to each lane's total."""
    for row in range(0, rows, 2):
        for half in range(0, _CELL, _HALF):
            upper, lower = _filter_pair(cells, at + row * _CELL_ROW + half, _CELL_ROW)
            store(line, row * _CELL + half, upper)
            store(line, (row + 1) * _CELL + half, lower)
    total = _shortfall(load(line, 0), load(line, _HALF))
    for row in range(1, rows):
        total = total + _shortfall(load(line, row * _CELL), load(line, row * _CELL + _HALF))
    store(line, 0, total)
    for lane in range(LANES):
        totals[lane] += line[lane]


_U8, _F32 = types.uint8[::1], types.float32[::1]


@kernel(BYTES, BYTES, types.intp, types.intp, _U8, _U8, _F32, _F32, types.float64[::1])
def _sum_shortfalls(
    x: Any,
    y: Any,
    height: int,
    width: int,
    tile_x: Any,
    tile_y: Any,
    line: Any,
    cells: Any,
    totals: Any,
) -> None:
    size = height * width * 3
    words_x, words_y = tile_x.view(np.uint64), tile_y.view(np.uint64)  # A word is all 8 lanes.
    count = len(x) // size
    for group in range(0, count, LANES):
        last = count - 1 - group
        for top in range(0, height - _HALO, _TILE):
            rows = min(_TILE + _HALO, height - top)
            for left in range(0, width - _HALO, _TILE):
                columns = min(_TILE + _HALO, width - left)
                corner = group * size + (top * width + left) * 3
                _gather(x, corner, size, last, width, rows, columns, tile_x)
                _gather(y, corner, size, last, width, rows, columns, tile_y)
                word_row = _BYTE_ROW // LANES
                row0, row1 = _differing(words_x, words_y, rows, word_row, columns, 3)
                if row0 == row1:
                    continue
                column0, column1 = _differing(words_x, words_y, columns, 3, rows, word_row)
                for channel in range(3):
                    for row in range(row1 - row0 + _HALO):
                        at = (row0 + row) * _BYTE_ROW + (column0 * 3 + channel) * LANES
                        _filter_row(
                            tile_x, tile_y, at, column1 - column0, line, cells, row * _CELL_ROW
                        )
                    for column in range(column1 - column0):
                        _add_column(cells, column * _CELL, row1 - row0, line, totals[group:])


def _scratch(count: int, dtype: type[np.generic]) -> NDArray[Any]:
    """Make scratch space. An odd count reads one unwritten cell, for an output nothing uses."""
    size = count * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype)


def ssim(x: NDArray[np.uint8], y: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Return the SSIM [N] of contiguous frames [N,H,W,3] no smaller than the window."""
    count, height, width, _ = x.shape
    tiles = [_scratch((_TILE + _HALO) * _BYTE_ROW, np.uint8) for _ in "xy"]
    line = _scratch((_TILE + _HALO) * _CELL, np.float32)
    cells = _scratch((_TILE + _HALO) * _CELL_ROW, np.float32)
    totals = np.zeros(count + LANES)
    _sum_shortfalls(x.ravel(), y.ravel(), height, width, *tiles, line, cells, totals)
    windows: int = (height - _HALO) * (width - _HALO) * 3
    return 1 - totals[:count] / windows
