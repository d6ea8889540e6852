"""How the kernels are compiled.

Numba renews a cached kernel when the kernel's own file changes. After editing a module that it
imports, touch that file too.
"""

from collections.abc import Callable
from typing import Any

from numba import njit, types

BYTES = types.Array(types.uint8, 1, "C", readonly=True)

# Without the runtime there is no reference counting in inner loops; callers allocate.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a part of a kernel."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return njit(**options)(function)


def kernel(*arguments: Any) -> Callable[[Callable[..., None]], Any]:
    """Compile a function for one signature, cached on disk, to run without the GIL."""

    def compile_(function: Callable[..., None]) -> Any:
        try:
            return njit(arguments, nogil=True, cache=True, **_OPTIONS)(function)
        except (RuntimeError, OSError):  # No writable cache folder, as in a read-only container.
            return njit(arguments, nogil=True, **_OPTIONS)(function)

    return compile_
