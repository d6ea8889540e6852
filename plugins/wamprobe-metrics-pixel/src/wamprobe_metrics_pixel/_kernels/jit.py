"""Decorators that compile the kernels to code that runs without Numba."""

# mypy: disable-error-code="no-untyped-call"

from collections.abc import Callable
from typing import Any

from numba import cfunc, njit, types

BYTES, WORDS = types.CPointer(types.uint8), types.CPointer(types.uint64)
INTS, PLACES = types.CPointer(types.int32), types.CPointer(types.intp)
FLOATS, DOUBLES = types.CPointer(types.float32), types.CPointer(types.float64)
SIZE = types.intp

# Reference counts and exceptions would both call into Numba's runtime.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a part of a kernel."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return njit(forceinline=True, **options)(function)


def kernel(function: Callable[..., None], *arguments: Any) -> Any:
    """Compile a function with these types of arguments."""
    return cfunc(types.void(*arguments), **_OPTIONS)(function)
