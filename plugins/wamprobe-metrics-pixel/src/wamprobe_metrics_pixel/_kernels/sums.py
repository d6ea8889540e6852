"""One pass over whole frames gives the exact sums that PSNR and global SSIM need."""

from typing import Any

from .._layout import PERIOD, RUN
from .jit import BYTES, DOUBLES, INTS, SIZE, kernel
from .simd import MOST_RUNS, add_moments

_FLUSH = 128  # int32 surely holds the sums of this many blocks.


def _sum_frames(x: Any, y: Any, count: int, size: int, lanes: Any, sums: Any) -> None:
    """Add to `sums[count,4,3]` those of x, y, xy and d² by channel. A frame has `size` bytes."""
    block = MOST_RUNS * PERIOD
    for frame in range(count):
        end = (frame + 1) * size
        tail = end - size % PERIOD
        for first in range(frame * size, tail, _FLUSH * block):
            for lane in range(4 * PERIOD):
                lanes[lane] = 0
            for start in range(first, min(first + _FLUSH * block, tail), block):
                runs = min(block, tail - start) // PERIOD
                for phase in range(3):
                    add_moments(x, y, start + phase * RUN, PERIOD, runs, lanes, phase * RUN)
            for moment in range(4):
                for channel in range(3):
                    total = 0
                    for lane in range(channel, PERIOD, 3):
                        total += lanes[moment * PERIOD + lane]
                    sums[12 * frame + 3 * moment + channel] += total
        for at in range(tail, end):
            a, b = 1.0 * x[at], 1.0 * y[at]
            for moment, value in enumerate((a, b, a * b, (a - b) * (a - b))):
                sums[12 * frame + 3 * moment + at % 3] += value


KERNEL = kernel(_sum_frames, BYTES, BYTES, SIZE, SIZE, INTS, DOUBLES)
