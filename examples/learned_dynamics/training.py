"""Fits the networks to rollouts. Everything is seeded."""

import copy
from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, smooth_l1_loss

from wamprobe import Array

from .data import Rollouts
from .networks import Dynamics, VideoModel

EARLY_STEP = 20
Network = TypeVar("Network", bound=nn.Module)


def train_dynamics(
    data: Rollouts, steps: int, width: int = 128, seed: int = 0
) -> tuple[Dynamics, Dynamics]:
    """The model after `EARLY_STEP` steps, and after all of them."""
    torch.manual_seed(seed)
    model = Dynamics(data.states.shape[-1], data.actions.shape[-1], width)
    early = _fit_transitions(model, torch.tensor(data.states).float(), data.actions, steps)
    return early, model


def train_video(
    data: Rollouts, steps: int, width: int = 128, seed: int = 0, autoencoder_steps: int = 400
) -> VideoModel:
    """First the autoencoder, then the dynamics of its latents. No state is read."""
    assert data.frames is not None
    torch.manual_seed(seed)
    model = VideoModel(data.actions.shape[-1], width)
    keypoints, frames = model.keypoints, torch.tensor(data.frames).flatten(0, 1)
    sample = frames[torch.randint(len(frames), (256,))]
    keypoints.background = pixels(sample).median(dim=0).values

    def loss(rows: Tensor) -> Tensor:
        batch = pixels(frames[rows])
        return mse_loss(keypoints.decode(keypoints.encode(batch)), batch)

    fit(keypoints, loss, len(frames), autoencoder_steps, batch=16, rate=0.05)
    with torch.no_grad():
        latents = torch.cat([model.encode(pixels(part)) for part in frames.split(256)])
    paths = latents.unflatten(0, data.frames.shape[:2])
    _fit_transitions(model.dynamics, paths, data.actions, steps)
    return model


def pixels(frames: Tensor) -> Tensor:
    """[...,3,H,W] in 0..1, from uint8 [...,H,W,3]."""
    return frames.movedim(-1, -3) / 255


def _fit_transitions(model: Dynamics, paths: Tensor, actions: Array, steps: int) -> Dynamics:
    """One-step prediction on `paths[N,T+1,D]` and `actions[N,T,A]`. Returns the early copy."""
    before, after = paths[:, :-1].flatten(0, 1), paths[:, 1:].flatten(0, 1)
    action = torch.tensor(actions).float().flatten(0, 1)
    model.calibrate(before, action, after)

    def loss(rows: Tensor) -> Tensor:
        error = (model(before[rows], action[rows]) - after[rows]) / model.typical_change
        return smooth_l1_loss(error, torch.zeros_like(error), beta=0.3)

    return fit(model, loss, len(before), steps, batch=128, rate=0.01)


def fit(
    model: Network,
    loss: Callable[[Tensor], Tensor],
    count: int,
    steps: int,
    batch: int,
    rate: float,
) -> Network:
    """Lower the `loss` of random rows out of `count`. Returns a copy from after `EARLY_STEP`."""
    optimiser = torch.optim.Adam(model.parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step in range(1, steps + 1):
        optimiser.zero_grad()
        loss(torch.randint(count, (batch,))).backward()
        optimiser.step()
        schedule.step()
        if step == min(EARLY_STEP, steps):
            early = copy.deepcopy(model)
    return early
