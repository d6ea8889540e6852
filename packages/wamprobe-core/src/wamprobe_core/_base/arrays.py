"""Array aliases and the converters that make arrays read-only."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array of any shape and type. Docstrings give the axes."""


def read_only(value: Any) -> Array:
    """A read-only view of `value`."""
    view = np.asarray(value).view()
    view.flags.writeable = False
    return view


def read_only_or_none(value: Any) -> Array | None:
    return None if value is None else read_only(value)


def read_only_clips(clips: Mapping[Any, Array]) -> dict[Any, Array]:
    return {camera: read_only(clip) for camera, clip in clips.items()}


def floats(value: Any) -> Array:
    """A read-only float64 view of `value`, copied if its type differs."""
    return read_only(np.asarray(value, dtype=np.float64))


def floats_or_none(value: Any) -> Array | None:
    return None if value is None else floats(value)


def is_same_view(first: Array, second: Array) -> bool:
    """Whether two arrays show the same memory in the same way, and so are equal without a look."""
    places = [(a.ctypes.data, a.dtype, a.shape, a.strides) for a in (first, second)]
    return places[0] == places[1]
