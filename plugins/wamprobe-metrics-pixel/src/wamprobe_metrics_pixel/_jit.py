"""These decorators compile the kernels."""

import hashlib
from collections.abc import Callable
from pathlib import Path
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
        # Numba notices a change to the kernel's own file, but not to what that file imports.
        # The cache is filed under this name, so an upgrade never runs stale code.
        function.__qualname__ += f"_{_digest_of_imports()}"
        try:
            return njit(arguments, nogil=True, cache=True, **_OPTIONS)(function)
        except (RuntimeError, OSError):  # No writable cache folder, as in a read-only container.
            return njit(arguments, nogil=True, **_OPTIONS)(function)

    return compile_


def _digest_of_imports() -> str:
    sources = (Path(__file__).with_name(name) for name in ("_definition.py", "_jit.py", "_simd.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]
