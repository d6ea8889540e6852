"""Keeps rotations that a user's own truth does not declare out of the distances."""

import json
from collections.abc import Sequence

import attrs

from wamprobe_core import Array, StateGroup, UsageError
from wamprobe_core.plugin import find_rotations

from ._suite import SUITE, Suite

_WORDS = {
    "quaternion": "a quaternion",
    "axis-angle": "a rotation vector that wraps",
    "angle": "an angle that wraps",
}


def without_rotations(
    groups: tuple[StateGroup, ...], paths: Array, suite: Suite
) -> tuple[tuple[StateGroup, ...], str | None]:
    """The groups to score `paths[C,K,T,D]` by, and a note if they were changed.

    Where no groups are named, the rotations are set apart. A named group cannot be split, so it
    is refused unless it gives its kind.
    """
    named = {entry["name"]: entry for entry in suite.listed_groups}
    unsure = [g for g in groups if g.kind == "position" and "kind" not in named.get(g.name, ())]
    rotations = find_rotations(paths, [index for group in unsure for index in group.indices])
    if not rotations:
        return groups, None
    turning = {index for rotation in rotations for index in rotation.indices}
    rest = {g.name: [index for index in g.indices if index not in turning] for g in groups}
    entries = [
        {**named.get(name, {"name": name}), "indices": indices}
        for name, indices in rest.items()
        if indices and (name in named or not named)
    ]
    for rotation in rotations:
        unit = {"unit": rotation.unit} if rotation.unit else {}
        entry = {"name": rotation.name, "indices": rotation.indices, "kind": rotation.kind, **unit}
        entries.append(entry)
    found = f"in the states of {suite.truth}, " + " and ".join(map(_described, rotations))
    advice = _advice(rotations, entries, suite)
    if named:
        raise UsageError(
            f"{found}, and {suite.file} counts that as a position. If it is one, give its group "
            f'"kind": "position". If not, {advice}'
        )
    kept = [StateGroup(name, indices) for name, indices in rest.items() if indices]
    note = f"{found}. That is left out of the distances, and is not examined. To score it, {advice}"
    return (*kept, *(attrs.evolve(group, kind="other") for group in rotations)), note


def _described(rotation: StateGroup) -> str:
    first, last = rotation.indices[0], rotation.indices[-1]
    columns = f"column {first} is" if first == last else f"columns {first} to {last} are"
    return f"{columns} {_WORDS[rotation.kind]}"


def _advice(rotations: Sequence[StateGroup], entries: Sequence[object], suite: Suite) -> str:
    file = suite.file or (suite.truth if suite.truth.is_dir() else suite.truth.parent) / SUITE
    others = [
        f"{json.dumps(k)}: {json.dumps(v)}, " for k, v in suite.data.items() if k != "state_groups"
    ]
    lines = ",\n".join(f"    {json.dumps(entry)}" for entry in entries)
    advice = f'save this as {file}:\n  {{{"".join(others)}"state_groups": [\n{lines}\n  ]}}\n'
    if any(rotation.kind == "angle" for rotation in rotations):
        advice += 'If an angle is one of roll, pitch and yaw, give all three the kind "euler". '
    return f"{advice}Columns that are no position, such as a gripper's, need groups of their own"
