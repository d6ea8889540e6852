"""Exact sums over whole frames: all that PSNR and global SSIM need, in one pass."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from ._definition import PEAK
from ._jit import BYTES, inlined, kernel
from ._simd import LANES, fma, full, load, load_pair, store

_STEP = 3 * LANES  # After this many bytes, each lane meets the same colour channel again.
_BLOCK = 256 * _STEP  # float32 holds a sum of 256 squared bytes exactly.


@inlined
def _accumulate(x: Any, y: Any, at: int, totals: Any) -> Any:
    pair = load_pair(x, y, at)
    return totals[0] + pair, fma(pair, pair, totals[1])


@inlined
def _flush(totals: Any, first_byte: int, spill: Any, sums: Any) -> None:
    store(spill, 0, totals[0])
    store(spill, 2 * LANES, totals[1])
    for moment in range(4):
        for lane in range(LANES):
            sums[moment, (first_byte + lane) % 3] += spill[moment * LANES + lane]


@kernel(BYTES, BYTES, types.float32[::1], types.float64[:, :, ::1])
def _sum_frames(x: Any, y: Any, spill: Any, result: Any) -> None:
    size = len(x) // len(result)
    zero = full(load(spill, 0), 0)
    for frame in range(len(result)):
        sums, end = result[frame], (frame + 1) * size
        tail = end - size % _STEP
        for block in range(frame * size, tail, _BLOCK):
            first = second = third = (zero, zero)
            for at in range(block, min(block + _BLOCK, tail), _STEP):
                first = _accumulate(x, y, at, first)
                second = _accumulate(x, y, at + LANES, second)
                third = _accumulate(x, y, at + 2 * LANES, third)
            _flush(first, 0, spill, sums)
            _flush(second, LANES, spill, sums)
            _flush(third, 2 * LANES, spill, sums)
        for at in range(tail, end):
            a, b = np.float64(x[at]), np.float64(y[at])
            s, d = a + b - PEAK, a - b
            for moment, value in enumerate((s, d, s * s, d * d)):
                sums[moment, at % 3] += value


def sums(x: NDArray[np.uint8], y: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Sums [N,4,3] of s, d, s² and d² by channel, of contiguous frames [N,H,W,3]."""
    result = np.zeros((len(x), 4, 3))
    _sum_frames(x.ravel(), y.ravel(), np.zeros(4 * LANES, np.float32), result)
    return result
