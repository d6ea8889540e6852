"""A trained network behind its glue code, which may hold one slip."""

from collections.abc import Callable

import attrs
import numpy as np
import torch

from wamprobe import Array, Batch, ModelCapabilities, Prediction

from .networks import Regression, Sampler
from .training import World

Change = Callable[[Array], Array]


@attrs.frozen
class Slip:
    """What the glue does to moves [N,T,A], and to frames [...,3] in 0..1 going in and out."""

    named_by: tuple[str, ...] = ()
    moves: Change = np.asarray
    frames_in: Change = np.asarray
    frames_out: Change = np.asarray


def _bgr(frames: Array) -> Array:
    return frames[..., ::-1]


def _from_signed(frames: Array) -> Array:
    return (frames + 1) / 2


RIGHT = "right"
SLIPS = {
    RIGHT: Slip(),
    "actions reversed": Slip(("reversed-effect",), moves=np.negative),
    "x and y swapped": Slip(("mixed-axes",), moves=lambda m: m[..., [1, 0, 2][: m.shape[-1]]]),
    "actions doubled": Slip(("action-scale", "strong-effect"), moves=lambda moves: 2 * moves),
    "actions a step late": Slip(
        ("time-offset",), moves=lambda moves: np.pad(moves, [(0, 0), (1, 0), (0, 0)])[:, :-1]
    ),
    "output in BGR": Slip(("channels-swapped",), frames_out=_bgr),
    "output read as -1..1": Slip(("pixel-range",), frames_out=_from_signed),
    "input and output in BGR": Slip(("channels-swapped",), frames_in=_bgr, frames_out=_bgr),
    "input and output in -1..1": Slip(
        ("pixel-range",), frames_in=lambda frames: 2 * frames - 1, frames_out=_from_signed
    ),
}


@attrs.frozen
class Video:
    name: str
    network: Regression
    world: World
    slip: Slip

    @property
    def capabilities(self) -> ModelCapabilities:
        return ModelCapabilities(
            self.name,
            frames=True,
            frame_size=self.world.size,
            pixel_range=(0, 1),
            stochastic=isinstance(self.network, Sampler),
        )

    @torch.inference_mode()
    def predict(self, batch: Batch) -> Prediction:
        (history,) = batch.frames.values()
        frame = torch.tensor(self.slip.frames_in(history[:, -1] / 255).copy()).float().movedim(3, 1)
        moves = self.slip.moves(self.world.moves(batch.actions, batch.proprio))
        conditions = self.network.conditions_of(frame, self.world.features(moves, batch.actions))
        noise = {
            seed: np.random.default_rng(seed).standard_normal(frame.shape[1:], np.float32)
            for seed in set(batch.seeds.tolist())
        }
        noises = torch.tensor(np.array([noise[seed] for seed in batch.seeds.tolist()]))
        clip = []
        for step, condition in enumerate(conditions.unbind(dim=1)):
            frame = self.network(frame, condition, noises.roll(7 * step, dims=3))
            clip.append(frame.movedim(1, 3))
        return Prediction(frames=self.slip.frames_out(torch.stack(clip, 1).numpy()).clip(0, 1))
