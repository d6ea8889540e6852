"""stable-worldmodel's PushT-v1. Lengths are pixels of its 512×512 board, and y points down."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from wamprobe_core import Array, Contexts, Control, Reading, View
from wamprobe_tasks_gym import t_block
from wamprobe_tasks_gym.ready_made import heading, length, spec_template

from ._base import GOAL_AHEAD, LEAD_IN, SwmTask

_APART = np.array([50.0, 50, 300, 300, 0, 0, 0])
"""A state of the environment in which the agent does not touch the block."""
_AGENT_WEIGHT = 0.5
_SUCCESS_DISTANCE, _SUCCESS_ANGLE = 20, np.pi / 9


class SwmPushT(SwmTask):
    """Restores by replaying from the reset, as setting a state omits the block's contacts."""

    environment = "stable_worldmodel.envs.pusht.env", "PushT"
    simulators = (*SwmTask.simulators, "pymunk")
    side, speed, pace = 512, 40.0, 0.4
    template = spec_template(
        name="swm-pusht",
        action_low=(-1, -1),
        action_high=(1, 1),
        state_groups=t_block.GROUPS,
        typical_motion=150.0,
        observed_groups=("effector", "object", "object_cos_sin", "effector_velocity"),
        observation_size=11,
        screen={"x": "right", "y": "down"},
        noop="zeros, which aim the agent at where it is",
        control=Control(steps=50, prefix=25, tolerance=15.0, ends_at_success=True),
        chunk_size=32,
    )

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        while True:
            block = np.array([*rng.uniform(130, 380, 2), rng.uniform(0, 2 * np.pi)])
            middle, angle = t_block.middle(t_block.ends(block)), rng.uniform(0, 2 * np.pi)
            agent = middle + rng.uniform(t_block.CLEAR, 1.4 * t_block.CLEAR) * heading(angle)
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
        self._reset_to(self._origin)
        self.env._set_goal_state(goal)
        self._actions: tuple[Array, ...] = ()
        self._solved = False
        for action in actions:
            self.step(action)

    def pose_at_goal(self, state: Array, goal: Array) -> None:
        self._reset_to(goal)

    def _reset_to(self, scene: Array) -> None:
        # A reset simulates one substep in the goal state, and then one in the start. So nothing
        # may touch in the goal state, and nothing may move in the start.
        options = {"state": np.append(scene[:5], (0, 0)), "goal_state": _APART}
        with warnings.catch_warnings(action="ignore"):  # About the types in its own spaces.
            self.env.reset(seed=0, options=options)

    def aims(self, contexts: Contexts) -> dict[str, Array]:
        agent, middle = contexts.state[:, :2], t_block.middle(contexts.state[:, 2:8])
        beyond = middle + 60 * (middle - agent) / length(middle - agent)[:, None].clip(min=1e-9)
        return {"approach": contexts.goal[:, :2], "push": beyond}

    def state_from_observation(self, observations: Array) -> Array:
        own = observations[..., 4:]
        ends = t_block.ends(own[..., 2:5])
        return np.concatenate([own[..., :2], ends, heading(own[..., 4]), own[..., 5:]], axis=-1)

    def observe(self, states: Array) -> tuple[Array, Array]:
        origin, along = _frame(states)
        angle = np.arctan2(along[..., 1:], along[..., :1]) % (2 * np.pi)
        agent, velocity = states[..., :2], states[..., 10:]
        observation = np.concatenate([agent, velocity, agent, origin, angle, velocity], axis=-1)
        return observation, observation[..., :4]

    def score(self, states: Array, goal: Array) -> Array:
        last, goal = states[:, :, -1], goal[:, None]
        block = t_block.mean_length(last[..., 2:8] - t_block.ends(goal[..., 2:5]))
        return np.asarray(-block - _AGENT_WEIGHT * length(last[..., :2] - goal[..., :2]))

    def succeeds(self, states: Array, goal: Array) -> Array:
        origin, along = _frame(states)
        goal = goal[:, None, None]
        apart = length(np.concatenate([states[..., :2], origin], axis=-1) - goal[..., :4])
        aligned = (along * heading(goal[..., 4])).sum(axis=-1) > np.cos(_SUCCESS_ANGLE)
        return np.asarray((apart < _SUCCESS_DISTANCE) & aligned)

    def segment(self, contexts: Contexts, view: View) -> Array:
        agent, block = t_block.masks(contexts.state, view)
        return np.where(agent, 1, 2 * block).astype(np.uint8)


def _frame(states: Array) -> tuple[Array, Array]:
    """The block's origin and its first axis, [...,2] each, from the ends of its bar."""
    left, right = states[..., 2:4], states[..., 4:6]
    along = (right - left) / length(right - left)[..., None].clip(min=1e-9)
    return (left + right) / 2 - t_block.ENDS[0][1] * t_block.across(along), along
