"""Suites: lists of tasks, either frozen under a name or in a user's TOML file."""

import re
import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import attrs

from wamprobe.plugin import Evaluation, parse_spec
from wamprobe_core import Registry, UsageError
from wamprobe_core.plugin import suggest

_FROZEN = resources.files("wamprobe_bench") / "suites"
_SHARED = {"contexts": int, "seed": int, "metrics": str}
_PER_TASK = {"task": str, "name": str, **_SHARED}


@attrs.frozen(kw_only=True)
class SuiteTask:
    name: str
    """The name of its run folder, and what `{task}` in a model stands for."""
    task: str
    contexts: int | None = None
    seed: int = 0
    metrics: str | None = None

    def evaluation(self, model: str, registry: Registry) -> Evaluation:
        fields = attrs.asdict(self)
        model = model.replace("{task}", fields.pop("name"))
        return Evaluation(models=model, registry=registry, **fields)


@attrs.frozen
class Suite:
    name: str
    tasks: list[SuiteTask]


def load_suite(source: str) -> Suite:
    """The frozen suite of this name, or the one in this file."""
    path, frozen = Path(source), sorted(Path(file.name).stem for file in _FROZEN.iterdir())
    file = _FROZEN / f"{source}.toml" if source in frozen else path
    if not file.is_file():
        raise UsageError(f"{source} is no suite and no file; {suggest(source, frozen)}")
    try:
        data = tomllib.loads(file.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{source} is not TOML in UTF-8: {error}") from None
    _check(data, {"tasks": list, **_SHARED}, source)
    if not (entries := data.pop("tasks", None)):
        raise UsageError(f'{source} lists no task; write tasks = ["NAME,key=value", ...]')
    tasks = [
        _task(entry, data, path.parent, f"{source}, task {n}") for n, entry in enumerate(entries, 1)
    ]
    names = [task.name.casefold() for task in tasks]
    if twice := [task.name for task in tasks if names.count(task.name.casefold()) > 1]:
        raise UsageError(f"{source} has two tasks named {twice[0]!r}; give each a name of its own")
    return Suite(path.name.removesuffix(".toml"), tasks)


def _task(entry: Any, shared: Mapping[str, Any], folder: Path, place: str) -> SuiteTask:
    fields = dict(entry) if isinstance(entry, dict) else {"task": entry}
    _check(fields, _PER_TASK, place)
    if "task" not in fields:
        raise UsageError(f"{place} needs the key 'task'")
    name, options = parse_spec(fields["task"])
    plain = re.sub(r"[\W_]+", "-", Path(options.get("path", name.rpartition(":")[2])).name)
    if not re.fullmatch(r"[\w-]+", fields.setdefault("name", plain)):
        raise UsageError(f"{place}: a name holds only letters, digits, - and _")
    parts = [f"{key}={_beside(folder, value, key == 'path')}" for key, value in options.items()]
    return SuiteTask(**{**shared, **fields, "task": ",".join([_beside(folder, name), *parts])})


def _beside(folder: Path, text: str, is_path: bool = False) -> str:
    """Resolve the path of a data set or a Python file against the suite file's `folder`."""
    is_relative = (is_path or ".py:" in text) and not text.startswith("~")
    return str(folder / text) if is_relative else text


def _check(fields: Mapping[str, Any], kinds: Mapping[str, type], place: str) -> None:
    for key, value in fields.items():
        if key not in kinds:
            raise UsageError(f"{place} has the unknown key {key!r}; {suggest(key, kinds)}")
        if type(value) is not kinds[key]:
            words = {int: "a whole number", str: "text", list: "a list"}[kinds[key]]
            raise UsageError(f"{place}: {key} must be {words}, not {value!r}")
