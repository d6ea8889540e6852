"""Exact save and restore of a MuJoCo simulation."""

from typing import Any, Self

import attrs
import numpy as np

from wamprobe_core import Array

# After a step these lag the joints by one substep, so they cannot be recomputed from the state.
# Controllers aim from them, rewards read them and frames are drawn from them.
_POSES = (
    *("xpos", "xquat", "xmat", "xipos", "ximat", "subtree_com", "geom_xpos", "geom_xmat"),
    *("site_xpos", "site_xmat", "cam_xpos", "cam_xmat", "light_xpos", "light_xdir"),
)


@attrs.frozen(eq=False)
class MujocoSnapshot:
    """All that MuJoCo integrates, the solver's warm start included, and the current poses.

    `model` and `data` are a raw `mujoco.MjModel` and `mujoco.MjData`. What an environment keeps
    in Python, or writes into the model at a reset, is for the caller to save.
    """

    state: Array
    poses: tuple[Array, ...]

    @classmethod
    def take(cls, model: Any, data: Any) -> Self:
        import mujoco

        fields = mujoco.mjtState.mjSTATE_INTEGRATION
        state = np.empty(mujoco.mj_stateSize(model, fields))
        mujoco.mj_getState(model, data, state, fields)
        return cls(state, tuple(getattr(data, name).copy() for name in _POSES))

    def restore(self, model: Any, data: Any) -> None:
        import mujoco

        fields = mujoco.mjtState.mjSTATE_INTEGRATION
        mujoco.mj_setState(model, data, self.state, fields)
        mujoco.mj_forward(model, data)
        mujoco.mj_setState(model, data, self.state, fields)  # `mj_forward` moved the warm start.
        for name, pose in zip(_POSES, self.poses, strict=True):
            getattr(data, name)[:] = pose
