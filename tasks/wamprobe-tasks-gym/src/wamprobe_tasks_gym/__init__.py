"""Gymnasium simulators as WAMProbe tasks."""

from ._gl import select_gl
from ._snapshot import MujocoSnapshot

__all__ = ["MujocoSnapshot", "select_gl"]
