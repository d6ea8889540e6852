"""Finds, reads and validates `suite.json`."""

import json
from collections import Counter
from importlib import resources
from pathlib import Path
from typing import Any

from wamprobe_core import Array, StateGroup, UsageError
from wamprobe_core.plugin import UNKNOWN_UNITS, find_rotations, suggest

from ._disk import blame_file, list_folder
from ._keys import BORROWED_KEYS, TASK_KEYS, TRUTH_KEYS, base_key

SCHEMA_VERSION = 1
SUITE, INPUTS, TRUTH, STAGING = "suite.json", "inputs", "truth", ".exporting"
_MAX_BYTES = 2**20
_MOST_COLUMNS = 512
"""With more undeclared columns, they form one group: one each would flood the results."""


class StoredSuite:
    """A truth set's path, and the `data` of the `suite.json` that describes it, if any."""

    def __init__(self, truth: Path, file: Path | None = None) -> None:
        data = read_suite(file) if file else {}
        self.truth, self.file, self.data = truth, file, data
        self.is_exported = "fingerprint" in data
        borrows = "borrowed" in data.get("spec", {}).get("provides", ())
        self.keys = TRUTH_KEYS + TASK_KEYS * ("scorer" in data) + BORROWED_KEYS * borrows
        """The keys that are read from its truth."""
        if isinstance(listed := data.get("state_groups", []), dict):
            long = {n: e if isinstance(e, dict) else {"indices": e} for n, e in listed.items()}
            listed = [{**entry, "name": name} for name, entry in long.items()]
        self._listed = listed
        try:
            self.groups = tuple(StateGroup(**entry) for entry in listed)
        except UsageError as error:
            raise UsageError(f"{file}: {error}") from None

    def state_groups(self, paths: Array, notes: list[str]) -> tuple[StateGroup, ...]:
        """Groups that cover the columns of the true `paths[C,K,T,D]`. It adds to `notes`."""
        size, groups = paths.shape[-1], self.groups
        named = {index for group in groups for index in group.indices}
        if max(named, default=0) >= size:
            raise UsageError(
                f"{self.file} names the state column {max(named)}, and the states in "
                f"{self.truth} have the columns 0 to {size - 1}"
            )
        for group, entry in zip(groups, self._listed, strict=True):
            for rotation in () if "kind" in entry else find_rotations(paths, group.indices):
                raise UsageError(
                    f"{self.file} counts the group {group.name!r} as a position, and its columns "
                    f'{list(rotation.indices)} are a rotation. Give them a group with "kind": '
                    f'"{rotation.kind}", or give {group.name!r} "kind": "position"'
                )
        rotations = find_rotations(paths, set(range(size)) - named)
        notes += [
            f"the state columns {list(each.indices)} are judged as a rotation ({each.kind}); if "
            f"they are none, declare state_groups in {SUITE}"
            for each in rotations
        ]
        named |= {index for rotation in rotations for index in rotation.indices}
        kind: Any = "other" if groups else "position"
        free = sorted(set(range(size)) - named)
        unit = UNKNOWN_UNITS if len(free) > 1 and not groups else ""
        rest = [StateGroup(f"column_{index}", [index], unit, kind=kind) for index in free]
        if len(free) > _MOST_COLUMNS:
            rest = [StateGroup("unnamed", free, kind=kind)]
            notes.append(f"{len(free)} state columns in no group are judged as one group")
        elif unit:
            notes.append(
                "each state column is judged on its own, but state_fde and effect_direction add "
                f"them up. If their units differ, declare state_groups in {SUITE}"
            )
        return (*groups, *rest, *rotations)

    def check_unchanged(self, digests: dict[str, str]) -> None:
        """Refuse an exported truth whose files have changed. Only its frames may be missing."""
        for name, digest in self.data["files"].items():
            folder, _, key = name.removesuffix(".npy").partition("/")
            if folder != TRUTH or base_key(key) not in self.keys or digests.get(key) == digest:
                continue
            if key in digests or base_key(key) not in ("frames", "initial_frame"):
                state = "has changed" if key in digests else "is missing"
                raise UsageError(
                    f"{key} in {self.truth} {state} since {self.file} was exported. "
                    'Export again, or delete "fingerprint" there to score this as your own truth'
                )


def find_suite(path: Path) -> StoredSuite:
    """The suite at an exported folder, its `suite.json`, or a truth set with or without one."""
    if path.name.lower() == SUITE:
        path = path.parent
    inside = _named(path, TRUTH, f"{TRUTH}.npz") if path.is_dir() else []
    if len(inside) > 1:
        raise UsageError(f"{path} holds both {inside[0]} and {inside[1]}; name the one to use")
    truth = inside[0] if inside else path
    parent = truth.resolve().parent if truth.name in ("", "..") else truth.parent
    for folder in [truth, parent] if truth.is_dir() else [parent]:
        for file in _named(folder, SUITE):
            return StoredSuite(truth, file)
        if (folder / STAGING).is_dir():
            raise UsageError(f"the export to {folder} is unfinished; run it again")
    return StoredSuite(truth)


def read_suite(file: Path) -> dict[str, Any]:
    import jsonschema

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if doubled := [key for key, count in Counter(k for k, _ in pairs).items() if count > 1]:
            raise UsageError(f"{file} gives {doubled[0]!r} twice")
        return dict(pairs)

    with blame_file(file):
        if file.stat().st_size > _MAX_BYTES:
            raise UsageError(f"{file} is larger than {_MAX_BYTES // 2**20} MiB, which is the limit")
        try:
            data = json.loads(file.read_bytes(), object_pairs_hook=unique)
            json.dumps(data, allow_nan=False)  # The run record is strict JSON.
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{file} is no valid JSON: {error}") from None
    version = data.get("schema_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise UsageError(f"{file} has the format {version}, which needs a newer wamprobe-files")
    schema = json.loads(resources.files(__package__).joinpath("suite.schema.json").read_bytes())
    errors = jsonschema.Draft202012Validator(schema).iter_errors(data)
    if problem := jsonschema.exceptions.best_match(errors):
        raise UsageError(f"{file}, at {problem.json_path}: {problem.message}")
    # A later export may add keys. In a hand-written file, an unknown one is a mistake.
    for key in () if "fingerprint" in data else data:
        if key not in schema["properties"]:
            raise UsageError(f"{file} has no key {key!r}; {suggest(key, schema['properties'])}")
    return dict(data)


def _named(folder: Path, *names: str) -> list[Path]:
    return [path for path in list_folder(folder) if path.name.lower() in names]
