"""One LIBERO scene: stepped as robosuite steps it, drawn, and saved and restored exactly."""

import copy
import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from wamprobe_core import Array, SimulatorTask
from wamprobe_core.plugin import sha256_of
from wamprobe_tasks_gym import MujocoSnapshot, global_seed

from ._upstream import build_environment

CAMERAS = {"agentview": "agentview", "wrist": "robot0_eye_in_hand"}
"""MuJoCo's name for each camera."""

# A reset moves the furniture by writing to the model, and a lit stove changes a site's colour.
_MODEL_FIELDS = ("body_pos", "body_quat", "site_rgba")
_SUBSTEPS = 25
_COLLISION_SHAPES = 0
_LINEAR_COLOURS, _FIXED_CAMERA = 1, 2
"""MuJoCo's `mjCOLORSPACE_LINEAR` and `mjCAMERA_FIXED`."""
_PLAIN = (np.ndarray, np.generic, int, float, type(None))


class Simulator(SimulatorTask):
    """`env` is LIBERO's environment; `model` and `data` are MuJoCo's own."""

    cache_frames = True

    def __init__(self, scene_file: Path, assets: Path, look: str) -> None:
        self.env = build_environment(scene_file, assets)
        self.model, self.data = self.env.sim.model._model, self.env.sim.data._data
        if look == "data":  # Since version 3.3.3, MuJoCo darkens textures that are marked as sRGB.
            self.model.tex_colorspace[:] = _LINEAR_COLOURS
        self._robot = self.env.robots[0]
        self._renderer: Any = None
        self.last_action: Array | None = None
        self.goal: Array = np.zeros(0)
        self._as_built = self.save()

    def reset(self, initial_state: Array, seed: int) -> None:
        """Load a stored state. It omits the furniture, which LIBERO places anew by `seed`."""
        from robosuite.utils.errors import RandomizationError

        self.restore(self._as_built)
        with global_seed(seed):
            while True:
                try:
                    self.env.reset()
                    break
                except RandomizationError:  # The objects that it drew overlap.
                    continue
        self.env.sim.set_state_from_flattened(initial_state)
        self.env.sim.forward()
        self.env._post_process()

    def step(self, action: Array) -> None:
        """The same motion as `env.step`, bit for bit, stopping at the instant that it reports.

        LIBERO reads its sensors and cameras after 24 of a step's 25 substeps. So the last
        substep is left for the next call.
        """
        action = np.array(action, dtype=np.float64)
        if self.last_action is not None:
            self._substep(self.last_action, first=False)
            self.env._post_process()
        for number in range(_SUBSTEPS - 1):
            self._substep(action, first=number == 0)
        self.last_action = action

    def _substep(self, action: Array, first: bool) -> None:
        """One substep, without robosuite's calls of `forward`, as `mj_step1` is enough."""
        import mujoco

        mujoco.mj_step1(self.model, self.data)
        self.env.sim.forward = lambda: None
        try:
            self._robot.control(action, policy_step=first)
        except SystemError as error:  # Numba wraps a Ctrl-C in this.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None
        finally:
            del self.env.sim.forward
        mujoco.mj_step2(self.model, self.data)

    def sensors(self) -> dict[str, Array]:
        """LIBERO's observation of this instant."""
        return dict(self.env._get_observations(force_update=True))

    def gripper_pose(self) -> tuple[Array, Array]:
        """Position [3] and rotation [3,3] of the point between the fingertips."""
        site = self._robot.eef_site_id
        return self.data.site_xpos[site].copy(), self.data.site_xmat[site].reshape(3, 3).copy()

    def save(self) -> Any:
        physics = MujocoSnapshot.take(self.model, self.data)
        model = {name: getattr(self.model, name).copy() for name in _MODEL_FIELDS}
        fields = vars(self._robot.controller).items()
        controller = {name: copy.copy(x) for name, x in fields if isinstance(x, _PLAIN)}
        fingers = self._robot.gripper.current_action.copy()
        return physics, model, controller, fingers, self.last_action, self.goal

    def restore(self, saved: Any) -> None:
        physics, model, controller, fingers, self.last_action, self.goal = saved
        for name, values in model.items():
            getattr(self.model, name)[:] = values
        physics.restore(self.model, self.data)
        vars(self._robot.controller).update(copy.deepcopy(controller))
        self._robot.gripper.current_action = fingers.copy()

    def render(self, camera: str, size: tuple[int, int]) -> Array:
        """LIBERO's frame [H,W,3], but upright. OpenGL is opened for the first one."""
        from wamprobe_tasks_gym import Renderer

        self._renderer = self._renderer or Renderer(self.model, hidden_groups=[_COLLISION_SHAPES])
        view = {"type": _FIXED_CAMERA, "fixedcamid": self.model.camera(CAMERAS[camera]).id}
        return np.asarray(self._renderer.draw(self.data, view, size))

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
            self._renderer = None

    def scene_digest(self) -> str:
        """A hash of the scene's bodies, meshes and textures that ignores their file paths."""
        digest = hashlib.sha256()
        for element in self.env.model.root.iter():
            attributes = dict(element.attrib)
            if "file" in attributes:
                attributes["file"] = sha256_of(Path(attributes["file"]))
            digest.update(repr((element.tag, sorted(attributes.items()))).encode())
        return digest.hexdigest()
