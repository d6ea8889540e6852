"""Where a model runs and what it costs. Torch is used only if it has been imported already."""

import contextlib
import gc
import re
import sys
from collections.abc import Iterator
from typing import Any

import attrs

from .errors import UsageError

_OUT_OF_MEMORY = re.compile(r"out.?of.?memory|resource.?exhausted|alloc_failed", re.IGNORECASE)


@attrs.frozen
class Cost:
    """What one call to a model took. Memory is the CUDA allocator's peak, in GiB."""

    seconds: float
    peak_allocated: float | None = None
    peak_reserved: float | None = None


@attrs.frozen(kw_only=True)
class Placement:
    """Where a model runs."""

    cuda: bool = False
    """Whether CUDA is available there."""
    shared: bool = False
    """Whether another model is loaded in the same process, so that its memory would count too."""


def release_gpu_memory() -> None:
    """Hand back what the allocator holds for tensors that no longer exist."""
    if torch := sys.modules.get("torch"):
        gc.collect()
        torch.cuda.empty_cache()
        if mps_in_use():
            torch.mps.empty_cache()


def is_out_of_gpu_memory(error: BaseException) -> bool:
    """Whether this error, or one that it was raised from, says that a device's memory is full."""
    cause = error.__cause__
    said = _OUT_OF_MEMORY.search(f"{type(error).__name__}: {error}")
    return bool(said or (cause and cause is not error and is_out_of_gpu_memory(cause)))


def mps_in_use() -> bool:
    torch = sys.modules.get("torch") if sys.platform == "darwin" else None
    return bool(
        torch and torch.backends.mps.is_available() and torch.mps.current_allocated_memory()
    )


@contextlib.contextmanager
def plain_torch(network: Any = None, device: str | None = "cpu") -> Iterator[Any]:
    """Run one of our networks in full float32, whatever a model has set for the whole process.

    It yields the device, where None means CUDA if there is one. The network is there only inside
    the block, so it never counts in a model's peak memory. New tensors default to the CPU.
    """
    torch = sys.modules["torch"]
    try:
        place = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.empty(0, device=place)
    except (RuntimeError, AssertionError):
        raise UsageError(f"torch has no device {device!r} here; try cpu or cuda") from None
    with contextlib.ExitStack() as undo:
        cudnn, matmul, mkl = torch.backends.cudnn, torch.backends.cuda.matmul, torch.backends.mkldnn
        is_new = hasattr(cudnn, "conv")  # Torch 2.9 renamed the switches of TF32.
        name, value = ("fp32_precision", "ieee") if is_new else ("allow_tf32", False)
        for flags in (cudnn.conv, matmul, mkl.conv, mkl.matmul) if is_new else (cudnn, matmul):
            undo.callback(setattr, flags, name, getattr(flags, name))
            setattr(flags, name, value)
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        undo.enter_context(torch.device("cpu"))
        for kind in {"cpu", place.type}:
            undo.enter_context(torch.autocast(kind, enabled=False))
        if network is not None and place.type != "cpu":
            undo.callback(release_gpu_memory)
            undo.callback(network.cpu)
            network.to(place)
        yield place
