"""Importing simulators without their banners, and naming their versions."""

import contextlib
import importlib
import io
import os
import sys
import warnings
from importlib import metadata
from types import ModuleType

from ._gl import select_gl


def import_quietly(name: str) -> ModuleType:
    """Import a module and hide what it prints, as pygame and Gymnasium-Robotics print banners."""
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        return importlib.import_module(name)


def import_mujoco() -> ModuleType:
    """Import MuJoCo. If that fails because of the backend in `MUJOCO_GL`, say so plainly."""
    try:
        return sys.modules.get("mujoco") or import_quietly("mujoco")
    except Exception:
        if os.environ.get("MUJOCO_GL"):
            select_gl()
        raise


def versions(*distributions: str) -> dict[str, str]:
    return {name: metadata.version(name) for name in ("wamprobe-tasks-gym", *distributions)}
