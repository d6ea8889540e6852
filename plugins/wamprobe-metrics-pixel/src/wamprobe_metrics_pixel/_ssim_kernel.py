"""One fused kernel computes the Gaussian SSIM.

Each vector lane holds another frame, so both passes of the separable filter read aligned
vectors, and a frame's value never depends on its neighbours. Frames are cut into tiles that
stay in cache. Windows in which the frames agree score exactly 1, so the kernel sums the
shortfall from 1 and skips the margins of a tile in which nothing differs.
"""

from typing import Any

from ._definition import BYTE_ROW, C1, C2, CELL, CELL_ROW, HALF, HALO, LANES, PEAK, TAPS, TILE
from .simd import RUN, fma, full, inlined, interleave, load, load_pair, split, store

_RADIUS = HALO // 2
_GAIN = sum(TAPS) ** 2  # The filter is not normalised; the formula's constants are scaled instead.


@inlined
def _filter_pair(cells: Any, at: int, step: int) -> Any:
    """Return two neighbouring outputs of the Gaussian, which share all but two of their loads.

    The small outer taps come first, which keeps float32's rounding within the tolerance.
    """
    low, high = load(cells, at + step), load(cells, at + HALO * step)
    first = load(cells, at) + high
    second = low + load(cells, at + (HALO + 1) * step)
    for tap in range(1, _RADIUS):
        weight = full(first, TAPS[tap])
        inner_high = load(cells, at + (HALO - tap) * step)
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
            interleave(frames, source, size, last, tile, row * BYTE_ROW + byte * LANES)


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
    return max(first - HALO, 0), min(last + 1, count - HALO)


@inlined
def _filter_row(x: Any, y: Any, at: int, columns: int, line: Any, cells: Any, target: int) -> None:
    """Filter one channel of one row of a tile along the row, into `cells[target:]`."""
    for column in range(columns + HALO):
        pair = load_pair(x, y, at + column * 3 * LANES)
        store(line, column * CELL, pair)
        store(line, column * CELL + HALF, pair * pair)
    for column in range(0, columns, 2):
        for half in range(0, CELL, HALF):
            left, right = _filter_pair(line, column * CELL + half, CELL)
            store(cells, target + column * CELL + half, left)
            store(cells, target + (column + 1) * CELL + half, right)


@inlined
def _add_column(cells: Any, at: int, rows: int, line: Any, totals: Any, group: int) -> None:
    """Filter down one column of cells, and add its windows' shortfalls to each lane's total."""
    for row in range(0, rows, 2):
        for half in range(0, CELL, HALF):
            upper, lower = _filter_pair(cells, at + row * CELL_ROW + half, CELL_ROW)
            store(line, row * CELL + half, upper)
            store(line, (row + 1) * CELL + half, lower)
    total = _shortfall(load(line, 0), load(line, HALF))
    for row in range(1, rows):
        total = total + _shortfall(load(line, row * CELL), load(line, row * CELL + HALF))
    store(line, 0, total)
    for lane in range(LANES):
        totals[group + lane] += line[lane]


def kernel(
    x: Any,
    y: Any,
    count: int,
    height: int,
    width: int,
    tile_x: Any,
    tile_y: Any,
    words_x: Any,
    words_y: Any,
    line: Any,
    cells: Any,
    totals: Any,
) -> None:
    """Add each frame's shortfalls to `totals`. The words are the tiles, 8 lanes at a time."""
    size = height * width * 3
    for group in range(0, count, LANES):
        last = count - 1 - group
        for top in range(0, height - HALO, TILE):
            rows = min(TILE + HALO, height - top)
            for left in range(0, width - HALO, TILE):
                columns = min(TILE + HALO, width - left)
                corner = group * size + (top * width + left) * 3
                _gather(x, corner, size, last, width, rows, columns, tile_x)
                _gather(y, corner, size, last, width, rows, columns, tile_y)
                word_row = BYTE_ROW // LANES
                row0, row1 = _differing(words_x, words_y, rows, word_row, columns, 3)
                if row0 == row1:
                    continue
                column0, column1 = _differing(words_x, words_y, columns, 3, rows, word_row)
                for channel in range(3):
                    for row in range(row1 - row0 + HALO):
                        at = (row0 + row) * BYTE_ROW + (column0 * 3 + channel) * LANES
                        _filter_row(
                            tile_x, tile_y, at, column1 - column0, line, cells, row * CELL_ROW
                        )
                    for column in range(column1 - column0):
                        _add_column(cells, column * CELL, row1 - row0, line, totals, group)
