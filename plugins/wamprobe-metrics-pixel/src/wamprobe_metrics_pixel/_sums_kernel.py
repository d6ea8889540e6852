"""One pass over whole frames gives the exact sums that PSNR and global SSIM need."""

from typing import Any

from ._definition import HALF, LANES, PEAK
from .simd import fma, full, load, load_pair, store

_PERIOD = 3 * LANES
"""After this many bytes, each lane meets the same colour channel again."""
_BLOCK = 256 * _PERIOD
"""float32 holds the sum of 256 squares exactly."""


def kernel(x: Any, y: Any, size: int, lanes: Any, sums: Any) -> None:
    """Add to `sums[N,4,3]` those of s, d, s² and d² by channel. A frame has `size` bytes."""
    for frame in range(len(sums)):
        end = (frame + 1) * size
        tail = end - size % _PERIOD
        for start in range(frame * size, tail, _BLOCK):
            for phase in range(0, _PERIOD, LANES):
                plain = squares = full(load(lanes, 0), 0)
                for at in range(start + phase, min(start + _BLOCK, tail), _PERIOD):
                    pair = load_pair(x, y, at)
                    plain, squares = plain + pair, fma(pair, pair, squares)
                store(lanes, 0, plain)
                store(lanes, HALF, squares)
                for lane in range(4 * LANES):
                    sums[frame, lane // LANES, (phase + lane % LANES) % 3] += lanes[lane]
        for at in range(tail, end):
            s, d = 1.0 * x[at] + y[at] - PEAK, 1.0 * x[at] - y[at]
            for moment, value in enumerate((s, d, s * s, d * d)):
                sums[frame, moment, at % 3] += value
