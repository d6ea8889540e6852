"""Frames as LIBERO draws them, but upright, at any size and only on request."""

import atexit
import importlib
import weakref
from typing import Any

import numpy as np

from wamprobe import Array
from wamprobe_tasks_gym import select_gl

CAMERAS = {"agentview": "agentview", "wrist": "robot0_eye_in_hand"}
"""MuJoCo's name for each of ours."""


def draw_as_in_the_data(model: Any) -> None:
    """Take textures as they are stored, as the MuJoCo that drew LIBERO's demonstrations did.

    Later versions darken those whose files are marked as sRGB, such as LIBERO-Object's floor.
    """
    import mujoco

    model.tex_colorspace[:] = mujoco.mjtColorSpace.mjCOLORSPACE_LINEAR


class Canvas:
    """An offscreen buffer of one size. Drawing leaves the simulation untouched."""

    def __init__(self, model: Any, size: tuple[int, int]) -> None:
        import mujoco

        self._model, self._size = model, size
        height, width = size
        model.vis.global_.offheight, model.vis.global_.offwidth = size
        # `mujoco.GLContext` is stuck with the backend that was set when MuJoCo was imported.
        backend = select_gl()
        module = backend if backend in ("egl", "osmesa", "cgl") else "glfw"
        self._gl = importlib.import_module(f"mujoco.{module}").GLContext(width, height)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self.close = weakref.finalize(self, _free, self._gl, self._context)
        atexit.register(self.close)  # So that it runs before MuJoCo shuts EGL down.
        self._scene = mujoco.MjvScene(model, maxgeom=1000)
        self._options = mujoco.MjvOption()
        self._options.geomgroup[0] = 0  # The collision shapes.

    def draw(self, data: Any, camera: str) -> Array:
        """[H,W,3], uint8 RGB."""
        import mujoco

        view = mujoco.MjvCamera()
        view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        view.fixedcamid = self._model.camera(CAMERAS[camera]).id
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, data, self._options, None, view, everything, self._scene
        )
        height, width = self._size
        viewport = mujoco.MjrRect(0, 0, width, height)
        frame = np.empty((height, width, 3), dtype=np.uint8)
        self._gl.make_current()
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(frame, None, viewport, self._context)
        return frame[::-1]


def _free(gl: Any, context: Any) -> None:
    gl.make_current()  # Else this frees the textures of whichever context drew last.
    context.free()
    gl.free()
