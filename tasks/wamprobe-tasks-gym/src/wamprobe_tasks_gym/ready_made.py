"""What the ready-made tasks share, here and in `wamprobe-tasks-swm`."""

import functools
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import attrs
import numpy as np

from wamprobe_core import Array, Candidates, Contexts, SimulatorTask, TaskSpec, View, uniform

from ._imports import import_quietly, versions

LEAD_IN = 8
"""The fewest steps before a context, so that a history of that length needs no padding."""
XYZ = ("x", "y", "z")

spec_template = functools.partial(
    TaskSpec,
    horizon=8,
    branches=6,
    segments=("effector", "object"),
    scorer_groups=("effector", "object"),
    provides=("initial_state", "noop", "goal_frames", "scorer", "success", "simulator"),
)
"""A `TaskSpec` with the values that most of these tasks have."""


class ReadyMadeTask(SimulatorTask):
    """A task whose spec is the class's `template` with the user's options filled in."""

    cache_frames = True
    template: ClassVar[TaskSpec]
    environment: ClassVar[tuple[str, str]]
    """The module and the class of the Gymnasium environment."""
    views: ClassVar[Mapping[str, Any]] = {"top": None}
    """Settings by camera; the first is the main one."""
    simulators: ClassVar[tuple[str, ...]]
    """The distributions whose versions decide the truth."""

    def __init__(self, horizon: int = 8, branches: int = 6, size: int = 96) -> None:
        self.spec = attrs.evolve(
            self.template,
            horizon=horizon,
            branches=branches,
            provides=[*self.template.provides, *["goal"] * self.defines("other_goals")],
            cameras=dict.fromkeys(self.views, (size, size)),
            options={"horizon": horizon, "branches": branches, "size": size},
            versions=versions(*self.simulators),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self.spec.options), ()

    @functools.cached_property
    def env(self) -> Any:
        """The bare environment, whose wrappers would only add a time limit."""
        module, name = self.environment
        env = getattr(import_quietly(module), name)()
        self.prepare(env)
        return env

    def prepare(self, env: Any) -> None:
        env.reset(seed=0)

    def close(self) -> None:
        if "env" in vars(self):
            vars(self).pop("env").close()

    @abstractmethod
    def pose_at_goal(self, state: Array, goal: Array) -> None:
        """Arrange the restored context with `state[D]` as it would look with `goal[G]` reached."""

    def goal_frames(self, contexts: Contexts, view: View) -> Array:
        frames = []
        for row in range(len(contexts)):
            self.restore_context(contexts, row)
            self.pose_at_goal(contexts.state[row], contexts.goal[row])
            frames.append(self.render(view.camera, view.size))
        return np.array(frames)

    def mix(self, noop: Array, kinds: Mapping[str, Array]) -> Candidates:
        """The no-op `noop[C,A]`, then each of `kinds[C,K,T,A]` in turn, up to K branches."""
        names = list(kinds)
        actions: Array = np.empty(kinds[names[0]].shape)
        actions[:, 0] = noop[:, None]
        labels = ["noop"]
        for branch in range(1, actions.shape[1]):
            turn, kind = divmod(branch - 1, len(names))
            actions[:, branch] = kinds[names[kind]][:, branch]
            labels.append(f"{names[kind]}-{turn + 1}")
        return Candidates(
            np.clip(actions, self.spec.action_low, self.spec.action_high),
            np.broadcast_to(labels, actions.shape[:2]),
            noop=np.zeros(len(actions), dtype=int),
        )


def between(seeds: Array, label: str, low: float, high: float, *shape: int) -> Array:
    """Uniform draws [C,*shape]."""
    return low + (high - low) * uniform(seeds, label, shape)


def wander(seeds: Array, count: int, horizon: int, size: int) -> Array:
    """Random controls [C,count,horizon,size] in -1..1, which change once, halfway."""
    halves = between(seeds, "wander", -1, 1, count, 2, size)
    return halves[:, :, 2 * np.arange(horizon) // horizon]


def length(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.square(vectors).sum(axis=-1)))


def unit(vectors: Array) -> Array:
    """Directions along the last axis; zero stays zero."""
    return np.asarray(vectors / np.maximum(length(vectors), 1e-12)[..., None])


def heading(angles: Array | float) -> Array:
    """Unit vectors [...,2]."""
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def bearing(vectors: Array) -> Array:
    """Angles [...] of `vectors[...,2 or more]` in the plane."""
    return np.asarray(np.arctan2(vectors[..., 1], vectors[..., 0]))


def pixel_centres(view: View, side: int) -> Array:
    """The x and y [H,W,2] of each pixel, in a view of a square table with this `side`."""
    down, across = ((np.arange(count) + 0.5) * side / count for count in view.size)
    return np.stack(np.meshgrid(across, down), axis=-1)


def travel(start: Array, waypoints: Iterable[Array], speed: Array, steps: int) -> Array:
    """A path [C,K,steps,N] from `start[C,N]` through waypoints [C,K,N], at `speed[C,K]` a step."""
    remaining = speed[..., None] * np.arange(1, steps + 1)
    corner = start[:, None]
    points = corner[:, :, None]
    for waypoint in waypoints:
        leg = waypoint - corner
        covered = np.clip(remaining, 0, length(leg)[..., None])
        points = points + covered[..., None] * unit(leg)[:, :, None]
        remaining, corner = remaining - covered, waypoint
    return points
