"""Reuses the memory of frames, since allocating it can cost as much as decoding into it."""

import math
import weakref
from collections import deque

import numpy as np

from wamprobe_core import Array


class Buffers:
    """Keeps an array's memory once the array and all its views have gone out of use."""

    def __init__(self) -> None:
        self._spare: deque[Array] = deque(maxlen=1)

    def empty(self, shape: tuple[int, ...]) -> Array:
        """Like `np.empty(shape, np.uint8)`."""
        size = math.prod(shape)
        memory = self._spare.pop() if self._spare else None
        if memory is None or len(memory) != size:
            memory = np.empty(size, np.uint8)
        # With `frombuffer`, later views keep `array` alive, so it is finalized only after them.
        array = np.frombuffer(memory.data, np.uint8)
        weakref.finalize(array, self._spare.append, memory)
        return array.reshape(shape)

    def __reduce__(self) -> tuple[type["Buffers"], tuple[()]]:
        return Buffers, ()
