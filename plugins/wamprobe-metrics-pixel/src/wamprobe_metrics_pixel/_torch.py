"""The torch path is for CUDA. Frames travel as uint8 and are widened on the device.

It computes in float64, which neither TF32 nor autocast can coarsen, whatever the model under test
has switched on.
"""

from collections.abc import Callable

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d

from wamprobe_core import Array

from ._definition import PEAK, TAPS, similarity

# A batch takes about 160 times its bytes on the device, which the model under test shares.
_BATCH_BYTES = 4 << 20


@attrs.frozen
class TorchPath:
    device: str

    def ssim(self, x: Array, y: Array) -> Array:
        """Return the SSIM [N] of frames [N,H,W,3]."""
        return self._in_batches(_ssim, x, y)

    def sums(self, x: Array, y: Array) -> Array:
        """Return the sums [N,4,3] of s, d, s² and d² by channel, of frames [N,H,W,3]."""
        return self._in_batches(lambda maps: maps.sum(dim=(3, 4)), x, y)

    def _in_batches(self, reduce: Callable[[Tensor], Tensor], x: Array, y: Array) -> Array:
        step = max(1, _BATCH_BYTES // x[0].size)
        parts = []
        for start in range(0, len(x), step):
            a, b = (self._planes(frames[start : start + step]) for frames in (x, y))
            s, d = a + b - PEAK, a - b
            parts.append(reduce(torch.stack([s, d, s * s, d * d], dim=1)))
        return torch.cat(parts).cpu().numpy()

    def _planes(self, frames: Array) -> Tensor:
        """Send frames to the device, as float64 [N,3,H,W]."""
        sent = torch.tensor(np.ascontiguousarray(frames), device=self.device)
        return sent.permute(0, 3, 1, 2).contiguous().double()


def _ssim(maps: Tensor) -> Tensor:
    """Return the SSIM [N] from maps [N,4,3,H,W], by a separable depthwise convolution."""
    planes = maps.flatten(1, 2)
    groups = planes.shape[1]
    taps = maps.new_tensor([tap / sum(TAPS) for tap in TAPS]).repeat(groups, 1)
    planes = conv2d(planes, taps[:, None, None, :], groups=groups)
    planes = conv2d(planes, taps[:, None, :, None], groups=groups)
    values: Tensor = similarity(*planes.split(3, dim=1))
    return values.mean(dim=(1, 2, 3))
