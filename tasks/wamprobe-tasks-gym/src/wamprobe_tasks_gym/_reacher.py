"""Gymnasium's Reacher-v5."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from wamprobe_core import Array, Candidates, Contexts, Control, Reading, StateGroup, uniform

from ._mujoco_task import MujocoTask
from .ready_made import LEAD_IN, bearing, between, heading, length, spec_template, unit, wander

_UPPER_ARM, _FOREARM = 0.1, 0.11
_TOUCHING = 0.019  # The radii of fingertip and target.
_GOAL_RADIUS = 0.2
_ACCELERATION = 200.0  # rad/s² at full torque
_STEP_SECONDS = 0.02


class Reacher(MujocoTask):
    environment = ("gymnasium.envs.mujoco.reacher_v5", "ReacherEnv")
    segment_bodies = (("body1", "fingertip"),)
    views: ClassVar[dict[str, Any]] = {"top": {"distance": 0.7, "elevation": -90, "azimuth": 90}}
    template = spec_template(
        name="reacher",
        segments=("effector",),
        action_low=(-1, -1),
        action_high=(1, 1),
        state_groups=(
            StateGroup("effector", (0, 1), "m", 1e-3, axes=("x", "y")),
            StateGroup(
                "joint_cos_sin", range(2, 6), kind="angle", axes=("cos", "cos", "sin", "sin")
            ),
            StateGroup("joint_velocity", (6, 7), "rad/s", kind="velocity"),
        ),
        typical_motion=0.1,
        scorer_groups=("effector",),
        observed_groups=("effector", "joint_cos_sin", "joint_velocity"),
        observation_size=10,
        noop="zero torque, under which a moving arm coasts",
        control=Control(steps=24, prefix=2, tolerance=0.02),
        chunk_size=256,
    )

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        self.reset(rng)
        # The environment always starts with a straight arm.
        joints = self.env.data.qpos.copy()
        joints[:2] = rng.uniform((-np.pi, -2.5), (np.pi, 2.5))
        self.env.set_state(joints, np.zeros(4))
        self.step(np.zeros(2))
        torque = rng.uniform(-0.08, 0.08, 2) * (rng.random() < 0.6)
        for _ in range(LEAD_IN):
            yield torque

    def read(self) -> Reading:
        observation = self.observation
        state = self.state_from_observation(observation)
        success = bool(length(observation[8:10]) < _TOUCHING)
        return Reading(state, observation, state[2:], goal=observation[4:6], success=success)

    def state_from_observation(self, observations: Array) -> Array:
        tip = observations[..., 4:6] + observations[..., 8:10]
        return np.concatenate([tip, observations[..., :4], observations[..., 6:8]], axis=-1)

    def succeeds(self, states: Array, goal: Array) -> Array:
        return length(states[..., :2] - goal[:, None, None]) < _TOUCHING

    def observe(self, states: Array) -> tuple[Array, Array]:
        # The rest of the observation tells where the goal is, which the state does not.
        observations = np.full((*states.shape[:-1], 10), np.nan)
        observations[..., :4], observations[..., 6:8] = states[..., 2:6], states[..., 6:8]
        return observations, states[..., 2:]

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        horizon, state = self.spec.horizon, contexts.state
        seconds = horizon * _STEP_SECONDS
        turn = _turn_to(contexts.goal, _angles(state)) - state[:, 6:8] * seconds
        exact = np.clip(2 * turn / (_ACCELERATION * seconds**2), -0.6, 0.6)
        reach = exact[:, None] * between(seeds, "gain", 0.2, 1.5, count, 2)
        kinds = {
            "reach": np.repeat(reach[:, :, None], horizon, axis=2),
            "wander": 0.4 * wander(seeds, count, horizon, 2),
        }
        return self.mix(np.zeros((len(seeds), 2)), kinds)

    def score(self, states: Array, goal: Array) -> Array:
        return -length(states[:, :, -1, :2] - goal[:, None])

    def score_actions(self, contexts: Contexts, actions: Array) -> Array:
        turn = unit(_turn_to(contexts.goal, _angles(contexts.state)))
        return np.asarray((unit(actions.sum(axis=2)) * turn[:, None]).sum(axis=-1))

    def other_goals(self, contexts: Contexts, seeds: Array) -> Array:
        radius = _GOAL_RADIUS * np.sqrt(uniform(seeds, "goal radius", (1,)))
        return np.asarray(radius * heading(between(seeds, "goal angle", -np.pi, np.pi)))

    def pose_at_goal(self, state: Array, goal: Array) -> None:
        angles = _angles(state)
        self.env.set_state(np.concatenate([angles + _turn_to(goal, angles), goal]), np.zeros(4))


def _angles(state: Array) -> Array:
    return np.asarray(np.arctan2(state[..., 4:6], state[..., 2:4]))


def _turn_to(goal: Array, angles: Array) -> Array:
    """Joint turns [...,2] that put the tip on `goal[...,2]`, with the elbow on its present side."""
    cosine = (length(goal) ** 2 - _UPPER_ARM**2 - _FOREARM**2) / (2 * _UPPER_ARM * _FOREARM)
    elbow = np.copysign(np.arccos(np.clip(cosine, -1, 1)), angles[..., 1])
    shoulder = bearing(goal) - bearing(_FOREARM * heading(elbow) + (_UPPER_ARM, 0))
    shortest = (shoulder - angles[..., 0] + np.pi) % (2 * np.pi) - np.pi
    return np.stack([shortest, elbow - angles[..., 1]], axis=-1)
