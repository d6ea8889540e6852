"""Where a model runs and what it costs. Torch is used only if it has been imported already."""

import gc
import re
import sys

import attrs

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
