"""The formula of SSIM, and the sizes on which its kernel and its callers must agree.

All paths work on `s = x + y - 255` and `d = x - y`, not on the frames `x` and `y`. That takes
four moments in place of five, halves the magnitudes that float32 must hold, and gives exactly 1
wherever the frames agree. With `m` the mean and `v` the variance:

    L = (m(s) + 255)² + 2 C1        C = v(s) + 2 C2
    SSIM = (L - m(d)²) (C - v(d)) / ((L + m(d)²) (C + v(d)))
"""

import math
from typing import Any

PEAK = 255
C1 = (0.01 * PEAK) ** 2
C2 = (0.03 * PEAK) ** 2
WINDOW = 11
SIGMA = 1.5

_GAUSSIAN = [math.exp(-((tap - WINDOW // 2) ** 2) / (2 * SIGMA**2)) for tap in range(WINDOW)]
TAPS = tuple(round(weight / _GAUSSIAN[0] * 2**13) / 2**13 for weight in _GAUSSIAN)
"""The Gaussian is scaled so that its ends are 1 and need no multiplication.

Flat frames are float32's worst case, as every window rounds alike. With 13 binary places, every
pair of flat levels stays within 1e-4, with or without fused multiply-add.
"""

LANES = 8
"""The length of a single vector. A double vector is two of them, side by side."""
HALO = WINDOW - 1
TILE = 124
"""The number of SSIM windows along a tile's side. It is even, as the filter gives pairs."""
HALF = 2 * LANES
CELL = 2 * HALF
"""What SSIM needs of one channel of one pixel: the double vectors [s | d] and [s² | d²]."""
# Rows are padded by a cache line, or a column of them would compete for the same cache sets.
BYTE_ROW = (TILE + HALO) * 3 * LANES + 64
CELL_ROW = TILE * CELL + HALF


def similarity(mean_s: Any, mean_d: Any, square_s: Any, square_d: Any) -> Any:
    """Apply the SSIM formula to arrays or tensors of the means of s, d, s² and d²."""
    level = (mean_s + PEAK) ** 2 + 2 * C1
    contrast = square_s - mean_s**2 + 2 * C2
    bias = mean_d**2
    noise = square_d - bias
    return (level - bias) * (contrast - noise) / ((level + bias) * (contrast + noise))
