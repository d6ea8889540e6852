"""Scores each frame, on the CPU or with torch."""

import math
import re
from typing import Any

import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import is_same_view

from . import _cpu
from ._definition import PEAK, WINDOW, similarity

PSNR_CEILING = 100.0


def psnr_and_global_ssim(x: Array, y: Array, device: str = "cpu") -> tuple[Array, Array]:
    """Return the PSNR in dB and the global SSIM, each [...], of two uint8 arrays [...,H,W,3]."""
    stacks = _stacks(x, y, smallest=1)
    is_exact = is_same_view(x, y) or not x.size  # Sums of zero give the perfect scores.
    sums = np.zeros((len(stacks[0]), 4, 3)) if is_exact else _path(device).sums(*stacks)
    means = sums / (x.shape[-3] * x.shape[-2])
    error = np.maximum(means[:, 3].mean(axis=1), PEAK**2 / 10 ** (PSNR_CEILING / 10))
    psnr = 10 * np.log10(PEAK**2 / error)
    global_ssim = similarity(*means.swapaxes(0, 1)).mean(axis=1)
    return psnr.reshape(x.shape[:-3]), global_ssim.reshape(x.shape[:-3])


def ssim(x: Array, y: Array, device: str = "cpu") -> Array:
    """Return the standard SSIM [...] of two uint8 arrays [...,H,W,3]."""
    stacks = _stacks(x, y, smallest=WINDOW)
    if is_same_view(x, y) or not x.size:  # As the oracle's frames are.
        return np.ones(x.shape[:-3])
    return np.reshape(_path(device).ssim(*stacks), x.shape[:-3])


def check_device(device: str) -> None:
    """Refuse a device that cannot be used here."""
    if not re.fullmatch(r"cpu|cuda(:[0-9]+)?", device):
        raise UsageError(f"the pixel metrics take device=cpu, cuda or cuda:N, not {device!r}")
    if device == "cpu":
        return
    try:
        import torch
    except ImportError:
        raise UsageError(f"device={device} needs torch, which is not installed") from None
    if int(device.partition(":")[2] or 0) >= (count := torch.cuda.device_count()):
        raise UsageError(f"device={device} is not there: torch sees {count} CUDA devices")


def _path(device: str) -> Any:
    """What has the functions `ssim` and `sums` for this device."""
    check_device(device)
    if device == "cpu":
        return _cpu
    from ._torch import TorchPath

    return TorchPath(device)


def _stacks(x: Any, y: Any, smallest: int) -> tuple[Array, Array]:
    """Return both as [N,H,W,3]. The kernels check no bounds, so nothing else may reach them."""
    for frames in (x, y):
        if not isinstance(frames, np.ndarray) or frames.dtype != np.uint8:
            found = frames.dtype if isinstance(frames, np.ndarray) else type(frames).__name__
            raise UsageError(f"frames must be NumPy arrays of uint8, not {found}")
    if x.shape != y.shape or x.ndim < 3 or x.shape[-1] != 3:
        raise UsageError(
            f"frames must share one shape [...,H,W,3], not {list(x.shape)} and {list(y.shape)}"
        )
    height, width = x.shape[-3:-1]
    if min(height, width) < smallest:
        raise UsageError(f"frames of {height}×{width} are smaller than {smallest}×{smallest}")
    shape = (math.prod(x.shape[:-3]), height, width, 3)
    return x.reshape(shape), y.reshape(shape)
