"""What Gymnasium-Robotics' Fetch environments share."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from wamprobe_core import Array, Contexts, Control, Reading, StateGroup, TaskSpec

from ._fetch_sensors import Sensors
from ._mujoco_task import MujocoTask
from ._renderer import mujoco
from .ready_made import XYZ, between, length, spec_template, unit

REACH = 0.033
"""How far the gripper gets in a step at full action, in metres; it lags its 5 cm command."""
GRIPPER, CUBE = slice(0, 3), slice(3, 6)
FLAG, COMMAND = 25, 26

_HALF_CUBE = 0.025
_SOLVED = 0.05
_PROPRIO = [0, 1, 2, 9, 10, *range(20, 25)]  # The gripper, its fingers and their velocities.
_FINGERS = ("robot0:l_gripper_finger_link", "robot0:r_gripper_finger_link")


def fetch_spec(name: str, flag: str, noop: str) -> TaskSpec:
    return spec_template(
        name=name,
        action_low=(-1,) * 4,
        action_high=(1,) * 4,
        state_groups=(
            StateGroup("effector", range(3), "m", 1e-3, axes=XYZ),
            StateGroup("object", range(3, 6), "m", 1e-3, axes=XYZ),
            StateGroup("object_faces", range(6, 12), "m", 1e-3, axes=XYZ),
            StateGroup("fingers", (12, 13), "m", kind="other"),
            StateGroup("velocity", range(14, 25), "m/step, rad/step", kind="other"),
            StateGroup(flag, (FLAG,), kind="flag"),
            StateGroup("gripper_command", (COMMAND,), kind="other"),
        ),
        typical_motion=0.1,
        screen={"x": "down", "y": "right", "z": "up"},
        observed_groups=("effector", "object", "object_faces", "fingers", "velocity"),
        observation_size=25,
        gripper_actions=(3,),
        noop=noop,
        control=Control(steps=30, prefix=3, tolerance=0.05),
        chunk_size=32,
    )


class Fetch(MujocoTask):
    simulators = ("mujoco", "gymnasium", "gymnasium-robotics")
    views: ClassVar[dict[str, Any]] = {
        "front": {"lookat": (1.34, 0.75, 0.58), "distance": 1.0, "azimuth": 170, "elevation": -22},
        "wide": {"lookat": (1.3, 0.75, 0.55), "distance": 2.5, "azimuth": 132, "elevation": -14},
    }
    segment_bodies = (("robot0:gripper_link", *_FINGERS), ("object0",))
    fingers_needed: ClassVar[int]
    """How many fingers must touch the cube for the flag to be set."""
    _command = 0.0

    def position(self, part: slice) -> Array:
        """Where the `GRIPPER` or the `CUBE` is now, [3]."""
        return np.asarray(self.observation["observation"][part])

    def prepare(self, env: Any) -> None:
        super().prepare(env)
        env.generate_mujoco_observations = Sensors(env)

    def reset(self, rng: np.random.Generator) -> None:
        self._command = 0.0
        super().reset(rng)
        while length(self.position(CUBE) - self.env.goal) < 2 * _SOLVED:
            super().reset(rng)

    def move_to(self, point: Array, command: float, within: float, steps: int) -> Iterator[Array]:
        """Steer the gripper to `within` metres of `point[3]`, for at most `steps` steps."""
        for _ in range(steps):
            move = (point - self.position(GRIPPER)) / REACH
            if length(move) * REACH < within:
                return
            yield np.append(move / max(1.0, np.abs(move).max()), command)

    def step(self, action: Array) -> None:
        super().step(action)
        self._command = min(1.0, max(-1.0, float(action[3])))

    def read(self) -> Reading:
        observation, goal = self.observation["observation"], self.observation["desired_goal"]
        state = self.state_from_observation(observation)
        state[FLAG] = self.count_touching("object0", _FINGERS) >= self.fingers_needed
        state[COMMAND] = self._command
        success = bool(length(observation[CUBE] - goal) < _SOLVED)
        return Reading(state, observation, observation[_PROPRIO], goal, success=success)

    def save(self) -> Any:
        return super().save(), self.env.goal, self._command

    def restore(self, saved: Any) -> None:
        physics, self.env.goal, self._command = saved
        super().restore(physics)

    def render(self, camera: str, size: tuple[int, int]) -> Array:
        # The environment places the marker with `mj_forward`, which would change the next step.
        self.env.data.site("target0").xpos[:] = self.env.goal
        return super().render(camera, size)

    def state_from_observation(self, observations: Array) -> Array:
        # The cube's Euler angles turn about x, then the new y, then the new z.
        angles = np.moveaxis(observations[..., 11:14], -1, 0)
        (cx, cy, cz), (sx, sy, sz) = np.cos(angles), np.sin(angles)
        axes = (
            *(cy * cz, cx * sz + sx * sy * cz, sx * sz - cx * sy * cz),
            *(-cy * sz, cx * cz - sx * sy * sz, sx * cz + cx * sy * sz),
        )
        state = np.full((*observations.shape[:-1], COMMAND + 1), np.nan)
        state[..., :6] = observations[..., :6]
        state[..., 6:9] = state[..., 9:12] = observations[..., CUBE]
        state[..., 6:12] += _HALF_CUBE * np.moveaxis(np.array(axes), 0, -1)
        state[..., 12:14] = observations[..., 9:11]
        state[..., 14:25] = observations[..., 14:25]
        return state

    def succeeds(self, states: Array, goal: Array) -> Array:
        return length(states[..., CUBE] - goal[:, None, None]) < _SOLVED

    def observe(self, states: Array) -> tuple[Array, Array]:
        gripper, cube = states[..., GRIPPER], states[..., CUBE]
        x, y = unit(states[..., 6:9] - cube), unit(states[..., 9:12] - cube)
        z = np.cross(x, y)
        angles = (
            -np.arctan2(z[..., 1], z[..., 2]),
            np.arctan2(z[..., 0], np.hypot(z[..., 1], z[..., 2])),
            -np.arctan2(y[..., 0], x[..., 0]),
        )
        parts = (gripper, cube, cube - gripper, states[..., 12:14], np.stack(angles, axis=-1))
        observations = np.concatenate([*parts, states[..., 14:25]], axis=-1)
        return observations, observations[..., _PROPRIO]

    def score_actions(self, contexts: Contexts, actions: Array) -> Array:
        end = contexts.state[:, None, GRIPPER] + REACH * actions[..., :3].sum(axis=2)
        return -length(end - contexts.goal[:, None])

    def other_goals(self, contexts: Contexts, seeds: Array) -> Array:
        env = self.env
        spread = env.target_range
        places = env.initial_gripper_xpos[:2] + between(seeds, "goal", -spread, spread, 2)
        lift = np.maximum(between(seeds, "lift", -0.45, 0.45, 1), 0) * env.target_in_the_air
        return np.concatenate([places, env.height_offset + lift], axis=1)

    def pose(self, gripper: Array, goal: Array) -> None:
        """Bring the gripper to `gripper[3]` with the cube out of its way, then place the cube."""
        model, data = self.env.model, self.env.data
        cube = data.joint("object0:joint")
        cube.qpos[:3] = (1.3, 0.75, 100.0)
        self.step(np.zeros(4))
        for action in self.move_to(gripper, 0.0, within=0.004, steps=30):
            self.step(action)
        cube.qpos[:], cube.qvel[:] = (*goal, 1, 0, 0, 0), 0
        if not self.env.block_gripper:
            for side in "lr":
                data.joint(f"robot0:{side}_gripper_finger_joint").qpos[:] = _HALF_CUBE
        self.env.goal = goal
        mujoco.mj_forward(model, data)


def follow(start: Array, points: Array, command: Array | float) -> Array:
    """Actions [C,K,T,4] that take the gripper from `start[C,3]` along `points[C,K,T,3]`."""
    origin = np.broadcast_to(start[:, None, None], (*points.shape[:2], 1, 3))
    moves = np.diff(points, axis=2, prepend=origin) / REACH
    return np.concatenate([moves, np.broadcast_to(command, moves.shape[:3])[..., None]], axis=-1)
