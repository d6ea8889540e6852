"""Arrays from whatever a model returns, and their memory."""

import ctypes
import sys
from typing import Any

import numpy as np

from wamprobe_core import Array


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


def keep_freed_memory() -> None:
    """Make glibc reuse the memory of freed arrays instead of returning it to the system.

    It keeps blocks up to the size of the largest that was freed, if that is below 32 MiB.
    """
    np.empty(31 * 2**20, np.uint8)


def return_freed_memory() -> None:
    """Make glibc hand back the gaps that small arrays left, which large ones cannot reuse."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
