"""What is known of the GPU. Torch and JAX are used only if a model has already imported them."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

from wamprobe_core._base.devices import mps_in_use
from wamprobe_core.plugin import Cost

T = TypeVar("T")


def cuda_available() -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_available())


def gpu_name() -> str | None:
    """The name of the GPU on which this process holds memory, or of each kind if there are more."""
    names = {str(sys.modules["torch"].cuda.get_device_name(index)) for index in _cuda_in_use()}
    return ", ".join(sorted(names)) or ("Apple MPS" if mps_in_use() else None)


def deal_gpus(workers: int) -> list[dict[str, str]]:
    """For each worker, the environment variables that give it its share of the visible GPUs."""
    gpus = _visible_gpus()
    if len(gpus) < 2:
        return [{}] * workers
    shares = (gpus[n % len(gpus) :: workers] for n in range(workers))
    return [{"CUDA_VISIBLE_DEVICES": ",".join(share)} for share in shares]


def timed(call: Callable[[], T], outputs: Callable[[T], Any]) -> tuple[T, Cost]:
    """Make the call between device synchronisations. `outputs` lists the arrays to wait for."""
    _synchronise()
    devices = _cuda_in_use()
    for device in devices:
        sys.modules["torch"].cuda.reset_peak_memory_stats(device)
    start = time.perf_counter()
    result = call()
    if jax := sys.modules.get("jax"):  # It returns arrays before it has computed them.
        jax.block_until_ready(outputs(result))
    _synchronise()
    seconds = time.perf_counter() - start
    if not devices:
        return result, Cost(seconds)
    cuda = sys.modules["torch"].cuda
    allocated = sum(map(cuda.max_memory_allocated, devices)) / 2**30
    return result, Cost(seconds, allocated, sum(map(cuda.max_memory_reserved, devices)) / 2**30)


def _synchronise() -> None:
    for device in _cuda_in_use():
        sys.modules["torch"].cuda.synchronize(device)
    if mps_in_use():
        sys.modules["torch"].mps.synchronize()


def _cuda_in_use() -> list[int]:
    torch = sys.modules.get("torch")
    if not (torch and torch.cuda.is_initialized()):
        return []
    return [i for i in range(torch.cuda.device_count()) if torch.cuda.memory_reserved(i)]


def _visible_gpus() -> list[str]:
    """The number or id of each GPU. The driver's tool is asked, so that CUDA stays idle."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        # CUDA stops reading the list at an entry such as -1.
        return re.findall(r"[\w/-]+", re.split(r"(?:^|,)\s*-", listed)[0])
    command = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return done.stdout.split()
