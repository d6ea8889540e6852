"""A kernel that shrinks frames by reading a bounded number of their pixels, in any layout."""

from typing import Any

import numpy as np


def kernel(frames: Any, rows: Any, columns: Any, result: Any) -> None:
    """Set `result[C,K,S,:,y,x]` to the mean of `frames[C,K,S]` at `rows[y]` and `columns[x]`."""
    share, half = np.float32(1 / (rows.shape[1] * columns.shape[1])), np.float32(0.5)
    for index in np.ndindex(frames.shape[:3]):
        frame, small = frames[index], result[index]
        for y in range(len(rows)):
            for x in range(len(columns)):
                red = green = blue = 0
                for row in rows[y]:
                    for column in columns[x]:
                        pixel = frame[row, column]
                        red, green, blue = red + pixel[0], green + pixel[1], blue + pixel[2]
                for channel, total in enumerate((red, green, blue)):
                    small[channel, y, x] = np.int32(np.float32(total) * share + half)
