"""This kernel shrinks frames by reading a bounded number of their pixels, in any memory layout."""

from typing import Any

from .jit import BYTES, PLACES, SIZE, kernel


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
    """Set `result[n,:,y,x]` to the mean colour of frame n at `rows[y]` and `columns[x]`.

    `frames[count]`, `rows[side,down]`, `columns[side,across]` and `channel` are offsets in bytes.
    """
    share, plane = 1 / (down * across), side * side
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
                cell = 3 * n * plane + y * side + x
                result[cell] = int(red * share + 0.5)
                result[cell + plane] = int(green * share + 0.5)
                result[cell + 2 * plane] = int(blue * share + 0.5)


KERNEL = kernel(_shrink, BYTES, *[PLACES] * 3, *[SIZE] * 5, BYTES)
