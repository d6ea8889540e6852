"""Timing and memory of one call to a model."""

import sys
import time

from .._api.adapter import OUTPUTS, Batch, Cost, Prediction, WAMAdapter


def cuda_available() -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_available())


def measure(adapter: WAMAdapter, batch: Batch) -> tuple[Prediction, Cost]:
    """Call the model between CUDA synchronisations. A cost that it reports itself wins."""
    torch = sys.modules.get("torch")  # Never imported for a model that does not use it.
    cuda = torch.cuda if torch and torch.cuda.is_initialized() else None
    devices = []
    if cuda:
        devices = [index for index in range(cuda.device_count()) if cuda.memory_reserved(index)]
        for device in devices:
            cuda.synchronize(device)
            cuda.reset_peak_memory_stats(device)
    start = time.perf_counter()
    prediction = adapter.predict(batch)
    if jax := sys.modules.get("jax"):  # It returns arrays before it has computed them.
        jax.block_until_ready([getattr(prediction, name, None) for name in OUTPUTS])
    allocated = reserved = None
    if cuda and devices:
        for device in devices:
            cuda.synchronize(device)
        allocated = sum(map(cuda.max_memory_allocated, devices)) / 2**30
        reserved = sum(map(cuda.max_memory_reserved, devices)) / 2**30
    cost = Cost(time.perf_counter() - start, allocated, reserved)
    return prediction, getattr(prediction, "cost", None) or cost
