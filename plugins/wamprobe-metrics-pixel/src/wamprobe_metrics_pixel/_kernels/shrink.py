"""This kernel shrinks frames by reading a bounded number of their pixels, in any memory layout."""

from typing import Any

from .jit import BYTES, FLOATS, PLACES, SIZE, kernel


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
    result: Any,
) -> None:
    """Set `result[n,y,x]` to the mean colour of frame n at `rows[y]` and `columns[x]`.

    `frames[count]`, `rows[side,down]`, `columns[side,across]` and `channel` are offsets in bytes.
    """
    cell = 0
    for n in range(count):
        for y in range(side):
            for x in range(side):
                red, green, blue = 0, 0, 0
                for row in range(y * down, (y + 1) * down):
                    for column in range(x * across, (x + 1) * across):
                        at = frames[n] + rows[row] + columns[column]
                        red += pixels[at]
                        green += pixels[at + channel]
                        blue += pixels[at + 2 * channel]
                for total in (red, green, blue):
                    result[cell] = total / (down * across)
                    cell += 1


KERNEL = kernel(_shrink, BYTES, *[PLACES] * 3, *[SIZE] * 5, FLOATS)
