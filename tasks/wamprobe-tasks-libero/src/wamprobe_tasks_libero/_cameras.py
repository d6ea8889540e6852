"""Frames as LIBERO draws them, but upright, at any size and only on request."""

from typing import Any

from wamprobe_core import Array

CAMERAS = {"agentview": "agentview", "wrist": "robot0_eye_in_hand"}
"""MuJoCo's name for each camera."""
_COLLISION_SHAPES = 0


def draw_as_in_the_data(model: Any) -> None:
    """Take textures as they are stored, as the MuJoCo that drew LIBERO's demonstrations did.

    Later versions darken those whose files are marked as sRGB, such as LIBERO-Object's floor.
    """
    import mujoco

    model.tex_colorspace[:] = mujoco.mjtColorSpace.mjCOLORSPACE_LINEAR


class Cameras:
    """OpenGL is opened for the first frame. Drawing leaves the simulation untouched."""

    def __init__(self, model: Any, data: Any) -> None:
        self._model, self._data = model, data
        self._renderer: Any = None

    def draw(self, camera: str, size: tuple[int, int]) -> Array:
        """[H,W,3], uint8 RGB."""
        import mujoco

        from wamprobe_tasks_gym import Renderer

        self._renderer = self._renderer or Renderer(self._model, hidden_groups=[_COLLISION_SHAPES])
        fixed = self._model.camera(CAMERAS[camera]).id
        view = {"type": mujoco.mjtCamera.mjCAMERA_FIXED, "fixedcamid": fixed}
        frame: Array = self._renderer.draw(self._data, view, size)
        return frame

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
            self._renderer = None
