"""Fetch's observations, bit for bit, without the look-ups by name that take a quarter of a step."""

from typing import Any

import numpy as np

from wamprobe_core import Array

from ._imports import import_mujoco, import_quietly

mujoco = import_mujoco()


class Sensors:
    """Stands in for the environment's `generate_mujoco_observations`."""

    def __init__(self, env: Any) -> None:
        self._model, self._data, self._seconds = env.model, env.data, env.dt
        self._gripper, self._cube = (env.data.site(name) for name in ("robot0:grip", "object0"))
        self._fingers = [env.data.joint(f"robot0:{side}_gripper_finger_joint") for side in "rl"]
        self._euler = import_quietly("gymnasium_robotics.utils.rotations").mat2euler

    def __call__(self) -> tuple[Array, ...]:
        gripper, cube = self._gripper, self._cube
        gripper_speed, _ = self._motion(gripper.id)
        cube_speed, cube_spin = self._motion(cube.id)
        return (
            gripper.xpos,
            cube.xpos,
            cube.xpos - gripper.xpos,
            np.concatenate([finger.qpos for finger in self._fingers]),
            self._euler(cube.xmat.reshape(3, 3)),
            cube_speed - gripper_speed,
            cube_spin,
            gripper_speed,
            np.concatenate([finger.qvel for finger in self._fingers]) * self._seconds,
        )

    def _motion(self, site: int) -> tuple[Array, Array]:
        """A site's linear and angular velocity, per step."""
        linear, angular = np.zeros((3, self._model.nv)), np.zeros((3, self._model.nv))
        mujoco.mj_jacSite(self._model, self._data, linear, angular, site)
        velocities = self._data.qvel
        return linear @ velocities * self._seconds, angular @ velocities * self._seconds
