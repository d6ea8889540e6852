"""The user's I3D, as the TorchScript file that StyleGAN-V published."""

import functools
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import plain_torch, sha256_of

from ._batches import in_batches
from ._fvd import LOGITS, SHORTEST_CLIP

_SIDE = 224


class I3d:
    """The network. It is tried on one blank clip, so that any other network is refused at once."""

    def __init__(self, path: Path, device: str | None) -> None:
        self._device = device
        self.sha256 = sha256_of(path)
        with plain_torch(), warnings.catch_warnings(action="ignore"):  # The format is deprecated.
            self._network = torch.jit.load(path, "cpu").eval()
        shape = self.logits(np.zeros((1, 1, SHORTEST_CLIP, _SIDE, _SIDE, 3), np.uint8)).shape[2:]
        if shape != (LOGITS,):
            raise ValueError(f"it gives {list(shape)} numbers a clip, and I3D gives {LOGITS}")

    def logits(self, clips: Array) -> Array:
        """[C,K,400] from uint8 `clips[C,K,T,H,W,3]`."""
        each, pixels = [clip for context in clips for clip in context], clips.shape[2] * _SIDE**2
        logits = in_batches(self._network, self._device, self._batch, each, pixels)
        return logits.reshape(*clips.shape[:2], *logits.shape[1:])

    def _batch(self, clips: Sequence[Array], device: torch.device) -> torch.Tensor:
        frames = torch.from_numpy(np.concatenate(clips)).to(device).permute(0, 3, 1, 2)
        resized = functional.interpolate(frames.float(), (_SIDE, _SIDE), mode="bilinear")
        video = (resized / 127.5 - 1).reshape(len(clips), -1, 3, _SIDE, _SIDE).transpose(1, 2)
        options = {"rescale": False, "resize": False, "return_features": True}
        return torch.as_tensor(self._network(video.contiguous(), **options))


@functools.lru_cache(maxsize=1)
def load_i3d(path: str, device: str | None) -> I3d:
    try:
        return I3d(Path(path).expanduser(), device)
    except (OSError, ValueError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise UsageError(
            f"cannot run {path} as I3D in TorchScript, such as StyleGAN-V's "
            f"i3d_torchscript.pt: {reason}"
        ) from None
