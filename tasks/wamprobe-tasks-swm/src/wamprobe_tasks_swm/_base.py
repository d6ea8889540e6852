"""What both tasks share. Axes are as in `wamprobe.Task`, and the agent is state columns 0 and 1."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from PIL import Image

from wamprobe_core import Array, Candidates, Contexts
from wamprobe_tasks_gym.ready_made import ReadyMadeTask, between, length

LEAD_IN = 10
"""The steps before a context: enough for a history of three frames, five steps apart."""
GOAL_AHEAD = 25
"""As in stable-worldmodel's evaluations, the goal is a state this many steps ahead."""


class SwmTask(ReadyMadeTask):
    cache_frames = False
    simulators: ClassVar[tuple[str, ...]] = ("wamprobe-tasks-swm", "stable-worldmodel")
    side: ClassVar[int]
    """The side of the board in pixels, which is the unit of positions."""
    speed: ClassVar[float]
    """How far an action of 1, kept up, moves the agent in a step."""
    pace: ClassVar[float]
    """The largest action that is usual in the training data."""

    def __init__(self, horizon: int = 25, branches: int = 6, size: int = 224) -> None:
        super().__init__(horizon, branches, size)

    @abstractmethod
    def aims(self, contexts: Contexts) -> dict[str, Array]:
        """Points [C,2] that candidates head for, by the name of such a candidate."""

    def render(self, camera: str, size: tuple[int, int]) -> Array:
        """Resized as by stable-worldmodel's own wrapper."""
        frame = Image.fromarray(self.env.render())
        return np.asarray(frame.resize(size[::-1], Image.Resampling.BILINEAR))

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        """The no-op, and paths of two legs that wander or end near one of the `aims`."""
        horizon, start = self.spec.horizon, contexts.state[:, None, None, :2]
        offsets = between(seeds, "legs", -1, 1, count, 2, 2) * self.leg(horizon)
        corners = start + offsets.cumsum(axis=2)
        aims = self.aims(contexts)
        kinds = np.resize([*aims, "wander", "wander"], count - 1)
        for name, aim in aims.items():
            chosen = 1 + np.flatnonzero(kinds == name)
            straight = start + (aim[:, None, None] - start) * np.array([[0.5], [1.0]])
            corners[:, chosen] = straight + offsets[:, chosen] / 3
        actions = self.through(start, corners, horizon)
        actions[:, 0] = 0
        names = ["noop", *(f"{kind}-{number}" for number, kind in enumerate(kinds, start=1))]
        return Candidates(actions, np.array(names), np.zeros(len(seeds), dtype=int))

    def through(self, start: Array, corners: Array, steps: int) -> Array:
        """Actions [...,steps,2] from `start[...,1,2]` through `corners[...,2,2]`, on the board."""
        corners = corners.clip(0.05 * self.side, 0.95 * self.side)
        start = np.broadcast_to(start, corners[..., :1, :].shape)
        legs = np.diff(corners, axis=-2, prepend=start) / (self.speed * steps / 2)
        return np.asarray(legs[..., 2 * np.arange(steps) // steps, :].clip(-1, 1))

    def actions_from_controls(self, contexts: Contexts, controls: Array) -> Array:
        return self.pace * controls

    def score_actions(self, contexts: Contexts, actions: Array) -> Array:
        needed = contexts.goal[:, None, :2] - contexts.state[:, None, :2]
        return -length(self.speed * actions.sum(axis=2) - needed)

    def leg(self, steps: int) -> float:
        """How far the agent gets in `steps / 2` steps at its `pace`."""
        return self.pace * self.speed * steps / 2
