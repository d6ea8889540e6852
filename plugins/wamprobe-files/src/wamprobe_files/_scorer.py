"""The live task behind an exported suite, which supplies the scorer."""

import re
from pathlib import Path
from typing import Any

import attrs

from wamprobe import load_task
from wamprobe.plugin import parse_spec, scrub
from wamprobe_core import Registry, Task, UsageError

# No dot, colon or slash outside a number, so that no option can name a module, a file or a URL.
_PLAIN = re.compile(r"[\w -]*|[-+]?\d*\.\d+(e[-+]?\d+)?", re.ASCII)


def describe_scorer(given: str | Task, task: Task) -> dict[str, Any]:
    """The `scorer` entry of `suite.json`."""
    spec = task.spec
    if isinstance(given, str):
        name, options = parse_spec(given)
    else:
        settings = {**spec.options, "horizon": spec.horizon, "branches": spec.branches}
        name, options = spec.name, {key: str(value) for key, value in settings.items()}
    specs = [given] if isinstance(given, str) else []
    return {"task": scrub(Path(name).name, specs), "options": scrub(options, specs)}


@attrs.define
class LiveTask:
    """A task that is built on first use in each process."""

    source: str | Task
    registry: Registry
    _task: Task | None = None

    @classmethod
    def named_in_suite(cls, entry: dict[str, Any], registry: Registry) -> "LiveTask":
        """A suite may come from anyone, so it can only pick an installed task by its name."""
        name, options = entry["task"], entry["options"]
        if name not in registry.names("tasks") or not _PLAIN.fullmatch(name):
            raise UsageError(f"{name!r} is no installed task")
        for key, value in options.items():
            if not key.isidentifier() or not _PLAIN.fullmatch(value):
                raise UsageError(f"its option {key!r} is no plain word or number")
        return cls(",".join([name, *(f"{k}={v}" for k, v in options.items())]), registry)

    def __reduce__(self) -> tuple[Any, ...]:
        return LiveTask, (self.source, self.registry)

    def get(self) -> Task:
        if self._task is None:
            self._task = load_task(self.source, self.registry)
        return self._task

    def close(self) -> None:
        if self._task is not None and self._task is not self.source:
            self._task.close()
        self._task = None
