"""The model `swm`."""

from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as images

from wamprobe_core import Array, Batch, ModelCapabilities, Prediction, TaskSpec, UsageError
from wamprobe_core.plugin import check_limit

from ._loading import STATS_FORMAT, load_network, load_statistics
from ._networks import stepper

_IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
_WIDEST_RANGE = 100
"""In standard deviations of the training actions. A task with a wider range has other actions."""


class StableWorldModel:
    """LeWM, PLDM or DINO-WM, with stable-worldmodel's preprocessing and planning cost.

    Args:
        checkpoint: A `.pt` file with `config.json` beside it, their folder, or a hub's id.
        stats: The training data set, or a JSON file of its means and standard deviations.
        history: The frames that it sees; by default as many as it was trained with.
        size: The side that frames are resized to; by default the one that it was built for.
        device: By default CUDA if there is one.
        max_batch: The most rows per call.
    """

    capabilities: ModelCapabilities
    cost: Callable[[Array, Batch], Tensor] | None = None

    def __init__(
        self,
        checkpoint: str | Path,
        stats: str | Path | None = None,
        history: int | None = None,
        size: int | None = None,
        device: str | None = None,
        max_batch: int | None = None,
    ) -> None:
        if not stats:
            raise UsageError(
                "swm needs stats=..., as a checkpoint does not hold the statistics that its "
                "actions were normalised with. Name the training data set, or a JSON file like "
                f"{STATS_FORMAT}"
            )
        try:
            self._device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        except RuntimeError:
            raise UsageError(f"device must be like cpu, cuda or cuda:1, not {device!r}") from None
        network, checkpoint_sha256 = load_network(checkpoint)
        self._model = model = stepper(network)
        self._statistics = load_statistics(stats, model.columns)
        self._history = model.window if history is None else history
        self._size = model.size if size is None else size
        self._max_batch = max_batch
        check_limit("frame side", self._size)
        if not 1 <= self._history <= model.window:
            raise UsageError(f"this checkpoint takes a history of 1 to {model.window}")
        self.provenance: dict[str, Any] = {
            "class": type(network).__name__,
            "checkpoint_sha256": checkpoint_sha256,
            "statistics": self._statistics,
            "size": self._size,
            "device": self._device.type,
            **{name: metadata.version(name) for name in ("stable-worldmodel", "transformers")},
        }
        network.eval().requires_grad_(False).to(self._device)

    def setup(self, task: TaskSpec) -> None:
        mean, std = (np.array(self._statistics["action"][key]) for key in ("mean", "std"))
        stride, rest = divmod(self._model.block, task.action_size)
        if rest or len(mean) != task.action_size:
            raise UsageError(
                f"task {task.name!r} has actions of {task.action_size} numbers, but the statistics "
                f"have {len(mean)}, and the network takes blocks of {self._model.block}"
            )
        low, high = ([task.action_low, task.action_high] - mean) / std
        if not ((low <= 0) & (high >= 0) & (high - low < _WIDEST_RANGE)).all():
            raise UsageError(
                f"the statistics (mean {mean.round(3)}, std {std.round(3)}) are not of "
                f"the actions of task {task.name!r}, which run from {task.action_low} to "
                f"{task.action_high}; use the environment that it was trained on, as in swm-pusht"
            )
        if not task.cameras:
            raise UsageError(f"swm needs frames, and task {task.name!r} has no cameras")
        plans = "goal_frames" in task.provides
        self.cost = self._cost if plans else None
        self.capabilities = ModelCapabilities(
            "dino-wm" if (name := self.provenance["class"]) == "PreJEPA" else name.lower(),
            latents=True,
            stride=stride,
            history=self._history,
            wants_goal_frames=plans,
            max_batch=self._max_batch,
        )

    def encode(self, frames: Array) -> Tensor:
        """Latents [N,T,...] of uint8 `frames[N,T,H,W,3]`."""
        pixels = torch.tensor(frames, device=self._device).movedim(-1, -3)
        pixels = images.normalize(images.to_dtype(pixels, torch.float32, scale=True), **_IMAGENET)
        return self._model.encode(images.resize(pixels, [self._size]))

    def predict(self, batch: Batch) -> Prediction:
        actions = batch.actions
        if batch.past_actions is not None:
            actions = np.concatenate([batch.past_actions, actions], axis=1)
        blocks = self._standardised("action", actions).reshape(len(batch), -1, self._model.block)
        (frames,) = batch.frames.values()
        seen = self._encode_once_per_context(frames, batch)
        proprio = self._proprio(batch) if "proprio" in self._statistics else None
        return Prediction(latents=self._model.roll_out(seen, blocks, proprio))

    def _cost(self, latents: Array, batch: Batch) -> Tensor:
        (frames,) = batch.goal_frames.values()
        goals = self._encode_once_per_context(frames[:, None], batch)[:, 0]
        return self._model.distance(torch.tensor(latents[:, -1], device=self._device), goals)

    def _encode_once_per_context(self, frames: Array, batch: Batch) -> Tensor:
        """The branches of a context see the same frames, and the encoder is most of the cost."""
        _, first, shared = np.unique(batch.context_ids, return_index=True, return_inverse=True)
        return self.encode(frames[first])[torch.tensor(shared, device=self._device)]

    def _proprio(self, batch: Batch) -> Tensor:
        """[N,history,P]. A batch has no past proprioception, so it is read off the observations."""
        size, given = len(self._statistics["proprio"]["mean"]), batch.proprio.shape[1]
        if given != size:
            raise UsageError(f"this network takes {size} numbers of proprio, not {given}")
        proprio = batch.proprio[:, None]
        if batch.past_observations is not None:
            if not np.array_equal(batch.observation[:, :size], batch.proprio):
                raise UsageError(
                    "the task's observations do not begin with its proprio, so its past values "
                    "are unknown; give swm history=1"
                )
            proprio = np.concatenate([batch.past_observations[..., :size], proprio], axis=1)
        return self._standardised("proprio", proprio)

    def _standardised(self, column: str, values: Array) -> Tensor:
        """`values[...,D]` as the network learned them."""
        standard = (values - self._statistics[column]["mean"]) / self._statistics[column]["std"]
        return torch.tensor(standard, dtype=torch.float32, device=self._device)
