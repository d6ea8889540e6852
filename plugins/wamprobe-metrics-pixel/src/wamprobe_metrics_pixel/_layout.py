"""The sizes on which the kernels and their callers must agree."""

from ._definition import WINDOW

LANES = 8
"""The length of a single vector. A double vector is two of them, side by side."""
RUN = 32
"""The kernels read this many bytes at once."""
PERIOD = 3 * RUN
"""After this many bytes, each lane meets the same colour channel again."""

HALO = WINDOW - 1
TILE = 124
"""The number of SSIM windows along a tile's side. It is even, as the filter gives pairs."""
HALF = 2 * LANES
CELL = 2 * HALF
"""What SSIM needs of one channel of one pixel: the double vectors [s | d] and [s² | d²]."""
# Rows are padded by a cache line, or a column of them would compete for the same cache sets.
BYTE_ROW = (TILE + HALO) * 3 * LANES + 64
CELL_ROW = TILE * CELL + HALF
