"""Exact sums over whole frames: all that PSNR and global SSIM need, in one pass."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from ._definition import PEAK
from ._jit import BYTES, kernel
from ._simd import MOST_RUNS, SHORT_RUN, add_moments

_PERIOD = 3 * SHORT_RUN  # After this many bytes, each lane meets the same colour channel again.
_FLUSH = 128  # Blocks whose sums of squares int32 surely holds.


@kernel(BYTES, BYTES, types.int32[::1], types.float64[:, :, ::1])
def _sum_frames(x: Any, y: Any, lanes: Any, result: Any) -> None:
    size = len(x) // len(result)
    block = MOST_RUNS * _PERIOD
    for frame in range(len(result)):
        sums, end = result[frame], (frame + 1) * size
        tail = end - size % _PERIOD
        for first in range(frame * size, tail, _FLUSH * block):
            lanes[:] = 0
            for start in range(first, min(first + _FLUSH * block, tail), block):
                runs = min(block, tail - start) // _PERIOD
                for phase in range(3):
                    add_moments(
                        x, y, start + phase * SHORT_RUN, _PERIOD, runs, lanes, phase * SHORT_RUN
                    )
            for moment in range(4):
                for channel in range(3):
                    total = 0
                    for lane in range(channel, _PERIOD, 3):
                        total += lanes[moment * _PERIOD + lane]
                    sums[moment, channel] += total
        for at in range(tail, end):
            a, b = np.float64(x[at]), np.float64(y[at])
            s, d = a + b - PEAK, a - b
            for moment, value in enumerate((s, d, s * s, d * d)):
                sums[moment, at % 3] += value


def sums(x: NDArray[np.uint8], y: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Sums [N,4,3] of s, d, s² and d² by channel, of contiguous frames [N,H,W,3]."""
    result = np.zeros((len(x), 4, 3))
    _sum_frames(x.ravel(), y.ravel(), np.empty(4 * _PERIOD, np.int32), result)
    return result
