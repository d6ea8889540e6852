"""This kernel shrinks frames by reading a bounded number of their pixels, in any memory layout."""

from typing import Any

import numpy as np
from numba import types

from ._jit import kernel

_CLIPS = types.Array(types.uint8, 6, "A", readonly=True)
_PLACES = types.Array(types.intp, 2, "C")


@kernel(_CLIPS, _PLACES, _PLACES, types.Array(types.float32, 6, "C"))
def shrink(clips: Any, rows: Any, columns: Any, result: Any) -> None:
    """Set `result[C,K,S,y,x]` to the mean of `clips[C,K,S,H,W,3]` at `rows[y]` and `columns[x]`."""
    count = rows.shape[1] * columns.shape[1]
    for c, k, s, y, x in np.ndindex(result.shape[:5]):
        frame, red, green, blue = clips[c, k, s], 0, 0, 0
        for row in rows[y]:
            for column in columns[x]:
                red += frame[row, column, 0]
                green += frame[row, column, 1]
                blue += frame[row, column, 2]
        for channel, total in enumerate((red, green, blue)):
            result[c, k, s, y, x, channel] = total / count
