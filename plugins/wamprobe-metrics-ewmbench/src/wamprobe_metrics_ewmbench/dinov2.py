"""Patch embeddings from a DINOv2 checkpoint, loaded with Transformers."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wamprobe import UsageError
from wamprobe_metrics_ewmbench.scene import Frame

DEFAULT_CHECKPOINT = "facebook/dinov2-small"
DEFAULT_SIZE = 518
_MAX_SIZE = 2072
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_ARCHITECTURES = ("dinov2", "dinov2_with_registers")


class Dinov2:
    """`checkpoint` is a Hugging Face name or a local folder; it is loaded on first use.

    Frames are resized so that the longer side is `size`. They keep their shape and get no padding,
    whose constant patches would raise every score.
    """

    def __init__(self, checkpoint: str = DEFAULT_CHECKPOINT, size: int = DEFAULT_SIZE) -> None:
        if not isinstance(size, int) or not 14 <= size <= _MAX_SIZE:
            raise UsageError(f"size must be a whole number from 14 to {_MAX_SIZE}, not {size!r}")
        self.checkpoint = str(checkpoint)
        self.size = size

    def __call__(self, frame: Frame) -> NDArray[np.float32]:
        """Embeddings [P,E] of the patches of `frame[H,W,3]`, without class or register tokens."""
        model = self._model
        import torch

        patch = model.config.patch_size
        scale = self.size / max(frame.shape[:2]) / patch
        rows, columns = (max(1, round(side * scale)) for side in frame.shape[:2])
        pixels = (frame / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
        image = torch.tensor(pixels, dtype=torch.float32, device=model.device).permute(2, 0, 1)
        with torch.inference_mode():
            image = torch.nn.functional.interpolate(
                image[None], (rows * patch, columns * patch), mode="bilinear", antialias=True
            )
            tokens = model(pixel_values=image).last_hidden_state[0]
        return np.asarray(tokens[-rows * columns :].cpu().numpy())

    @functools.cached_property
    def _model(self) -> Any:
        import torch
        from transformers import AutoConfig, AutoModel

        try:
            config = AutoConfig.from_pretrained(self.checkpoint, trust_remote_code=False)
            if config.model_type not in _ARCHITECTURES:
                raise ValueError(f"it holds a {config.model_type} model")
            model, report = AutoModel.from_pretrained(
                self.checkpoint, dtype=torch.float32, output_loading_info=True
            )
            # Transformers fills missing weights at random, which would still give a score.
            if missing := sorted(report["missing_keys"]):
                raise ValueError(f"it lacks {len(missing)} weights, such as {missing[0]}")
        except (OSError, ValueError, RuntimeError) as error:
            raise UsageError(
                f"cannot load {self.checkpoint!r} as a DINOv2 checkpoint in Transformers' format: "
                + str(error).partition("\n")[0]
            ) from error
        return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
