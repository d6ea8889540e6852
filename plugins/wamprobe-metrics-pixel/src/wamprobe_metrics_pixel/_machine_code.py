"""Runs Numba kernels from machine code that is kept on disk.

Numba's own cache takes 0.7 s to start in every process, and LLVM alone takes 0.02 s.
"""

# mypy: disable-error-code="import-untyped"

import contextlib
import ctypes
import functools
import gzip
import importlib.util
import os
import threading
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from wamprobe_core import Array
from wamprobe_core.plugin import digest, replacing, sha256_of, user_cache

Signature = tuple[tuple[str, int], ...]
"""The dtype and the number of axes of each argument."""

_SYMBOL = "wamprobe_kernel"
_LOADING = threading.Lock()
_UNUSED = (ctypes.c_int64 * 2)()


def run_kernel(module: str, *arguments: Array | int) -> None:
    """Run the function `kernel` of `module` without the GIL. It is compiled on first use.

    An array with one axis arrives as a bare pointer. Kernels check no bounds and return nothing.
    """
    # Numba's functions take places for a result and an exception first, and return a status.
    words = [ctypes.addressof(_UNUSED), ctypes.addressof(_UNUSED) + 8]
    for each in arguments:
        if not isinstance(each, np.ndarray):
            words.append(each)
        elif each.ndim == 1:
            words.append(each.ctypes.data)
        else:  # The fields of Numba's array. The first two would name its owner.
            words += [0, 0, each.size, each.itemsize, each.ctypes.data, *each.shape, *each.strides]
    signature = tuple((array.dtype.char, array.ndim) for array in map(np.asarray, arguments))
    with _LOADING:
        function, _ = _loaded(module, signature, len(words))
    if function(*words):
        raise RuntimeError(f"the kernel of {module} failed")


@functools.cache
def _loaded(module: str, signature: Signature, words: int) -> tuple[Any, Any]:
    """Return the function, and the engine that holds its code."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    host = {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}
    triple = llvm.get_process_triple()
    machine = llvm.Target.from_triple(triple).create_target_machine(**host, opt=3, jit=True)
    path = _place(module, [signature, host, triple, llvm.llvm_version_info])
    try:
        code = gzip.decompress(path.read_bytes())  # Its checksum keeps damaged code from running.
    except (OSError, EOFError, zlib.error):
        code = b""
    if not code:
        from .simd import compiled

        assembly = compiled(importlib.import_module(module).kernel, signature, _SYMBOL)
        code = machine.emit_object(assembly)
        with contextlib.suppress(OSError):  # A container may be read-only.
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(gzip.compress(code))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    kind = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_ssize_t] * words)
    return kind(engine.get_function_address(_SYMBOL)), engine


def _place(module: str, settings: list[Any]) -> Path:
    """Code is never kept in `WAMPROBE_CACHE`, which several people may share."""
    spec: Any = importlib.util.find_spec(module)
    packages = Path(spec.origin).parent, Path(__file__).parent  # Their constants are compiled in.
    sources = [path for package in packages for path in sorted(package.glob("*.py"))]
    key = digest([*map(sha256_of, sources), settings])
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache())
    return folder / "kernels" / f"{module}-{key}.gz"
