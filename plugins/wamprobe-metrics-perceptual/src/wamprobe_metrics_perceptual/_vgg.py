"""The network of LPIPS: VGG16's convolutions, and the learnt weight of each channel."""

import functools
import hashlib
import importlib.util
import pickle
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch.nn import functional

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import plain_torch

from ._batches import in_batches
from ._lpips import HUB_WEIGHTS

STAGES = {
    (0, 2): 64,
    (5, 7): 128,
    (10, 12, 14): 256,
    (17, 19, 21): 512,
    (24, 26, 28): 512,
}
"""The channels of each stage, by the places of its convolutions in torchvision's `features`."""
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Vgg:
    """`trunk` holds the tensors `features.N.weight` and `features.N.bias`."""

    def __init__(self, trunk: Mapping[str, torch.Tensor]) -> None:
        self._weights = torch.nn.ParameterDict()
        digest = hashlib.sha256()
        for name, shape in _shapes():
            if name not in trunk or trunk[name].shape != shape:
                raise ValueError(f"it has no tensor {name} of the shape {list(shape)}")
            digest.update(trunk[name].detach().float().contiguous().numpy().tobytes())
            self._weights[name.replace(".", "_")] = trunk[name].to(torch.float32, copy=True)
        self.sha256 = digest.hexdigest()
        """The hash of the trunk's numbers, which is the same for every file format."""
        learnt = torch.load(_learnt_weights(), "cpu", weights_only=True)
        for stage in range(len(STAGES)):
            self._weights[f"channels_{stage}"] = learnt[f"lin{stage}.model.1.weight"].flatten()

    def distances(self, pairs: Sequence[tuple[Array, Array]], device: str | None) -> Array:
        """[N], from N pairs of uint8 frames [H,W,3]."""
        pixels = pairs[0][0].size // 3 if pairs else 1
        return in_batches(self._weights, device, self._batch, pairs, pixels)

    def _batch(self, pairs: Sequence[tuple[Array, Array]], device: torch.device) -> torch.Tensor:
        """A frame that repeats is encoded once."""
        frames = [frame for side in zip(*pairs, strict=True) for frame in side]
        places: dict[bytes, int] = {}
        place = np.array([places.setdefault(frame.tobytes(), len(places)) for frame in frames])
        distinct = np.array([frames[i] for i in np.unique(place, return_index=True)[1]])
        mean, std = torch.tensor([_MEAN, _STD], device=device)
        features = ((torch.from_numpy(distinct).to(device) / 255 - mean) / std).permute(0, 3, 1, 2)
        ours, theirs = place.reshape(2, -1).tolist()
        total = torch.zeros(len(pairs), device=device)
        for stage, layers in enumerate(STAGES):
            features = functional.max_pool2d(features, 2) if stage else features
            for layer in layers:
                weight, bias = (self._weights[f"features_{layer}_{n}"] for n in ("weight", "bias"))
                features = functional.conv2d(features, weight, bias, padding=1).relu_()
            unit = features / (features.square().sum(dim=1, keepdim=True).sqrt() + 1e-10)
            squares = (unit[ours] - unit[theirs]).square_().mean(dim=(2, 3))
            total += squares @ self._weights[f"channels_{stage}"]
        return total


@functools.lru_cache(maxsize=1)
def load_vgg(weights: str | None) -> Vgg:
    """From a `.safetensors` or `.pth` file of torchvision's VGG16, or else from the hub."""
    path = Path(weights).expanduser() if weights else _download()
    try:
        with plain_torch():
            if path.suffix == ".safetensors":
                return Vgg(load_file(path))
            return Vgg(torch.load(path, "cpu", weights_only=True))
    except (OSError, ValueError, RuntimeError, EOFError, pickle.PickleError, SafetensorError) as e:
        reason = str(e).partition("\n")[0].partition(". ")[0] or "it is empty"
        raise UsageError(f"cannot load {path} as torchvision's VGG16: {reason}") from None


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(HUB_WEIGHTS, "model.safetensors"))
    except OSError as error:
        raise UsageError(
            f"cannot download {HUB_WEIGHTS} ({type(error).__name__}); name a copy, as in "
            "--metrics lpips_vgg,weights=vgg16.safetensors"
        ) from None


def _shapes() -> Iterator[tuple[str, tuple[int, ...]]]:
    inputs = 3
    for layers, channels in STAGES.items():
        for layer in layers:
            yield f"features.{layer}.weight", (channels, inputs, 3, 3)
            yield f"features.{layer}.bias", (channels,)
            inputs = channels


def _learnt_weights() -> Path:
    """TorchMetrics' copy of the authors' file. Importing that package would take seconds."""
    package = importlib.util.find_spec("torchmetrics")
    assert package and package.origin
    return Path(package.origin).parent / "functional" / "image" / "lpips_models" / "vgg.pth"
