"""From the names that users type to tasks and models."""

import inspect
from functools import partial
from typing import Any

from wamprobe_core import Registry, Task, UsageError, load_attribute
from wamprobe_core._plugins.registry import KINDS
from wamprobe_core.plugin import blame, call_with_options

from .._base.specs import parse_spec


def load_task(task: str | Task, registry: Registry | None = None) -> Task:
    """A task from `NAME[,key=value...]`, where NAME may also be `file.py:attr` or `module:attr`."""
    if isinstance(task, str):
        task = _build("tasks", *parse_spec(task), registry or Registry())
    if not isinstance(task, Task):
        raise UsageError(f"a task is a name or a wamprobe.Task, not {type(task).__name__}")
    return task


def load_adapter(model: Any, registry: Registry | None = None) -> tuple[Any, str | None]:
    """An adapter, and the id that its option `id=` gives it.

    A URL goes to the adapter that is registered under its scheme, as the option `url`.
    """
    if not isinstance(model, str):
        return (call_with_options(model, {}, "the model") if _is_factory(model) else model), None
    name, options = parse_spec(model)
    model_id = options.pop("id", None)
    scheme, is_url, _ = name.partition("://")
    if is_url:
        name, options = scheme, {"url": name, **options}
    return _build("adapters", name, options, registry or Registry()), model_id


def _is_factory(target: Any) -> bool:
    return inspect.isclass(target) or inspect.isroutine(target) or isinstance(target, partial)


def _build(kind: str, name: str, options: dict[str, str], registry: Registry) -> Any:
    if ":" not in name and not name.endswith(".py"):
        return registry.create(kind, name, options)
    what = f"{KINDS[kind]} {name!r}"
    target = load_attribute(name)
    if _is_factory(target):
        with blame(what):
            return call_with_options(target, options, what)
    if options:
        raise UsageError(f"{what} is a finished object and takes no option {next(iter(options))!r}")
    return target
