"""Gymnasium's Pusher-v5.

Its cylinder weighs 8 mg, which makes the contact so soft that the cylinder yields at about 4 cm/s
and a faster hand passes through it. Models are trained on this, so it stays the default.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import attrs
import numpy as np

from wamprobe_core import Array, Candidates, Contexts, Control, Reading, StateGroup

from ._mujoco_task import MujocoTask
from ._renderer import mujoco
from .ready_made import LEAD_IN, XYZ, bearing, between, heading, length, spec_template, unit, wander

_HAND, _CYLINDER = slice(0, 3), slice(3, 6)
_JOINTS = slice(6, 13)
_MAX_TORQUE = 2.0
_GOAL_RADIUS = 0.08
_CRADLED = 0.072  # From the wrist to the axis of a cylinder that rests against the hand.
_BENT_ARM = np.array([0.0, 0.6, 0.0, -0.4, 0.0, -0.2, 0.0])
_SOLID_MASS = 0.1  # kg


class Pusher(MujocoTask):
    environment = ("gymnasium.envs.mujoco.pusher_v5", "PusherEnv")
    segment_bodies = (("r_wrist_roll_link", "tips_arm"), ("object",))
    views: ClassVar[dict[str, Any]] = {
        "front": {"lookat": (0.4, -0.3, -0.25), "distance": 1.5, "azimuth": -120, "elevation": -50}
    }
    template = spec_template(
        name="pusher",
        action_low=(-_MAX_TORQUE,) * 7,
        action_high=(_MAX_TORQUE,) * 7,
        state_groups=(
            StateGroup("effector", range(3), "m", 1e-3, axes=XYZ),
            StateGroup("object", range(3, 6), "m", 1e-3, axes=XYZ),
            StateGroup("joint_angle", range(6, 13), "rad", kind="angle"),
            StateGroup("joint_velocity", range(13, 20), "rad/s", kind="velocity"),
            StateGroup("contact", (20,), kind="flag"),
        ),
        typical_motion=0.1,
        screen={"x": "left", "y": "down", "z": "up"},
        observed_groups=("effector", "object", "joint_angle", "joint_velocity"),
        observation_size=23,
        noop="zero torque, under which a moving arm coasts",
        control=Control(steps=96, prefix=4, tolerance=0.05),
        chunk_size=128,
    )

    def __init__(
        self, horizon: int = 16, branches: int = 6, size: int = 96, solid: bool = False
    ) -> None:
        super().__init__(horizon, branches, size)
        self.spec = attrs.evolve(self.spec, options={**self.spec.options, "solid": solid})

    def prepare(self, env: Any) -> None:
        super().prepare(env)
        self._scratch = mujoco.MjData(env.model)
        if self.spec.options["solid"]:
            env.model.body("object").mass = _SOLID_MASS
            mujoco.mj_setConst(env.model, self._scratch)

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        # Torques would need most of an episode to lower the arm, so it starts at the cylinder.
        moving = rng.random() < 0.65
        while True:
            self.reset(rng)
            cylinder = self.observation[17:20]
            gap = rng.uniform(0.001, 0.008 if moving else 0.02)
            offset = np.array([_CRADLED + gap, rng.uniform(-0.025, 0.025), 0])
            if self._place_hand(cylinder, offset, roll=rng.uniform(-1.3, 0.3)):
                break
        self.step(np.zeros(7))
        effort = moving * rng.uniform(0.08, 0.16)
        for _ in range(LEAD_IN):
            state = self.state_from_observation(self.observation)
            yield effort * self._torques(state[_JOINTS], (cylinder - state[_HAND])[None])[0]

    def _place_hand(self, cylinder: Array, offset: Array, roll: float) -> bool:
        """Pose the arm so that `cylinder[3]` lies at `offset[3]` from a level hand, if it can."""
        model, data = self.env.model, self.env.data
        hand, limits = data.body("tips_arm"), model.jnt_range[:7]
        linear, angular = np.empty((2, 3, model.nv))
        joints = _BENT_ARM + np.array([0.6, 0, roll, 0, -roll, 0, 0])
        for _ in range(40):
            data.qpos[:7] = joints
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            axes = hand.xmat.reshape(3, 3)
            point = hand.xpos + axes @ offset
            # The tilt is the turn about x and y that would make the hand's z axis vertical.
            error = np.concatenate([cylinder - point, 0.2 * axes[[1, 0], 2] * (1, -1)])
            if length(error) < 1e-3:
                break
            mujoco.mj_jac(model, data, linear, angular, point, hand.id)
            jacobian = np.concatenate([linear[:, :7], 0.2 * angular[:2, :7]])
            change = jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + 1e-3 * np.eye(5), error)
            joints = np.clip(joints + change, limits[:, 0] + 0.02, limits[:, 1] - 0.02)
        self.env.set_state(data.qpos.copy(), np.zeros(model.nv))
        return bool(length(error) < 0.01 and not self._touches())

    def _torques(self, joints: Array, directions: Array) -> Array:
        """The strongest torques [K,7] that speed the hand up along `directions[K,3]`."""
        model, data = self.env.model, self._scratch
        data.qpos[:7] = joints
        mujoco.mj_fwdPosition(model, data)
        jacobian, response = np.empty((2, 3, model.nv))
        mujoco.mj_jacBody(model, data, jacobian, None, model.body("tips_arm").id)
        mujoco.mj_solveM(model, data, response, jacobian)
        mobility = jacobian @ response.T + 1e-3 * np.eye(3)
        torques = np.linalg.solve(mobility, directions.T).T @ jacobian[:, :7]
        strongest = np.maximum(np.abs(torques).max(axis=1, keepdims=True), 1e-12)
        return np.asarray(_MAX_TORQUE * torques / strongest)

    def _touches(self) -> bool:
        return self.count_touching("object", ("r_wrist_roll_link",)) > 0

    def read(self) -> Reading:
        observation = self.observation
        state = self.state_from_observation(observation)
        state[20] = self._touches()
        success = bool(length(observation[17:19] - observation[20:22]) < _GOAL_RADIUS)
        return Reading(state, observation, observation[:17], observation[20:23], success=success)

    def state_from_observation(self, observations: Array) -> Array:
        unobserved = np.full((*observations.shape[:-1], 1), np.nan)
        return np.concatenate([observations[..., 14:20], observations[..., :14], unobserved], -1)

    def succeeds(self, states: Array, goal: Array) -> Array:
        return length(states[..., 3:5] - goal[:, None, None, :2]) < _GOAL_RADIUS

    def observe(self, states: Array) -> tuple[Array, Array]:
        goal = np.full((*states.shape[:-1], 3), np.nan)
        observations = np.concatenate([states[..., 6:20], states[..., :6], goal], axis=-1)
        return observations, observations[..., :17]

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        horizon, state = self.spec.horizon, contexts.state
        spread = between(seeds, "spread", -0.7, 0.7, count)
        effort = between(seeds, "effort", 0.03, 0.3, count, 1)

        def towards(offsets: Array) -> Array:
            sink = np.broadcast_to(5 * (state[:, 5] - state[:, 2])[:, None], spread.shape)
            directions = np.dstack([heading(bearing(offsets)[:, None] + spread), sink])
            torques = effort * list(map(self._torques, state[:, _JOINTS], directions))
            return np.repeat(torques[:, :, None], horizon, axis=2)

        kinds = {
            "push": towards(contexts.goal - state[:, _CYLINDER]),
            "wander": 0.3 * _MAX_TORQUE * wander(seeds, count, horizon, 7),
            "shove": towards(state[:, _CYLINDER] - state[:, _HAND]),
        }
        return self.mix(np.zeros((len(seeds), 7)), kinds)

    def score(self, states: Array, goal: Array) -> Array:
        hand, cylinder = states[:, :, -1, _HAND], states[:, :, -1, _CYLINDER]
        return -length(cylinder - goal[:, None]) - 0.5 * length(cylinder - hand)

    def score_actions(self, contexts: Contexts, actions: Array) -> Array:
        offsets = (contexts.goal - contexts.state[:, _HAND])[:, None]
        direct = np.array(list(map(self._torques, contexts.state[:, _JOINTS], offsets)))
        return np.asarray((unit(actions.sum(axis=2)) * unit(direct)).sum(axis=-1))

    def pose_at_goal(self, state: Array, goal: Array) -> None:
        data = self.env.data
        data.qpos[7:9] = data.qpos[9:11]  # Cylinder and goal slide from the same origin.
        self._place_hand(np.append(goal[:2], state[5]), np.array([_CRADLED, 0, 0]), roll=-0.5)
