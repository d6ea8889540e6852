"""From the names and numbers of a recorded state to its groups."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wamprobe_core import Array, StateGroup, UsageError, load_attribute
from wamprobe_core.plugin import find_rotations, suggest

BODY = "effector"
"""The name of the group that is the robot's own body, unless each arm has a group."""
UNKNOWN_UNIT = "state units"
_AXIS = re.compile(r"(.*?)(?:^|[\W_])(x|y|z|roll|pitch|yaw)(?:\.pos)?")
_GRIPPER = re.compile(r"(?<![a-z])(grip|finger|jaw)")
_JOINT = re.compile(r"joint|shoulder|elbow|wrist|waist|forearm|qpos|(?<![a-z])[qj][._]?\d")
_ARM = re.compile(r"(left|right|(robot|arm)_?\d)([\W_]?hand)?")
_SPEED = re.compile(r"vel|speed|(?<![a-z])v[xyz]$")
_NO_JOINT = re.compile(rf"{_SPEED.pattern}|acc|force|torque|effort|current")
_NO_POSITION = re.compile(rf"{_NO_JOINT.pattern}|quat|rot|ori|ang")
_OWN_BODY = re.compile(r"^$|(?<![a-z])(ee|eef|tcp|end|effector|hand|gripper|agent|robot|arm|state)")
_MOST_SINGLES = 32
_PARKED = 0.1
"""An arm is parked if its fastest steps are under this share of the other arm's."""


def grippers(names: Sequence[str]) -> list[int]:
    """The columns that are named as a gripper's opening."""
    lowered = [name.lower() for name in names]
    return [
        i for i, name in enumerate(lowered) if _GRIPPER.search(name) and not _AXIS.fullmatch(name)
    ]


def rotations(names: Sequence[str], steps: Array) -> list[StateGroup]:
    """The columns named roll, pitch and yaw, and other rotations found in `steps[N,2,D]`."""
    named: list[StateGroup] = []
    for prefix, axes in _by_prefix(names).items():
        columns = [axes.get(axis, -1) for axis in ("roll", "pitch", "yaw")]
        are_joints = _JOINT.search(prefix) and "x" not in axes
        if min(columns) >= 0 and not (are_joints or _SPEED.search(prefix)):
            unit = "deg" if np.abs(steps[..., columns]).max() > 2 * math.tau else "rad"
            name = "rotation" if not named else f"{prefix}_rotation"
            named.append(StateGroup(name, columns, unit, kind="euler"))
    free = _unused(len(names), named, _points(names, ""))
    return [*named, *(find_rotations(steps, free) if free else ())]


def given_groups(names: Sequence[str], positions: Any, unit: str, groups: Any) -> list[StateGroup]:
    """The groups that the user gave in the option `positions` or `groups`."""
    if positions is not None and groups is not None:
        raise UsageError("give either positions or groups, not both")
    if positions is not None:
        groups = _by_arm(names, listed_columns("positions", names, positions), unit)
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
    rotating: Sequence[StateGroup],
    driven: Sequence[int],
    unit: str,
) -> tuple[StateGroup, ...]:
    """Groups that cover the state, in the order of its columns.

    Unless positions are `given` or named as x, y and z or as joints, the body is the columns that
    are `driven` by the actions, or else the whole state. More than three of those are refused.
    """
    groups, lowered = list(given) or _points(names, unit), [name.lower() for name in names]
    groups += [g for g in rotating if set(g.indices) <= set(_unused(len(names), groups))]
    if gripping := sorted(set(grippers(names)) & set(_unused(len(names), groups))):
        groups.append(StateGroup("gripper", gripping, kind="other"))
    left = [i for i in _unused(len(names), groups) if not _NO_JOINT.search(lowered[i])]
    if left and not given and not any(group.kind == "position" for group in groups):
        joints = [i for i in left if _JOINT.search(lowered[i])]
        body = joints or [i for i in left if i in driven] or left
        if len(body) > 3 and not joints:
            raise UsageError(
                "the names of the state's columns do not show which are positions, and a distance "
                f"over {', '.join(names[i] for i in body)} might add metres to radians. Name those "
                "that share a unit, as in positions=0,1,2, or all of them if they are joints"
            )
        groups += _by_arm(names, body, unit)
    if len(left := _unused(len(names), groups)) > _MOST_SINGLES:
        groups.append(StateGroup("rest", left, kind="other"))
    for column in _unused(len(names), groups):
        name = re.sub(r"\W", "_", names[column])
        name += f"_{column}" * (not name or any(group.name == name for group in groups))
        is_speed = _SPEED.search(lowered[column])
        groups.append(StateGroup(name, [column], kind="velocity" if is_speed else "other"))
    return tuple(sorted(groups, key=lambda group: group.indices))


