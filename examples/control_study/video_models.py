"""Learned video models whose motion and whose look are trained apart.

An encoder finds keypoints, a small network moves them, and a painter draws a sprite at each.
Axes: N rows, T steps, L latent.
"""

import attrs
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, mse_loss

from examples.learned_dynamics.data import Rollouts
from examples.learned_dynamics.networks import FRAME_SIZE, KEYPOINTS, Dynamics, Keypoints
from examples.learned_dynamics.training import fit, pixels, train_dynamics, train_video
from wamprobe import Array, Batch, ModelCapabilities, Prediction

SIZE = 2 * FRAME_SIZE
LATENT = 2 * KEYPOINTS
_SPRITE_REACH = 0.22
"""Half the side of a sprite, where the frame runs from -1 to 1."""


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.keypoints = Keypoints()

    def learn(self, data: Rollouts, steps: int) -> None:
        data = data.first(200)
        blocks = data.frames.reshape(*data.frames.shape[:2], FRAME_SIZE, 2, FRAME_SIZE, 2, 3)
        small = attrs.evolve(data, frames=blocks.mean(axis=(3, 5)).astype(np.uint8))
        self.keypoints = train_video(small, 1, autoencoder_steps=steps).keypoints

    @torch.no_grad()
    def forward(self, frames: Array) -> Tensor:
        """Latents [...,L] of uint8 `frames[...,H,W,3]`."""
        parts = torch.tensor(frames).flatten(0, -4).split(256)
        latents = [self.keypoints.encode(avg_pool2d(pixels(part), 2)) for part in parts]
        return torch.cat(latents).unflatten(0, frames.shape[:-3])


class Painter(nn.Module):
    """Few `cells` give blurred sprites, and short training leaves a tint and grain."""

    def __init__(self, cells: int) -> None:
        super().__init__()
        self.background = nn.Parameter(0.5 + 0.05 * torch.randn(3, SIZE, SIZE))
        self.sprites = nn.Parameter(torch.zeros(KEYPOINTS, 3, cells, cells))

    def learn(self, data: Rollouts, latents: Tensor, steps: int) -> None:
        frames, latents = torch.tensor(data.frames).flatten(0, 1), latents.flatten(0, 1)

        def loss(rows: Tensor) -> Tensor:
            return mse_loss(self(latents[rows]), pixels(frames[rows]))

        fit(self, loss, len(frames), steps, batch=16, rate=0.02)

    def forward(self, latents: Tensor) -> Tensor:
        """Frames [N,3,H,W] of `latents[N,L]`."""
        cells = torch.linspace(-_SPRITE_REACH, _SPRITE_REACH, self.sprites.shape[-1] + 2)
        places = latents.view(-1, KEYPOINTS, 2, 1, 1) + cells[1:-1]
        offsets = torch.linspace(-1, 1, SIZE)[:, None] - places
        across, down = (1 - offsets.abs() / (cells[1] - cells[0])).clamp(min=0).unbind(dim=2)
        strips = torch.einsum("nkhi,kcij->nchkj", down, self.sprites)
        return self.background + torch.einsum("nchkj,nkwj->nchw", strips, across)


class Mover(nn.Module):
    """Moves the keypoints. It sees two frames' worth of them, so it knows their speed."""

    def __init__(self, actions: int, width: int) -> None:
        super().__init__()
        self.width, self.dynamics = width, Dynamics(2 * LATENT, actions, width)

    def learn(self, latents: Tensor, actions: Array, steps: int, seed: int) -> None:
        paths = torch.cat([latents[:, 1:], latents.diff(dim=1)], dim=-1).numpy()
        self.dynamics = train_dynamics(Rollouts(paths, actions[:, 1:]), steps, self.width, seed)[-1]

    def forward(self, history: Tensor, actions: Tensor) -> Tensor:
        """Latents [N,T,L], from `history[N,2,L]` and `actions[N,T,A]`."""
        path = [torch.cat([history[:, 1], history[:, 1] - history[:, 0]], dim=-1)]
        for action in actions.unbind(dim=1):
            path.append(self.dynamics(path[-1], action))
        return torch.stack(path[1:], dim=1)[..., :LATENT]


class ReadOut(nn.Linear):
    """Positions from keypoints, by least squares. It is the only part that is shown states."""

    def learn(self, latents: Tensor, positions: Array) -> None:
        inputs = nn.functional.pad(latents.flatten(0, 1), (0, 1), value=1).double()
        fitted = torch.linalg.lstsq(inputs, torch.tensor(positions).flatten(0, 1)).solution.float()
        self.load_state_dict({"weight": fitted[:-1].T, "bias": fitted[-1]})


@attrs.frozen
class VideoModel:
    """The adapter that is judged offline. It gives frames and nothing else."""

    model_id: str
    encoder: Encoder
    mover: Mover
    painter: Painter
    stride: int = 1

    @property
    def capabilities(self) -> ModelCapabilities:
        return ModelCapabilities(
            self.model_id,
            frames=True,
            frame_size=SIZE,
            history=2,
            history_stride=1,
            stride=self.stride,
            pixel_range=(0, 1),
        )

    def latents(self, batch: Batch) -> Tensor:
        (history,) = batch.frames.values()
        # The branches of a context share their frames, so each context is encoded once.
        first = np.r_[True, (history[1:] != history[:-1]).any(axis=(1, 2, 3, 4))]
        start = self.encoder(history[first])[first.cumsum() - 1]
        return self.mover(start, torch.tensor(batch.actions).float())

    @torch.inference_mode()
    def predict(self, batch: Batch) -> Prediction:
        latents = self.latents(batch)[:, self.stride - 1 :: self.stride]
        clip = self.painter(latents.flatten(0, 1)).clamp(0, 1)
        return Prediction(frames=clip.unflatten(0, latents.shape[:2]).movedim(2, -1))


@attrs.frozen
class VideoPlanner:
    """The same model in closed loop, where the task scores a linear read-out of its keypoints."""

    model: VideoModel
    read_out: ReadOut
    groups: tuple[str, ...]
    camera: str

    @property
    def capabilities(self) -> ModelCapabilities:
        shown = self.model.capabilities
        return attrs.evolve(
            shown, frames=False, states=True, state_groups=self.groups, cameras=self.camera
        )

    @torch.inference_mode()
    def predict(self, batch: Batch) -> Prediction:
        return Prediction(states=self.read_out(self.model.latents(batch)))
