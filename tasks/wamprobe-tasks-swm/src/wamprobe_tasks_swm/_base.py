"""What both tasks share. Axes are as in `wamprobe.Task`, and the agent is state columns 0 and 1."""

import contextlib
import functools
import importlib
import io
import warnings
from abc import abstractmethod
from importlib import metadata
from typing import Any, ClassVar

import attrs
import numpy as np
from PIL import Image

from wamprobe_core import Array, Candidates, Contexts, SimulatorTask, TaskSpec, View, uniform

FEATURES = ("initial_state", "noop", "goal_frames", "scorer", "success", "simulator")
LEAD_IN = 10
"""The steps before a context: enough for a history of three frames, five steps apart."""
GOAL_AHEAD = 25
"""As in stable-worldmodel's evaluations, the goal is a state this many steps ahead."""
XY = ("x", "y")


class SwmTask(SimulatorTask):
    """A task on one of stable-worldmodel's environments, whose class declares most of its spec."""

    template: ClassVar[TaskSpec]
    environment: ClassVar[tuple[str, str]]
    """The module and the class."""
    simulators: ClassVar[tuple[str, ...]] = ()
    """Further distributions whose versions decide the truth."""
    side: ClassVar[int]
    """The side of the board in pixels, which is the unit of positions."""
    speed: ClassVar[float]
    """How far an action of 1, kept up, moves the agent in a step."""
    pace: ClassVar[float]
    """The largest action that is usual in the training data."""

    def __init__(self, horizon: int = 25, branches: int = 6, size: int = 224) -> None:
        module, name = self.environment
        # pygame greets on stdout, and the package warns of each optional environment.
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            self.env: Any = getattr(importlib.import_module(module), name)()
        self.env.reset(seed=0)
        versioned = ("wamprobe-tasks-swm", "stable-worldmodel", *self.simulators)
        self.spec = attrs.evolve(
            self.template,
            horizon=horizon,
            branches=branches,
            cameras={"top": (size, size)},
            screen={"x": "right", "y": "down"},
            options={"horizon": horizon, "branches": branches, "size": size},
            versions={name: metadata.version(name) for name in versioned},
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self.spec.options), ()

    @abstractmethod
    def pose(self, goal: Array) -> None:
        """Arrange the scene as it is with `goal[G]` reached."""

    @abstractmethod
    def aims(self, contexts: Contexts) -> dict[str, Array]:
        """Points [C,2] that candidates head for, by the name of such a candidate."""

    def render(self, camera: str, size: tuple[int, int]) -> Array:
        """Resized as by stable-worldmodel's own wrapper."""
        frame = Image.fromarray(self.env.render())
        return np.asarray(frame.resize(size[::-1], Image.Resampling.BILINEAR))

    def goal_frames(self, contexts: Contexts, view: View) -> Array:
        frames = []
        for goal in contexts.goal:
            self.pose(goal)
            frames.append(self.render(view.camera, view.size))
        return np.array(frames)

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        """The no-op, and paths of two legs that wander or end near one of the `aims`."""
        horizon, start = self.spec.horizon, contexts.state[:, None, None, :2]
        offsets = (2 * uniform(seeds, "legs", (count, 2, 2)) - 1) * self.leg(horizon)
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

    def pixel_centres(self, view: View) -> Array:
        """Where each pixel [H,W,2] of a view lies on the board."""
        down, across = ((np.arange(count) + 0.5) * self.side / count for count in view.size)
        return np.stack(np.meshgrid(across, down), axis=-1)

    def close(self) -> None:
        self.env.close()

    def leg(self, steps: int) -> float:
        """How far the agent gets in `steps / 2` steps at its `pace`."""
        return self.pace * self.speed * steps / 2


def length(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=-1))
