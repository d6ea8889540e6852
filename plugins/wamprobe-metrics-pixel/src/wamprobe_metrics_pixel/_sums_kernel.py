"""One pass over whole frames gives the exact sums that PSNR and global SSIM need."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from ._definition import PEAK
from ._jit import BYTES, kernel
from ._simd import MOST_RUNS, RUN, add_moments

_PERIOD = 3 * RUN  # After this many bytes, each lane meets the same colour channel again.
_FLUSH = 128  # int32 surely holds the sums of this many blocks.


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
                    add_moments(x, y, start + phase * RUN, _PERIOD, runs, lanes, phase * RUN)
            for moment in range(4):
                for channel in range(3):
                    total = 0
                    for lane in range(channel, _PERIOD, 3):
                        total += lanes[moment * _PERIOD + lane]
                    sums[moment, channel] += total
        for at in range(tail, end):
            a, b = np.float64(x[at]), np.float64(y[at])
            for moment, value in enumerate((a, b, a * b, (a - b) ** 2)):
                sums[moment, at % 3] += value


def sums(x: NDArray[np.uint8], y: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Return the sums [N,4,3] of s, d, s² and d² by channel, of contiguous frames [N,H,W,3]."""
    result = np.zeros((len(x), 4, 3))
    _sum_frames(x.ravel(), y.ravel(), np.empty(4 * _PERIOD, np.int32), result)
    # The kernel sums what is cheapest. These are whole numbers, which float64 holds exactly.
    a, b, ab, dd = result.swapaxes(0, 1)
    count = x.shape[1] * x.shape[2]
    ss = dd + 4 * ab - 2 * PEAK * (a + b) + count * PEAK**2
    return np.stack([a + b - count * PEAK, a - b, ss, dd], axis=1)
