"""The user's I3D, as the TorchScript file that StyleGAN-V published."""

import functools
import warnings
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import sha256_of

from ._fvd import LOGITS, SHORTEST_CLIP

_SIDE = 224


class I3d:
    """The network. It is tried on one blank clip, so that any other network is refused at once."""

    def __init__(self, path: Path) -> None:
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self.sha256 = sha256_of(path)
        with warnings.catch_warnings(action="ignore"):  # Torch deprecates the file's format.
            self._network = torch.jit.load(path, self._device).eval()
        shape = self._clip(np.zeros((SHORTEST_CLIP, _SIDE, _SIDE, 3), np.uint8)).shape
        if shape != (LOGITS,):
            raise ValueError(f"it gives {list(shape)} numbers a clip, and I3D gives {LOGITS}")

    def logits(self, clips: Array) -> Array:
        """[C,K,400] from uint8 `clips[C,K,T,H,W,3]`."""
        return np.array([[self._clip(clip) for clip in context] for context in clips])

    @torch.inference_mode()
    def _clip(self, clip: Array) -> Array:
        frames = torch.tensor(np.ascontiguousarray(clip), device=self._device).permute(0, 3, 1, 2)
        resized = functional.interpolate(frames.float(), (_SIDE, _SIDE), mode="bilinear")
        video = (resized / 127.5 - 1).permute(1, 0, 2, 3)[None].contiguous()
        logits = self._network(video, rescale=False, resize=False, return_features=True)
        return np.asarray(logits[0].cpu().numpy())


@functools.lru_cache(maxsize=1)
def load_i3d(path: str) -> I3d:
    try:
        return I3d(Path(path).expanduser())
    except (OSError, ValueError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise UsageError(
            f"cannot run {path} as I3D in TorchScript, such as StyleGAN-V's "
            f"i3d_torchscript.pt: {reason}"
        ) from None
