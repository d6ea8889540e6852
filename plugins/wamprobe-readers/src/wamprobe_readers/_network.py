"""A read-out of frames: four small convolutions and a spatial softmax. It needs torch."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wamprobe_core import Array
from wamprobe_core.plugin import plain_torch

from ._frames import resized
from ._training_set import TrainingSet

VERSION = 3
"""Raise it when the network or its training changes, as trained weights are cached."""
STEPS = 2000
_SIDE = 64
_WIDTH, _KEYPOINTS = 32, 12
_BATCH = 24
_OTHER_COLUMNS = 0.1
"""The weight in the loss of the columns that are no positions."""


def shrunk(frames: Array) -> Array:
    """`frames[C,K,S,H,W,3]` at the network's size."""
    small = [resized(frame, (_SIDE, _SIDE)) for frame in frames.reshape(-1, *frames.shape[3:])]
    return np.reshape(small, (*frames.shape[:3], _SIDE, _SIDE, 3))


def _layer(inputs: int, outputs: int, **shape: Any) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, **shape), nn.BatchNorm2d(outputs), nn.ReLU()]


class Network(nn.Module):
    """States [N,D] from frames [N,3,H,W] in 0..1."""

    mean: Tensor
    spread: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.heatmaps = nn.Sequential(
            *_layer(3, _WIDTH // 2, kernel_size=4, stride=2, padding=1),
            *_layer(_WIDTH // 2, _WIDTH, kernel_size=4, stride=2, padding=1),
            *_layer(_WIDTH, _WIDTH, kernel_size=3, padding=1),
            nn.Conv2d(_WIDTH, _KEYPOINTS, kernel_size=3, padding=1),
        )
        self.plain = nn.Linear(2 * _KEYPOINTS, size)
        self.bent = nn.Sequential(nn.Linear(2 * _KEYPOINTS, 64), nn.SiLU(), nn.Linear(64, size))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))

    def forward(self, frames: Tensor) -> Tensor:
        heat = self.heatmaps(frames - frames.mean(dim=(2, 3), keepdim=True))
        shares = heat.flatten(2).softmax(dim=2).view_as(heat)
        grid = torch.linspace(-4, 4, heat.shape[-1])
        places = torch.cat([shares.sum(dim=2) @ grid, shares.sum(dim=3) @ grid], dim=1)
        standard: Tensor = self.plain(places) + self.bent(places)
        return self.mean + self.spread * standard


class FrameReadout:
    def __init__(self, weights: Mapping[str, Array]) -> None:
        with _isolated():
            self._network = Network(len(weights["mean"])).eval()
            self._network.load_state_dict({key: torch.tensor(w) for key, w in weights.items()})

    def __call__(self, frames: Array) -> Array:
        """States [C,K,S,D] from `shrunk` frames."""
        with _isolated(), torch.no_grad():
            # Each clip alone, or the rounding would depend on the size of the chunk.
            clips = frames.reshape(-1, *frames.shape[2:])
            states = [self._network(_pixels(clip)).numpy() for clip in clips]
        return np.reshape(states, (*frames.shape[:3], -1)).astype(np.float64)


def train(data: TrainingSet, columns: Sequence[int]) -> dict[str, Array]:
    """The weights of a network that reads the states, and above all their `columns`."""
    frames, states = data.rows()
    rng = np.random.default_rng(0)
    with _isolated(), torch.enable_grad():
        targets = torch.tensor(states, dtype=torch.float32)
        importance = torch.full(targets.shape[1:], _OTHER_COLUMNS)
        importance[list(columns)] = 1
        network = Network(targets.shape[1])
        network.mean, network.spread = targets.mean(dim=0), targets.std(dim=0) + 1e-6
        optimiser = torch.optim.Adam(network.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, STEPS, pct_start=0.15)
        for _ in range(STEPS):
            rows = rng.integers(len(frames), size=_BATCH)
            batch = _pixels(np.array([_augmented(frame, rng) for frame in frames[rows]]))
            errors = (network(batch) - targets[rows]) / network.spread
            losses = functional.smooth_l1_loss(errors, 0 * errors, beta=0.05, reduction="none")
            optimiser.zero_grad()
            (losses * importance).mean().backward()
            optimiser.step()
            schedule.step()
    return {key: tensor.numpy() for key, tensor in network.state_dict().items()}


def _augmented(frame: Array, rng: np.random.Generator) -> Array:
    """`frame[H,W,3]` with a random share of the blur, tint, noise and compression of a model."""
    blur, noise, compression = (1.3 * rng.random(3) - 0.3).clip(0)
    frame = cv2.GaussianBlur(frame, (0, 0), 0.01 + 1.8 * blur)
    tinted = frame * rng.uniform(0.85, 1.15, 3).astype(np.float32)
    tinted += 8 * noise * rng.standard_normal(frame.shape, np.float32)
    frame = tinted.clip(0, 255).astype(np.uint8)
    if compression:
        _, data = cv2.imencode(
            ".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, int(100 - 55 * compression)]
        )
        frame = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    return frame


def _pixels(frames: Array) -> Tensor:
    return torch.tensor(frames).permute(0, 3, 1, 2).float() / 255


@contextlib.contextmanager
def _isolated() -> Iterator[None]:
    """Pin torch's threads, seed and defaults, so that the machine and the model change no bit."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with plain_torch(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            yield
    finally:
        torch.set_num_threads(threads)
