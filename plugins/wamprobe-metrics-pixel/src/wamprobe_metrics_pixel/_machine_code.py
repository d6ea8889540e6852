"""Runs the kernels from machine code that is kept on disk.

Numba's own cache takes 0.7 s to start in every process, and LLVM alone takes 0.02 s.
"""

# mypy: disable-error-code="import-untyped"

import contextlib
import ctypes
import functools
import gzip
import importlib
import os
import threading
import zlib
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from wamprobe_core import Array
from wamprobe_core.plugin import digest, replacing, sha256_of, user_cache

_SYMBOL = "wamprobe_kernel"
_LOADING = threading.Lock()
_UNUSED = (ctypes.c_int64 * 2)()


def call(kernel: str, *arguments: Array | int) -> None:
    """Run the module `kernel` of `_kernels` without the GIL. An array is passed as its address."""
    with _LOADING:
        function, _ = _loaded(kernel, len(arguments))
    # Numba's functions take places for a result and an exception first, and return a status.
    unused = ctypes.addressof(_UNUSED)
    given = (each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments)
    if function(unused, unused + 8, *given):
        raise RuntimeError(f"the kernel {kernel!r} failed")


@functools.cache
def _loaded(kernel: str, arguments: int) -> tuple[Any, Any]:
    """Return the function, and the engine that holds its code."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    host = {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(**host, opt=3, jit=True)
    path = _place(kernel, host)
    try:
        code = gzip.decompress(path.read_bytes())  # Its checksum keeps damaged code from running.
    except (OSError, EOFError, zlib.error):
        code = b""
    if not code:
        code = _compiled(kernel, machine)
        with contextlib.suppress(OSError):  # A container may be read-only.
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(gzip.compress(code))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    kind = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_ssize_t] * (2 + arguments))
    return kind(engine.get_function_address(_SYMBOL)), engine


def _place(kernel: str, host: dict[str, str]) -> Path:
    """Code is never kept in `WAMPROBE_CACHE`, which several people may share."""
    here = Path(__file__).parent
    sources = [Path(__file__), here / "_definition.py", here / "_layout.py"]
    sources += sorted(here.glob("_kernels/*.py"))
    key = digest(
        [*map(sha256_of, sources), host, llvm.get_process_triple(), llvm.llvm_version_info]
    )
    return (
        Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache()) / "kernels" / f"{kernel}-{key}.gz"
    )


def _compiled(kernel: str, machine: Any) -> bytes:
    function = importlib.import_module(f"{__package__}._kernels.{kernel}").KERNEL
    module = llvm.parse_assembly(function.inspect_llvm())
    # The C wrapper reports errors through Numba's runtime, so only what it wraps is emitted.
    module.get_function(function.native_name).linkage = "available_externally"
    module.get_function(function.native_name.removeprefix("cfunc.")).name = _SYMBOL
    return bytes(machine.emit_object(module))
