"""Array aliases and the converters that make arrays read-only."""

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


def floats(value: Any) -> Array:
    """A read-only float64 view of `value`, copied if its type differs."""
    return read_only(np.asarray(value, dtype=np.float64))


def floats_or_none(value: Any) -> Array | None:
    return None if value is None else floats(value)


def to_numpy(value: Any) -> Array:
    """An array from anything a model may return, torch tensors on any device included."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()  # NumPy has no bfloat16.
        value = value.numpy()
    elif isinstance(value, list | tuple) and _holds_tensors(value):
        value = [to_numpy(row) for row in value]
    array = np.asarray(value)
    # JAX brings its bfloat16 and smaller types from this library.
    return array.astype(np.float32) if array.dtype.type.__module__ == "ml_dtypes" else array


def _holds_tensors(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return hasattr(value, "detach")


def is_same_view(first: Array, second: Array) -> bool:
    """Whether two arrays show the same memory in the same way, and so are equal without a look."""
    places = [(a.ctypes.data, a.dtype, a.shape, a.strides) for a in (first, second)]
    return places[0] == places[1]


def keep_freed_memory() -> None:
    """Make glibc reuse the memory of freed arrays, where it would fetch each from the system anew.

    It keeps blocks up to the size of the largest that was freed, if that is below 32 MiB.
    """
    np.empty(31 * 2**20, np.uint8)
