"""A video model that plans from goal frames, and state models that are spoilt on purpose."""

from collections.abc import Callable

import attrs
import numpy as np
import torch

from examples.learned_dynamics.networks import FRAME_SIZE, VideoModel
from examples.learned_dynamics.training import pixels
from wamprobe import Array, Batch, ModelCapabilities, Prediction, TaskSpec
from wamprobe.plugin import normal
from wamprobe_adapter_torch import TorchAdapter


class VideoPlanner:
    """Scores a candidate by how near its last frame is to the goal frame, in its own encoding."""

    def __init__(self, network: VideoModel, model_id: str, inverted: bool = False) -> None:
        self.network, self.inverted = network, inverted
        self.capabilities = ModelCapabilities(
            model_id,
            frames=True,
            scores=True,
            wants_goal_frames=True,
            frame_size=FRAME_SIZE,
            pixel_range=(0, 1),
        )

    @torch.inference_mode()
    def predict(self, batch: Batch) -> Prediction:
        (history,), (goal,) = batch.frames.values(), batch.goal_frames.values()
        clip = self.network(pixels(torch.tensor(history)), torch.tensor(batch.actions).float())
        miss = self.network.encode(clip[:, -1]) - self.network.encode(pixels(torch.tensor(goal)))
        shown = 1 - clip if self.inverted else clip
        return Prediction(frames=shown.movedim(2, -1), scores=-miss.norm(dim=1))


def _noisy(moves: Array, batch: Batch, task: TaskSpec) -> Array:
    # Seeded by the actions too, or all branches of a context would err alike.
    seeds = batch.seeds ^ batch.actions.sum(axis=(1, 2)).view(np.int64)
    return moves + 0.2 * task.typical_motion * normal(seeds, "noise", moves.shape[1:])


def _object_frozen(moves: Array, batch: Batch, task: TaskSpec) -> Array:
    return moves * np.isin(np.arange(task.state_size), task.group("effector").indices)


CORRUPTIONS: dict[str, Callable[[Array, Batch, TaskSpec], Array]] = {
    "reversed": lambda moves, batch, task: -moves,
    "halved": lambda moves, batch, task: moves / 2,
    "shifted": lambda moves, batch, task: moves + 0.2 * task.typical_motion,
    "noisy": _noisy,
    "object-frozen": _object_frozen,
}
"""Each changes `moves[N,T,D]`, the predicted states less the initial one."""


class Corrupted:
    def __init__(self, model: TorchAdapter, corruption: str) -> None:
        self.model, self.corruption = model, corruption
        self.capabilities = attrs.evolve(model.capabilities, model_id=corruption)

    def setup(self, task: TaskSpec) -> None:
        self.task = task

    def predict(self, batch: Batch) -> Prediction:
        start = batch.state[:, None]
        moves = self.model.predict(batch).states.numpy() - start
        return Prediction(states=start + CORRUPTIONS[self.corruption](moves, batch, self.task))
