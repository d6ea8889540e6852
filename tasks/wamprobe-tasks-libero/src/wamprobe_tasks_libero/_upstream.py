"""Importing LIBERO and robosuite without their side effects, and building a scene."""

import atexit
import functools
import io
import os
import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

from wamprobe_core import UsageError
from wamprobe_tasks_gym import global_seed, select_gl

from ._catalog import HOW_TO_GET_ASSETS


def build_environment(scene_file: Path, assets: Path) -> Any:
    """LIBERO's robosuite environment, with no cameras and no time limit."""
    libero = _import_libero()
    with mock.patch.object(libero, "_assets_path_cache", str(assets)), global_seed(0):
        try:
            return libero.envs.env_wrapper.ControlEnv(
                str(scene_file),
                use_camera_obs=False,
                has_offscreen_renderer=False,
                hard_reset=False,
                ignore_done=True,
            ).env
        except (FileNotFoundError, ValueError, SyntaxError) as error:  # The last is bad XML.
            raise UsageError(
                f"LIBERO's 3D assets in {assets} are incomplete or damaged ({error}). "
                f"{HOW_TO_GET_ASSETS}"
            ) from error


@functools.cache
def _import_libero() -> Any:
    # By default robosuite logs to a fixed file in /tmp, insists on EGL, and warns about both.
    macros = ModuleType("robosuite.macros_private")
    vars(macros).update(FILE_LOGGING_LEVEL=None, MUJOCO_GPU_RENDERING=False)
    sys.modules.setdefault(macros.__name__, macros)

    variables = {} if select_gl(required=False) else {"MUJOCO_GL": "disable"}
    config = Path(os.environ.get("LIBERO_CONFIG_PATH") or Path.home() / ".libero")
    if not (config / "config.yaml").is_file():
        # LIBERO would create the missing file, and prompt the user if stdout is a terminal.
        config = Path(tempfile.mkdtemp(prefix="wamprobe-libero-"))
        atexit.register(shutil.rmtree, config, ignore_errors=True)
    variables["LIBERO_CONFIG_PATH"] = str(config)
    before = dict(os.environ)
    os.environ.update(variables)
    # On import, robosuite refuses an EGL number that is not also a visible CUDA number.
    os.environ.pop("MUJOCO_EGL_DEVICE_ID", None)
    try:
        with redirect_stdout(io.StringIO()):
            import libero.libero.envs.env_wrapper
    finally:  # Variables that the import added stay, as PyOpenGL needs its own.
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
    return libero.libero
