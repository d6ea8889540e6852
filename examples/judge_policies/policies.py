"""Scripted `blockpush` policies of differing skill. They read only the two positions."""

import numpy as np

from wamprobe import Batch, ModelCapabilities, Prediction
from wamprobe.plugin import normal

_BEHIND = 0.36
"""At this distance from the block's centre, the pusher clears any block."""
_TOUCHING = 0.22


class Pusher:
    """Goes round the block and pushes it towards the goal, one action at a time.

    It moves at most `speed` per step, aims `bias` radians off, and its hand shakes by `noise`.
    """

    def __init__(self, name: str, speed: float = 0.2, bias: float = 0, noise: float = 0) -> None:
        self.speed, self.bias, self.noise = speed, bias, noise
        self.capabilities = ModelCapabilities(name, actions=True, stochastic=noise > 0)

    def predict(self, batch: Batch) -> Prediction:
        # Complex numbers stand for points in the plane.
        pusher, block = (batch.observation[:, x] + 1j * batch.observation[:, x + 1] for x in (0, 2))
        way = (batch.goal[:, 0] + 1j * batch.goal[:, 1] - block) * np.exp(1j * self.bias)
        course, side = np.exp(1j * np.angle(way)), np.angle(pusher - block)
        turn = np.angle(-course / np.exp(1j * side))
        circling = block + _BEHIND * np.exp(1j * (side + turn.clip(-0.6, 0.6)))
        pushing = block + course * (np.minimum(abs(way), 0.15) - _TOUCHING)
        move = np.where(abs(turn) < 0.4, pushing, circling) - pusher
        move *= self.speed / np.maximum(abs(move), self.speed)
        shake = self.noise * normal(batch.seeds, "shake", (2,))
        return Prediction(actions=(np.column_stack([move.real, move.imag]) + shake)[:, None])


POLICIES = (
    Pusher("expert"),
    Pusher("careful", speed=0.06),
    Pusher("slow", speed=0.047),
    Pusher("crawling", speed=0.035),
    Pusher("shaky", noise=0.12),
    Pusher("wild", noise=0.22),
    Pusher("skewed", bias=0.8),
    Pusher("lost", bias=1.0),
)
