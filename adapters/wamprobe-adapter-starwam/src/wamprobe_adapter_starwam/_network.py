"""StarWAM's network, loaded strictly, without running pickles and without a second copy."""

import copy
import io
import os
import pickle
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

import starwam
import torch
from starwam.backbone import wan22
from starwam.modules.scheduler import FlowMatchScheduler

from wamprobe_core import Array, UsageError

from ._options import Options

_WRAPPERS = re.compile(r"^(?:(?:module|model|_orig_mod)\.)+")


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Lets StarWAM's loaders read tensors from `path` and nothing else, and print nothing."""
    if torch.__version__ < "2.6":
        raise UsageError("torch before 2.6 cannot load weights safely; upgrade it")
    forced = {"TORCH_FORCE_WEIGHTS_ONLY_LOAD": "1", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "0"}
    try:
        with mock.patch.dict(os.environ, forced), redirect_stdout(io.StringIO()):
            yield
    except pickle.UnpicklingError:
        raise UsageError(
            f"{path} holds more than tensors, or is damaged. It is not loaded, as it could run code"
        ) from None


class StarWAMNetwork:
    """The video and action experts with the VAE, on the device."""

    def __init__(self, options: Options, config: Any) -> None:
        self._config, self._device, paths = config, options.device, options.paths
        precision = "no" if options.device == "cpu" else str(config.training.mixed_precision)
        halves = {"bf16": torch.bfloat16, "fp16": torch.float16}
        self.dtype = halves.get(precision.lower(), torch.float32)
        model = _build_without_weights(config, paths["backbone_config"], self.dtype)
        try:
            model.load_state_dict(_read_weights(paths["checkpoint"]), strict=True, assign=True)
        except RuntimeError as error:
            raise UsageError(f"the checkpoint does not fit the recipe: {error!s:.400}") from None
        self._model = model.to(self._device, self.dtype).eval().requires_grad_(False)
        with reading(paths["vae"]):
            channels = model.backbone.info.in_channels
            model.backbone.vae = wan22.Wan22VAE(
                str(paths["vae"]), self._device, in_channels=channels
            )

    def sample(self, image: Array, text: Any, proprio: Array, steps: int, seed: int) -> Any:
        """Normalised actions [T,7], from `image[3,H,W]`, `proprio[8]` and a masked embedding."""
        (embedding, mask), data = text, self._config.data
        output = self._model.infer_action(
            input_image=self._row(image),
            context=self._row(embedding),
            context_mask=mask[None].to(self._device),
            proprio=self._row(proprio),
            action_horizon=self._config.framework.chunk_size,
            num_video_frames=len(range(0, data.num_frames, data.action_freq_ratio)),
            num_inference_steps=steps,
            seed=seed,
        )
        return output[0].float().cpu().numpy()

    def _row(self, values: Array | torch.Tensor) -> torch.Tensor:
        return torch.as_tensor(values)[None].to(self._device, self.dtype)


def _build_without_weights(config: Any, backbone_config: Path, dtype: torch.dtype) -> Any:
    """The network with no memory behind its weights, as the checkpoint supplies them all."""
    config = copy.deepcopy(config)
    config.framework.action_expert_init_from = None
    config.backbone.load_text_encoder = False
    # The scheduler computes two numbers as it is built, which the device "meta" cannot do.
    name = "_precompute_training_weight_stats"
    compute = getattr(FlowMatchScheduler, name)

    def on_cpu(scheduler: Any) -> Any:
        with torch.device("cpu"):
            return compute(scheduler)

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(FlowMatchScheduler, name, on_cpu),
        redirect_stdout(io.StringIO()),
        torch.device("meta"),
    ):
        # Shown the real folder, StarWAM would read 20 GB of weights that are about to be replaced.
        if backbone_config.is_file():
            shutil.copy(backbone_config, folder)
        config.backbone.pretrained_model_id = folder
        return starwam.build_framework(config, device="meta", dtype=dtype)


def _read_weights(path: Path) -> dict[str, Any]:
    """The release is a flat mapping. Training nests it, and its wrappers prefix the names."""
    try:
        with reading(path):
            saved = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (RuntimeError, OSError) as error:
        raise UsageError(f"{path} is no complete torch checkpoint: {error}") from None
    if not isinstance(saved, dict):
        raise UsageError(f"{path} holds a {type(saved).__name__}, not named weights")
    nested = (saved.get(key) for key in ("model_state_dict", "module", "state_dict"))
    weights = next((entry for entry in nested if isinstance(entry, dict)), saved)
    return {_WRAPPERS.sub("", str(name)): value for name, value in weights.items()}
