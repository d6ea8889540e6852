"""stable-worldmodel's PushT-v1. Lengths are pixels of its 512×512 board, and y points down."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from wamprobe_core import Array, Contexts, Control, Reading, StateGroup, TaskSpec, View

from ._base import FEATURES, GOAL_AHEAD, LEAD_IN, XY, SwmTask, length

_ENDS = np.array([[-60.0, 15.0], [60.0, 15.0], [0.0, 120.0]])
"""The three ends of the T, in its own frame."""
_BOXES = np.array([[[-60, 0], [60, 30]], [[-15, 30], [15, 120]]])
"""The corners of its bar and of its stem."""
_APART = np.array([50.0, 50, 300, 300, 0, 0, 0])
_AGENT_RADIUS = 15
_CLEAR = 100.0
"""At this distance from the block's middle, the agent cannot touch it."""
_AGENT_WEIGHT = 0.5
_SUCCESS_DISTANCE, _SUCCESS_ANGLE = 20, np.pi / 9


class SwmPushT(SwmTask):
    """Restores by replaying from the reset, as setting a state omits the block's contacts."""

    environment = "stable_worldmodel.envs.pusht.env", "PushT"
    simulators = ("pymunk",)
    side, speed, pace = 512, 40.0, 0.4
    template = TaskSpec(
        name="swm-pusht",
        horizon=25,
        branches=6,
        action_low=(-1, -1),
        action_high=(1, 1),
        state_groups=(
            StateGroup("effector", (0, 1), "px", 0.5, axes=XY),
            StateGroup("object", range(2, 8), "px", 0.5, axes=XY),
            StateGroup("object_cos_sin", (8, 9), kind="angle", axes=("cos", "sin")),
            StateGroup("effector_velocity", (10, 11), "px/s", kind="velocity"),
        ),
        provides=FEATURES,
        typical_motion=150.0,
        scorer_groups=("effector", "object"),
        observed_groups=("effector", "object", "object_cos_sin", "effector_velocity"),
        observation_size=11,
        segments=("effector", "object"),
        noop="zeros, which aim the agent at where it is",
        control=Control(steps=50, prefix=25, tolerance=15.0, ends_at_success=True),
        chunk_size=32,
    )

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        while True:
            block = np.array([*rng.uniform(130, 380, 2), rng.uniform(0, 2 * np.pi)])
            middle, angle = _ends(block).mean(axis=0), rng.uniform(0, 2 * np.pi)
            agent = middle + rng.uniform(_CLEAR, 1.4 * _CLEAR) * _heading(angle)
            if (np.abs(agent - 256) < 220).all() and (np.abs(middle - 256) < 130).all():
                break
        start = np.array([*agent, *block, 0, 0])
        near = agent + (middle - agent) * rng.uniform(0.2, 0.7) * np.array([[0.5], [1.0]])
        lead_in = self.through(agent[None], near, LEAD_IN)
        self.restore((start, start, lead_in))
        pushes = middle + rng.normal(0, 30, (2, 2)) + np.outer([0, 0.6], middle - agent)
        for action in self.through(self.read().state[None, :2], pushes, GOAL_AHEAD):
            self.step(action)
        self.restore((start, self.env._get_obs(), ()))
        yield from lead_in

    def step(self, action: Array) -> None:
        action = np.array(action, dtype=float)
        self._solved = bool(self.env.step(action)[2])
        self._actions += (action,)

    def read(self) -> Reading:
        own = self.env._get_obs()
        proprio = own[[0, 1, 5, 6]]
        observation = np.concatenate([proprio, own])
        state = self.state_from_observation(observation)
        return Reading(state, observation, proprio, self.env.goal_state, success=self._solved)

    def save(self) -> Any:
        return self._origin, self.env.goal_state, self._actions

    def restore(self, saved: Any) -> None:
        self._origin, goal, actions = saved
        self.pose(self._origin)
        self.env._set_goal_state(goal)
        self._actions: tuple[Array, ...] = ()
        self._solved = False
        for action in actions:
            self.step(action)

    def pose(self, goal: Array) -> None:
        # A reset takes one substep from its goal and one from its state. So nothing may touch in
        # the first, or move in the second.
        options = {"state": np.append(goal[:5], (0, 0)), "goal_state": _APART}
        with warnings.catch_warnings(action="ignore"):  # About the types in its own spaces.
            self.env.reset(seed=0, options=options)

    def aims(self, contexts: Contexts) -> dict[str, Array]:
        agent, ends = contexts.state[:, :2], contexts.state[:, 2:8].reshape(-1, 3, 2)
        middle = ends.mean(axis=1)
        beyond = middle + 60 * (middle - agent) / length(middle - agent)[:, None].clip(min=1e-9)
        return {"approach": contexts.goal[:, :2], "push": beyond}

    def state_from_observation(self, observations: Array) -> Array:
        own = observations[..., 4:]
        ends = _ends(own[..., 2:5]).reshape(*own.shape[:-1], 6)
        return np.concatenate([own[..., :2], ends, _heading(own[..., 4]), own[..., 5:]], axis=-1)

    def observe(self, states: Array) -> tuple[Array, Array]:
        origin, along = _frame(states)
        angle = np.arctan2(along[..., 1:], along[..., :1]) % (2 * np.pi)
        agent, velocity = states[..., :2], states[..., 10:]
        observation = np.concatenate([agent, velocity, agent, origin, angle, velocity], axis=-1)
        return observation, observation[..., :4]

    def score(self, states: Array, goal: Array) -> Array:
        last, goal = states[:, :, -1], goal[:, None]
        ends = last[..., 2:8].reshape(*last.shape[:2], 3, 2)
        block = length(ends - _ends(goal[..., 2:5])).mean(axis=-1)
        return np.asarray(-block - _AGENT_WEIGHT * length(last[..., :2] - goal[..., :2]))

    def succeeds(self, states: Array, goal: Array) -> Array:
        origin, along = _frame(states)
        goal = goal[:, None, None]
        apart = length(np.concatenate([states[..., :2], origin], axis=-1) - goal[..., :4])
        aligned = (along * _heading(goal[..., 4])).sum(axis=-1) > np.cos(_SUCCESS_ANGLE)
        return np.asarray((apart < _SUCCESS_DISTANCE) & aligned)

    def segment(self, contexts: Contexts, view: View) -> Array:
        centres, state = self.pixel_centres(view), contexts.state[:, None, None]
        origin, along = _frame(state)
        axes = np.stack([along, _across(along)], axis=-2)
        local = (axes @ (centres - origin)[..., None])[..., None, :, 0]
        block = ((_BOXES[:, 0] <= local) & (local <= _BOXES[:, 1])).all(axis=-1).any(axis=-1)
        agent = length(centres - state[..., :2]) <= _AGENT_RADIUS
        return np.where(agent, 1, 2 * block).astype(np.uint8)


def _heading(angles: Array | float) -> Array:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def _across(along: Array) -> Array:
    return np.asarray(along[..., ::-1] * (-1, 1))


def _ends(poses: Array) -> Array:
    """[...,3,2] of the block at `poses[...,3]`: its origin and its angle."""
    along = _heading(poses[..., 2])[..., None, :]
    return np.asarray(poses[..., None, :2] + _ENDS[:, :1] * along + _ENDS[:, 1:] * _across(along))


def _frame(states: Array) -> tuple[Array, Array]:
    """The block's origin and its first axis, [...,2] each, from the ends of its bar."""
    left, right = states[..., 2:4], states[..., 4:6]
    along = (right - left) / length(right - left)[..., None].clip(min=1e-9)
    return (left + right) / 2 - _ENDS[0, 1] * _across(along), along
