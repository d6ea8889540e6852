"""`suite.json`: where it lies, and what it may say."""

import json
from collections import Counter
from importlib import resources
from pathlib import Path
from typing import Any

import attrs

from wamprobe_core import StateGroup, UsageError
from wamprobe_core.plugin import suggest

from ._disk import blame_file, list_folder

SCHEMA_VERSION = 1
SUITE, INPUTS, TRUTH, STAGING = "suite.json", "inputs", "truth", ".exporting"
_MAX_BYTES = 2**20


@attrs.frozen
class Suite:
    """A truth set's path, and the content of the `suite.json` that describes it, if any."""

    truth: Path
    file: Path | None = None
    data: dict[str, Any] = attrs.field(factory=dict)

    @property
    def is_exported(self) -> bool:
        return "fingerprint" in self.data

    @property
    def listed_groups(self) -> list[dict[str, Any]]:
        """The state groups that the file names, in their long form."""
        listed = self.data.get("state_groups") or []
        if isinstance(listed, dict):
            return [
                {**(entry if isinstance(entry, dict) else {"indices": entry}), "name": name}
                for name, entry in listed.items()
            ]
        return list(listed)

    def state_groups(self, size: int) -> tuple[StateGroup, ...]:
        """Groups that cover a state of `size` columns."""
        listed = self.listed_groups or [{"name": "state", "indices": range(size)}]
        try:
            groups = [StateGroup(**entry) for entry in listed]
        except UsageError as error:
            raise UsageError(f"{self.file}: {error}") from None
        named = {index for group in groups for index in group.indices}
        if max(named) >= size:
            raise UsageError(
                f"{self.file} names the state column {max(named)}, and the states in "
                f"{self.truth} have the columns 0 to {size - 1}"
            )
        if max(named) < size - 1:
            groups.append(StateGroup("unnamed", sorted(set(range(size)) - named), kind="other"))
        return tuple(groups)


def find_suite(path: Path) -> Suite:
    """The suite at an exported folder, its `suite.json`, or a truth set with or without one."""
    if path.name.lower() == SUITE:
        path = path.parent
    inside = [_named(path, name) for name in (TRUTH, f"{TRUTH}.npz")] if path.is_dir() else []
    if len(inside := list(filter(None, inside))) > 1:
        raise UsageError(f"{path} holds both {inside[0]} and {inside[1]}; name the one to use")
    truth = inside[0] if inside and inside[0] else path
    parent = truth.resolve().parent if truth.name in ("", "..") else truth.parent
    for folder in [truth, parent] if truth.is_dir() else [parent]:
        if file := _named(folder, SUITE):
            return Suite(truth, file, read_suite(file))
        if (folder / STAGING).is_dir():
            raise UsageError(f"the export to {folder} is unfinished; run it again")
    return Suite(truth)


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
    # A later export may add keys. In a hand-written file, an unknown one is a slip.
    for key in () if "fingerprint" in data else data:
        if key not in schema["properties"]:
            raise UsageError(f"{file} has no key {key!r}; {suggest(key, schema['properties'])}")
    return dict(data)


def _named(folder: Path, name: str) -> Path | None:
    return next((path for path in list_folder(folder) if path.name.lower() == name), None)
