"""A kernel that shrinks frames by reading a bounded number of their pixels, in any layout."""

from typing import Any

import numpy as np

from .jit import BYTES, INTS, PLACES, SIZE, kernel


def _shrink(
    pixels: Any,
    frames: Any,
    rows: Any,
    columns: Any,
    channel: int,
    count: int,
    side: int,
    down: int,
    across: int,
    sums: Any,
    result: Any,
) -> None:
    """Set `result[n,:,y,x]` to the mean colour of frame n at `rows[y]` and `columns[:,x]`.

    `frames[count]`, `rows[side,down]`, `columns[across,side]` and `channel` are offsets in bytes.
    `sums[3,side]` is scratch space.
    """
    share = np.float32(1 / (down * across))
    for n in range(count):
        for y in range(side):
            for at in range(3 * side):
                sums[at] = 0
            for row in range(y * down, (y + 1) * down):
                for sample in range(across):
                    for x in range(side):
                        at = frames[n] + rows[row] + columns[sample * side + x]
                        for colour in range(3):
                            sums[colour * side + x] += pixels[at + colour * channel]
            for colour in range(3):
                for x in range(side):
                    mean = np.float32(sums[colour * side + x]) * share
                    result[((3 * n + colour) * side + y) * side + x] = np.int32(
                        mean + np.float32(0.5)
                    )


KERNEL = kernel(_shrink, BYTES, *[PLACES] * 3, *[SIZE] * 5, INTS, BYTES)
