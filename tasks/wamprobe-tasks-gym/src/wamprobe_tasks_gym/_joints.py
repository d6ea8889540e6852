"""Finds the columns of a state that are the positions and velocities of MuJoCo's joints."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, StateGroup

_FREE, _BALL, _SLIDE = 0, 1, 2
"""MuJoCo's types of joint. The fourth is a hinge."""


def joint_groups(model: Any, joints: Array, states: Array) -> list[StateGroup]:
    """A group for each joint's position and velocity that is among the columns of `states[N,D]`.

    `joints[N,nq+nv]` are `qpos` and `qvel` at the same N steps. The positions in the commonest unit
    come first, so that those enter distances.
    """
    columns: dict[int, int] = {}
    for column, values in enumerate(states.T):
        # Environments clip velocities, so a column is compared within its own range.
        if len(np.unique(values)) > 2:
            clipped = joints.clip(values.min(), values.max())
            is_same = np.isclose(clipped, values[:, None], rtol=1e-6, atol=0).all(axis=0)
            if is_same.any():
                columns.setdefault(int(is_same.argmax()), column)
    groups = []
    for group in _coordinates(model):
        found = [columns[index] for index in group.indices if index in columns]
        if len(found) == len(group.indices) or (found and not group.is_rotation):
            groups.append(attrs.evolve(group, indices=found))
    units = Counter(group.unit for group in groups if group.kind == "position")
    return sorted(groups, key=lambda group: -units[group.unit] * (group.kind == "position"))


def _coordinates(model: Any) -> Iterator[StateGroup]:
    """The groups of `qpos` and `qvel` side by side."""
    for number, kind in enumerate(model.jnt_type):
        name = model.joint(number).name.replace("/", ".") or f"joint_{number}"
        position = model.jnt_qposadr[number] + np.arange(7)
        velocity = model.nq + model.jnt_dofadr[number] + np.arange(6)
        if kind not in (_FREE, _BALL):
            unit = "m" if kind == _SLIDE else "rad"
            yield StateGroup(name, position[:1], unit)
            yield StateGroup(f"{name}_velocity", velocity[:1], f"{unit}/s", kind="velocity")
            continue
        if kind == _FREE:
            yield StateGroup(name, position[:3], "m")
            yield StateGroup(f"{name}_velocity", velocity[:3], "m/s", kind="velocity")
            position, velocity = position[3:], velocity[3:]
        yield StateGroup(f"{name}_rotation", position[:4], kind="quaternion", axes="wxyz")
        yield StateGroup(f"{name}_spin", velocity[:3], "rad/s", kind="velocity")
