"""Finds the columns of a state that are the positions and velocities of MuJoCo's joints."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Contexts, StateGroup

from ._environment import Env, mujoco_of
from ._episode import EpisodeTask

_SAMPLED_STEPS = 16
_FREE, _BALL, _SLIDE = 0, 1, 2
"""MuJoCo's types of joint. The fourth is a hinge."""


def joint_values(env: Env) -> Array:
    """`qpos` and `qvel` side by side, or nothing if the environment is not MuJoCo's."""
    found = mujoco_of(env)
    return np.concatenate([found[1].qpos, found[1].qvel]) if found else np.zeros(0)


def find_joints(
    task: EpisodeTask, contexts: Contexts, actions: Array, declared: Sequence[StateGroup]
) -> tuple[dict[int, int], list[StateGroup]]:
    """The state's column for each of the `joint_values` that it holds, and the joints' groups.

    They are found by trying `actions[C,K,T,A]`. Groups that the user `declared` are left out.
    """
    if not (mujoco := mujoco_of(task.env)):
        return {}, []
    joints, states = [], []
    for row, branches in enumerate(actions):
        task.restore_context(contexts, row)
        for action in np.vstack(branches)[:_SAMPLED_STEPS]:
            task.step(action)
            joints.append(joint_values(task.env))
            states.append(task.read().state)
    columns: dict[int, int] = {}
    for column, values in enumerate(np.transpose(states)):
        # Environments clip velocities, so a column is compared within its own range.
        if len(np.unique(values)) > 2:
            clipped = np.clip(joints, values.min(), values.max())
            is_same = np.isclose(clipped, values[:, None], rtol=1e-6, atol=0).all(axis=0)
            if is_same.any():
                columns.setdefault(int(is_same.argmax()), column)
    taken, names = set(task.spec.columns(declared)), {group.name for group in declared}
    groups = _joint_groups(mujoco[0], columns, bool(declared))
    return columns, [g for g in groups if taken.isdisjoint(g.indices) and g.name not in names]


def _joint_groups(model: Any, columns: dict[int, int], has_positions: bool) -> list[StateGroup]:
    """A group for each joint's position and velocity that is among the `columns`.

    Positions in the commonest unit come first, so that distances use them. They get the kind
    `other` if the task `has_positions` already, or if most joints are not observed.
    """
    groups = []
    for group in _coordinates(model):
        found = [columns[index] for index in group.indices if index in columns]
        if len(found) == len(group.indices) or (found and not group.is_rotation):
            groups.append(attrs.evolve(group, indices=found))
    units = Counter(group.unit for group in groups if group.kind == "position")
    if has_positions or 2 * units.total() <= model.njnt:
        return [attrs.evolve(g, kind="other") if g.kind == "position" else g for g in groups]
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
