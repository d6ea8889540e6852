"""From the names and numbers of a recorded state to its groups."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from wamprobe_core import Array, StateGroup, UsageError, load_attribute
from wamprobe_core.plugin import find_rotations, suggest

BODY = "effector"
"""The group that is the robot's own body. Where none has this name, the first position group is."""
UNKNOWN_UNIT = "state units"
_AXIS = re.compile(r"(.*?)(?:^|[\W_])(x|y|z|roll|pitch|yaw)(?:\.pos)?")
_GRIPPER = re.compile(r"(?<![a-z])(grip|finger|jaw)")
_JOINT = re.compile(r"joint|shoulder|elbow|wrist|waist|forearm|qpos|(?<![a-z])[qj][._]?\d")
_NO_POSITION = re.compile(r"vel|acc|force|torque|effort|quat|rot|ori|ang")
_OWN_BODY = re.compile(r"^$|(?<![a-z])(ee|eef|tcp|end|effector|hand|gripper|agent|robot|arm|state)")


def grippers(names: Sequence[str]) -> list[int]:
    """The columns that are named as a gripper's opening."""
    lowered = [name.lower() for name in names]
    return [
        i for i, name in enumerate(lowered) if _GRIPPER.search(name) and not _AXIS.fullmatch(name)
    ]


def rotations(names: Sequence[str], steps: Array) -> list[StateGroup]:
    """Roll, pitch and yaw by their names, and what else `steps[N,2,D]` show to be a rotation."""
    named: list[StateGroup] = []
    for prefix, axes in _by_prefix(names).items():
        columns = [axes.get(axis, -1) for axis in ("roll", "pitch", "yaw")]
        if min(columns) >= 0 and "vel" not in prefix:
            unit = "deg" if np.abs(steps[..., columns]).max() > 2 * math.tau else "rad"
            name = "rotation" if not named else f"{prefix}_rotation"
            named.append(StateGroup(name, columns, unit, kind="euler"))
    free = _left(len(names), named, _points(names, ""))
    return [*named, *find_rotations(steps, free)]


def given_groups(names: Sequence[str], positions: Any, unit: str, groups: Any) -> list[StateGroup]:
    """Those of the options `positions` and `groups`, as objects or as text."""
    if positions is not None and groups is not None:
        raise UsageError("give either positions or groups, not both")
    if positions is not None:
        items = positions.split(",") if isinstance(positions, str) else np.ravel(positions)
        groups = [StateGroup(BODY, [_column(names, str(item).strip()) for item in items], unit)]
    groups = load_attribute(groups) if isinstance(groups, str) else groups or []
    if not isinstance(groups, Sequence) or not all(isinstance(g, StateGroup) for g in groups):
        raise UsageError("groups must be a list of wamprobe.StateGroup, written as file.py:NAME")
    for group in groups:
        if max(group.indices) >= len(names):
            raise UsageError(
                f"group {group.name!r} names column {max(group.indices)}, and the state has "
                f"{len(names)} columns, counted from 0"
            )
    return list(groups)


def state_groups(
    names: Sequence[str],
    given: Sequence[StateGroup],
    turning: Sequence[StateGroup],
    driven: Sequence[int],
    unit: str,
) -> tuple[StateGroup, ...]:
    """Groups that cover the state, in the order of its columns.

    Unless positions are `given` or named x, y and z, the body is the columns that are `driven` by
    the actions, and failing that the whole state. More than three must be named as joints.
    """
    groups = list(given) or _points(names, unit)
    groups += [g for g in turning if set(g.indices) <= set(_left(len(names), groups))]
    if opening := sorted(set(grippers(names)) & set(_left(len(names), groups))):
        groups.append(StateGroup("gripper", opening, kind="other"))
    left = _left(len(names), groups)
    if left and not given and not any(group.kind == "position" for group in groups):
        body = [i for i in left if i in driven] or left
        if len(body) > 3 and not all(_JOINT.search(names[i].lower()) for i in body):
            raise UsageError(
                "the names of the state's columns do not show which are positions, and a distance "
                f"over {', '.join(names[i] for i in body)} might add metres to radians. Name those "
                "that share a unit, as in positions=0,1,2, or all of them if they are joints"
            )
        groups.append(StateGroup(BODY, body, unit))
    if left := _left(len(names), groups):
        groups.append(StateGroup("rest", left, kind="other"))
    return tuple(sorted(groups, key=lambda group: group.indices))


def body_groups(groups: Sequence[StateGroup]) -> list[StateGroup]:
    positions = [group for group in groups if group.kind == "position"]
    return [group for group in positions if group.name.startswith(BODY)] or positions[:1]


def _points(names: Sequence[str], unit: str) -> list[StateGroup]:
    """A group for each x and y, with or without z. Two arms are `effector` and `effector_2`."""
    groups, bodies = [], 0
    for prefix, axes in _by_prefix(names).items():
        if {"x", "y"} <= set(axes) and not _NO_POSITION.search(prefix):
            is_body = bool(_OWN_BODY.search(prefix))
            bodies += is_body
            name = (BODY if bodies == 1 else f"{BODY}_{bodies}") if is_body else prefix
            present = [axis for axis in "xyz" if axis in axes]
            groups.append(StateGroup(name, [axes[axis] for axis in present], unit, axes=present))
    return groups


def _by_prefix(names: Sequence[str]) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = {}
    for column, name in enumerate(names):
        if match := _AXIS.fullmatch(name.lower()):
            found.setdefault(re.sub(r"\W", "_", match[1]), {}).setdefault(match[2], column)
    return found


def _left(size: int, *taken: Sequence[StateGroup]) -> list[int]:
    return sorted(set(range(size)).difference(*(g.indices for groups in taken for g in groups)))


def _column(names: Sequence[str], item: str) -> int:
    if item in names:
        return names.index(item)
    if not item.isdecimal():
        raise UsageError(f"the state has no column {item!r} for positions; {suggest(item, names)}")
    return int(item)
