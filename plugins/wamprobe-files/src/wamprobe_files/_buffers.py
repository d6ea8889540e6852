"""Memory for frames that is used again. Fresh memory can cost as much as decoding into it."""

import math
import weakref
from collections import deque

import numpy as np

from wamprobe_core import Array


class Buffers:
    """Keeps the memory of the last array that went out of use, with all its views."""

    def __init__(self) -> None:
        self._spare: deque[Array] = deque(maxlen=1)

    def empty(self, shape: tuple[int, ...]) -> Array:
        """Like `np.empty(shape, np.uint8)`."""
        size = math.prod(shape)
        memory = self._spare.pop() if self._spare else None
        if memory is None or len(memory) != size:
            memory = np.empty(size, np.uint8)
        # Through a buffer, so that every later view refers to `lent` and not to `memory`.
        lent = np.frombuffer(memory.data, np.uint8)
        weakref.finalize(lent, self._spare.append, memory)
        return lent.reshape(shape)

    def __reduce__(self) -> tuple[type["Buffers"], tuple[()]]:
        return Buffers, ()
