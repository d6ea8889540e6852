"""Frames of a MuJoCo scene at any size, without touching the simulation."""

import atexit
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wamprobe_core import Array

from ._gl import select_gl
from ._imports import import_mujoco

mujoco = import_mujoco()

_MAX_GEOMS = 10_000


class Renderer:
    """Draws a raw `mujoco.MjModel`, leaving out the geoms of the `hidden_groups`.

    It holds one OpenGL context, which is open until `close` or the end of the process.
    """

    def __init__(self, model: Any, hidden_groups: Sequence[int] = ()) -> None:
        backend = select_gl()
        # `mujoco.GLContext` belongs to the backend that was set when MuJoCo was first imported.
        module = backend if backend in ("egl", "osmesa", "cgl") else "glfw"
        self._gl = importlib.import_module(f"mujoco.{module}").GLContext(16, 16)
        self._gl.make_current()
        self._model = model
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._scene = mujoco.MjvScene(model, _MAX_GEOMS)
        self._options = mujoco.MjvOption()
        self._options.geomgroup[list(hidden_groups)] = 0
        # Left to the garbage collector, it would free whichever context is current just then.
        atexit.register(self.close)

    def draw(self, data: Any, view: Mapping[str, Any], size: tuple[int, int]) -> Array:
        """[H,W,3], upright. `view` holds fields of `mujoco.MjvCamera`."""
        height, width = size
        camera = mujoco.MjvCamera()
        for field, value in view.items():
            setattr(camera, field, value)
        self._gl.make_current()
        if (self._context.offHeight, self._context.offWidth) != size:
            mujoco.mjr_resizeOffscreen(width, height, self._context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, data, self._options, None, camera, everything, self._scene
        )
        viewport = mujoco.MjrRect(0, 0, width, height)
        frame = np.empty((height, width, 3), dtype=np.uint8)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(frame, None, viewport, self._context)
        return frame[::-1]

    def bodies(self, data: Any, view: Mapping[str, Any], size: tuple[int, int]) -> Array:
        """The id [H,W] of the body that each pixel shows, or -1."""
        flags = [int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]
        self._scene.flags[flags] = True
        try:
            colours = self.draw(data, view, size)
        finally:
            self._scene.flags[flags] = False
        bodies = np.full(self._scene.ngeom + 1, -1)
        for geom in self._scene.geoms[: self._scene.ngeom]:
            if geom.objtype == mujoco.mjtObj.mjOBJ_GEOM:
                bodies[geom.segid + 1] = self._model.geom_bodyid[geom.objid]
        return np.asarray(bodies.take(colours @ np.array([1, 2**8, 2**16]), mode="clip"))

    def close(self) -> None:
        atexit.unregister(self.close)
        self._gl.make_current()
        self._context.free()
        self._gl.free()
