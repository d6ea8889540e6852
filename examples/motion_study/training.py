"""Trains a network on a task's own clips. Axes: N clips, T steps, A actions."""

from pathlib import Path

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import wamprobe
from examples.learned_dynamics.data import training_contexts
from examples.learned_dynamics.training import fit, pixels
from wamprobe import Array, Chunk, View

from .networks import KINDS, Regression

_CONTEXTS, _CROP, _UNROLLED = 200, 24, 2


@attrs.frozen
class World:
    """A task, and how a network reads its actions."""

    name: str
    task: str
    size: tuple[int, int]
    step: float
    """The size of a typical move in one step."""
    moving: int = 2
    """The number of leading action columns that move the robot."""
    absolute: bool = False
    """Whether those columns are targets."""
    gripper: bool = False
    """Whether the last column works a gripper."""
    rate: float = 0.004

    def moves(self, actions: Array, proprio: Array) -> Array:
        """[N,T,moving]: each step's commanded move, in typical moves."""
        moves = actions[..., : self.moving]
        if self.absolute:
            moves = np.diff(moves, axis=1, prepend=proprio[:, None, : self.moving])
        return moves / self.step

    def features(self, moves: Array, actions: Array) -> Tensor:
        """[N,T,F]: the move, the one before it where the robot trails, the gripper and the time."""
        parts = [moves, np.ones_like(moves[..., :1]).cumsum(axis=1) / 4 - 1]
        if self.absolute:
            parts.append(np.pad(moves, [(0, 0), (1, 0), (0, 0)])[:, :-1])
        if self.gripper:
            parts.append(actions[..., -1:])
        return torch.tensor(np.concatenate(parts, axis=-1)).float()


WORLDS = {
    "blockpush": World("blockpush", "blockpush", (48, 48), step=0.1),
    "pusht": World("pusht", "pusht", (64, 64), step=20, absolute=True),
    "gripper-catch": World("gripper-catch", "gripper-catch", (48, 48), step=0.1, gripper=True),
}


def logged(path: str) -> World:
    """A recording whose first three actions are a target in metres, as in DROID."""
    return World("log", f"log,path={path}", (48, 80), 0.02, moving=3, absolute=True, rate=0.0015)


def trained(world: World, kind: str, steps: int, folder: Path) -> Regression:
    """The network, whose weights are kept in `folder`."""
    path = folder / f"{world.name}-{kind}-{steps}.pt"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        frames, features = _clips(world, folder)
        torch.manual_seed(0)
        network = KINDS[kind](features.shape[-1])
        _train(network, frames, features, steps, world.rate)
        torch.save((features.shape[-1], network.state_dict()), path)
    size, weights = torch.load(path)
    network = KINDS[kind](size)
    network.load_state_dict(weights)
    return network


def _clips(world: World, folder: Path) -> tuple[Tensor, Tensor]:
    """Frames [N,1+T,H,W,3] and the features of their actions. A log gives all its windows."""
    path = folder / f"{world.name}-clips.pt"
    if not path.exists():
        task = wamprobe.load_task(world.task)
        view = View(next(iter(task.spec.cameras)), world.size)
        indices = np.arange(task.spec.context_count or _CONTEXTS)
        contexts = training_contexts(task, len(indices))
        chunk = Chunk(task, 0, indices, contexts, task.candidates(contexts), [view])
        actions = np.concatenate(chunk.candidates.actions)
        rows = indices.repeat(task.spec.branches)
        frames = np.hstack(
            [chunk.history_frames(view)[rows], np.concatenate(chunk.truth.frames[view])]
        )
        features = world.features(world.moves(actions, contexts.proprio[rows]), actions)
        torch.save((torch.tensor(frames), features), path)
        task.close()
    frames, features = torch.load(path)
    return frames, features


def _train(network: Regression, frames: Tensor, features: Tensor, steps: int, rate: float) -> None:
    """On pairs of steps, in crops that mostly lie where something changes."""
    size = torch.tensor(frames.shape[2:4])

    def loss(rows: Tensor) -> Tensor:
        first = int(torch.randint(features.shape[1] - _UNROLLED + 1, ()))
        clips = frames[rows, first : first + _UNROLLED + 1]
        changes = (clips[:, -1].float() - clips[:, 0]).abs().sum(dim=-1) + 0.1
        centres = torch.multinomial(changes.flatten(1), 1)
        centres = torch.cat([centres // size[1], centres % size[1]], dim=1)
        corners = (centres - _CROP // 2).clamp(0 * size, size - _CROP).tolist()
        crops = [
            c[:, y : y + _CROP, x : x + _CROP] for c, (y, x) in zip(clips, corners, strict=True)
        ]
        frame, *targets = pixels(torch.stack(crops)).unbind(dim=1)
        conditions = network.conditions_of(pixels(frames[rows, 0]), features[rows])
        total = torch.zeros(())
        for step, target in enumerate(targets, first):
            frame = network.guess(frame, conditions[:, step], target)
            errors = frame - target
            total = (
                total + errors.square().mean() + functional.avg_pool2d(errors, 4).square().mean()
            )
        return total

    fit(network, loss, len(frames), steps, batch=8, rate=rate)
