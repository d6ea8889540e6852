"""What is known of the GPU. Torch and JAX are used only if a model has already imported them."""

import gc
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

import attrs

T = TypeVar("T")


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


def cuda_available() -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_available())


def gpu_name() -> str | None:
    """The name of the GPU in use, if one is."""
    cuda = _cuda_in_use()
    return str(cuda.get_device_name()) if cuda else None


def release_gpu_memory() -> None:
    """Hand back what the allocator holds for tensors that no longer exist."""
    if torch := sys.modules.get("torch"):
        gc.collect()
        torch.cuda.empty_cache()


def is_out_of_gpu_memory(error: BaseException) -> bool:
    return type(error).__name__ == "OutOfMemoryError" or "CUDA out of memory" in str(error)


def timed(call: Callable[[], T], outputs: Callable[[T], Any]) -> tuple[T, Cost]:
    """Make the call between device synchronisations. `outputs` lists the arrays to wait for."""
    cuda = _cuda_in_use()
    devices = [i for i in range(cuda.device_count()) if cuda.memory_reserved(i)] if cuda else []
    for device in devices:
        cuda.synchronize(device)
        cuda.reset_peak_memory_stats(device)
    start = time.perf_counter()
    result = call()
    if jax := sys.modules.get("jax"):  # It returns arrays before it has computed them.
        jax.block_until_ready(outputs(result))
    allocated = reserved = None
    if devices:
        for device in devices:
            cuda.synchronize(device)
        allocated = sum(map(cuda.max_memory_allocated, devices)) / 2**30
        reserved = sum(map(cuda.max_memory_reserved, devices)) / 2**30
    return result, Cost(time.perf_counter() - start, allocated, reserved)


def _cuda_in_use() -> Any:
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None
