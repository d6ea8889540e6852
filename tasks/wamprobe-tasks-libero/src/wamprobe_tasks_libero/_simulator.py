"""One LIBERO scene: stepped as robosuite steps it, and saved and restored exactly."""

import copy
import hashlib
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array
from wamprobe_core.plugin import sha256_of
from wamprobe_tasks_gym import MujocoSnapshot, global_seed

from ._upstream import build_environment

# A reset moves the furniture by writing to the model, and a lit stove changes a site's colour.
_MODEL_FIELDS = ("body_pos", "body_quat", "site_rgba")
_SUBSTEPS = 25
_PLAIN = (np.ndarray, np.generic, int, float, type(None))


@attrs.frozen(eq=False)
class Saved:
    physics: MujocoSnapshot
    model: dict[str, Array]
    controller: dict[str, Any]
    finger_targets: Array
    unfinished: Array | None


class LiberoSimulator:
    """`env` is LIBERO's environment; `model` and `data` are MuJoCo's own."""

    def __init__(self, scene_file: Path, assets: Path) -> None:
        self.env = build_environment(scene_file, assets)
        self.model, self.data = self.env.sim.model._model, self.env.sim.data._data
        self._robot = self.env.robots[0]
        self._unfinished: Array | None = None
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
        if self._unfinished is not None:
            self._substep(self._unfinished, first=False)
            self.env._post_process()
        for number in range(_SUBSTEPS - 1):
            self._substep(action, first=number == 0)
        self._unfinished = action

    def _substep(self, action: Array, first: bool) -> None:
        """robosuite solves the dynamics three times, but its controller needs only `mj_step1`."""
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

    def observe(self) -> dict[str, Array]:
        """LIBERO's observation of this instant."""
        return dict(self.env._get_observations(force_update=True))

    def solved(self) -> bool:
        return bool(self.env._check_success())

    def gripper_pose(self) -> tuple[Array, Array]:
        """Position [3] and rotation [3,3] of the point between the fingertips."""
        site = self._robot.eef_site_id
        return self.data.site_xpos[site].copy(), self.data.site_xmat[site].reshape(3, 3).copy()

    def save(self) -> Saved:
        controller = vars(self._robot.controller)
        return Saved(
            MujocoSnapshot.take(self.model, self.data),
            {name: getattr(self.model, name).copy() for name in _MODEL_FIELDS},
            {name: copy.copy(x) for name, x in controller.items() if isinstance(x, _PLAIN)},
            self._robot.gripper.current_action.copy(),
            self._unfinished,
        )

    def restore(self, saved: Saved) -> None:
        for name, values in saved.model.items():
            getattr(self.model, name)[:] = values
        saved.physics.restore(self.model, self.data)
        vars(self._robot.controller).update(copy.deepcopy(saved.controller))
        self._robot.gripper.current_action = saved.finger_targets.copy()
        self._unfinished = saved.unfinished

    def scene_digest(self) -> str:
        """A hash of the scene's bodies, meshes and textures that ignores their file paths."""
        digest = hashlib.sha256()
        for element in self.env.model.root.iter():
            attributes = dict(element.attrib)
            if "file" in attributes:
                attributes["file"] = sha256_of(Path(attributes["file"]))
            digest.update(repr((element.tag, sorted(attributes.items()))).encode())
        return digest.hexdigest()