def body_groups(
    groups: Sequence[StateGroup], explained: Callable[[Sequence[int]], float]
) -> list[StateGroup]:
    """The position groups named as the robot's, or else the first and all that actions explain."""
    positions = [group for group in groups if group.kind == "position"]
    positions = [group for group in positions if group.unit == positions[0].unit]
    named = list(filter(_is_body, positions))
    return named or [g for g in positions if g is positions[0] or explained(g.indices) > 0.9]


def resting(
    groups: Sequence[StateGroup], steps: Array, explained: Callable[[Sequence[int]], float]
) -> dict[str, float]:
    """The groups that only jitter or creep in `steps[N,D]`, each with its smallest real motion."""
    sizes = {g.name: np.linalg.norm(steps[:, list(g.indices)], axis=1) for g in groups}
    fastest, found = {name: np.quantile(size, 0.995) for name, size in sizes.items()}, {}
    for group in (group for group in groups if not group.resolution):
        own, size = steps[:, list(group.indices)], sizes[group.name]
        arms = (g for g in groups if _is_body(g) and len(g.indices) == len(group.indices))
        busiest = max((fastest[arm.name] for arm in arms), default=0)
        # A sensor's noise steps back more often than onward, which no robot does.
        onward = np.sign((own[1:] * own[:-1]).sum(axis=1))
        if onward.sum() < -0.15 * np.abs(onward).sum() and explained(group.indices) < 0.75:
            found[group.name] = 2 * np.median(size[size > 0])
        elif _is_body(group) and fastest[group.name] <= _PARKED * busiest:
            found[group.name] = busiest
    return {name: float(f"{least:.2g}") for name, least in found.items()}


def _is_body(group: StateGroup) -> bool:
    is_named = group.name.startswith(BODY) or _ARM.fullmatch(group.name)
    return group.kind == "position" and bool(is_named)


def listed_columns(option: str, names: Sequence[str], listed: Any) -> list[int]:
    """The columns that an option lists, by name or by number."""
    columns = []
    for given in listed.split(",") if isinstance(listed, str) else np.ravel(listed):
        item = str(given).strip()
        if item not in names and not (item.isdecimal() and int(item) < len(names)):
            raise UsageError(f"there is no column {item!r} for {option}; {suggest(item, names)}")
        columns.append(names.index(item) if item in names else int(item))
    return columns


def _by_arm(names: Sequence[str], columns: Sequence[int], unit: str) -> list[StateGroup]:
    """One group, or one for each arm and hand where the names tell several apart."""
    arms: dict[str, list[int]] = {}
    for column in columns:
        match = _ARM.search(names[column].lower())
        name = match[1] + "_hand" * bool(match[3]) if match else BODY
        arms.setdefault(name, []).append(column)
    return [StateGroup(name if len(arms) > 1 else BODY, own, unit) for name, own in arms.items()]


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


def _unused(size: int, *taken: Sequence[StateGroup]) -> list[int]:
    return sorted(set(range(size)).difference(*(g.indices for groups in taken for g in groups)))
