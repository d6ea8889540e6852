"""Runs a network over many inputs, in batches that suit the device."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from wamprobe_core import Array
from wamprobe_core.plugin import is_out_of_gpu_memory, plain_torch

_CPU_PIXELS, _GPU_PIXELS = 2**17, 2**22
"""The pixels in a batch. A CPU is fastest while they fit its caches."""


def in_batches(
    network: torch.nn.Module,
    device: str | None,
    compute: Callable[[Sequence[Any], torch.device], torch.Tensor],
    items: Sequence[Any],
    pixels: int,
) -> Array:
    """`compute` of N items, [N,...], each of `pixels` pixels. Batches halve if memory runs out."""
    results: list[Array] = []
    with plain_torch(network, device) as place, torch.inference_mode():
        size = max(1, (_CPU_PIXELS if place.type == "cpu" else _GPU_PIXELS) // pixels)
        while (done := len(results)) < len(items):
            try:
                results.extend(compute(items[done : done + size], place).cpu().numpy())
            except RuntimeError as error:
                if size == 1 or not is_out_of_gpu_memory(error):
                    raise
                size //= 2
    return np.array(results)
