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
    """pygame greets on stdout, where results go, and Gymnasium-Robotics on stderr."""
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        return importlib.import_module(name)


def import_mujoco() -> ModuleType:
    """MuJoCo loads the backend in `MUJOCO_GL` when imported, and fails obscurely without it."""
    try:
        return sys.modules.get("mujoco") or import_quietly("mujoco")
    except Exception:
        if os.environ.get("MUJOCO_GL"):
            select_gl()
        raise


def versions(*distributions: str) -> dict[str, str]:
    return {name: metadata.version(name) for name in distributions}
