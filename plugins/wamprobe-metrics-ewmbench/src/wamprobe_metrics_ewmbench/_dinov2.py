"""Patch embeddings from a DINOv2 checkpoint, loaded with Transformers."""

import functools
import hashlib
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from wamprobe.plugin import scrub
from wamprobe_core import UsageError
from wamprobe_core.plugin import plain_torch

from ._scene import Frame

DEFAULT_CHECKPOINT = "facebook/dinov2-small"
DEFAULT_SIZE = 518
_MIN_SIZE, _MAX_SIZE = 14, 2072
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_ARCHITECTURES = ("dinov2", "dinov2_with_registers")


@attrs.frozen
class Dinov2:
    """`checkpoint` is a Hugging Face name or a local folder; it is loaded on first use.

    Frames are resized so that the longer side is `size`. They keep their shape and get no padding,
    whose constant patches would raise every score. Without a `device`, CUDA is used if it is there.
    """

    checkpoint: str = DEFAULT_CHECKPOINT
    size: int = DEFAULT_SIZE
    device: str | None = None

    def __attrs_post_init__(self) -> None:
        if not _MIN_SIZE <= self.size <= _MAX_SIZE:
            raise UsageError(f"size must be between {_MIN_SIZE} and {_MAX_SIZE}, not {self.size}")

    def on_device(self) -> AbstractContextManager[Any]:
        """Keep the network on its device, and shield it from a model's global settings."""
        return plain_torch(_load(self.checkpoint)[0], self.device)

    @property
    def description(self) -> dict[str, Any]:
        """The `notes` and the `basis` of its `Values`."""
        basis = {"weights_sha256": _load(self.checkpoint)[1], "size": self.size}
        return {"notes": {"checkpoint": scrub(self.checkpoint)}, "basis": basis}

    def __call__(self, frame: Frame) -> NDArray[np.float32]:
        """Embeddings [P,E] of the patches of `frame[H,W,3]`, without class or register tokens."""
        import torch

        model = _load(self.checkpoint)[0]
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


@functools.lru_cache(maxsize=1)
def _load(checkpoint: str) -> tuple[Any, str]:
    """The model, and the hash of its weights."""
    try:
        import torch
        from safetensors import SafetensorError
        from transformers import AutoConfig, AutoModel
    except ModuleNotFoundError as error:
        raise UsageError(
            f"scene_consistency needs {error.name}; run: pip install torch transformers"
        ) from error

    source = Path(checkpoint).expanduser() if checkpoint.startswith("~") else checkpoint
    try:
        if checkpoint.startswith((".", "/", "~")) and not Path(source).is_dir():
            raise ValueError("there is no such folder")
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.model_type not in _ARCHITECTURES:
            raise ValueError(f"it holds a {config.model_type} model")
        with plain_torch():
            model, report = AutoModel.from_pretrained(
                source, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
        # Transformers fills missing weights at random, which would still give a score.
        if missing := sorted(report["missing_keys"]):
            raise ValueError(f"it lacks {len(missing)} weights, such as {missing[0]}")
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise UsageError(
            f"cannot load {checkpoint!r} as a DINOv2 checkpoint in Transformers' format: "
            + str(error).partition("\n")[0]
        ) from error
    digest = hashlib.sha256()
    for _, weights in sorted(model.state_dict().items()):
        digest.update(weights.numpy().tobytes())
    return model.eval(), digest.hexdigest()
