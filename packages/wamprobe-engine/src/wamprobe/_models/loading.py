"""From the names that users type to tasks and models."""

import inspect
from functools import partial
from typing import Any

from wamprobe_core import DirectModel, Registry, Task, UsageError, load_attribute
from wamprobe_core._plugins.registry import KINDS
from wamprobe_core.plugin import blame, call_with_options

from .._base.specs import parse_spec
from .loaded import LoadedModel


def load_task(task: str | Task, registry: Registry | None = None) -> Task:
    """A task from `NAME[,key=value...]`, where NAME may also be `file.py:attr` or `module:attr`."""
    if isinstance(task, str):
        task = _build("tasks", *parse_spec(task), registry or Registry())
    if not isinstance(task, Task):
        raise UsageError(f"a task is a name or a wamprobe.Task, not {type(task).__name__}")
    return task


def load_model(source: Any, registry: Registry | None = None) -> LoadedModel:
    """A model from `NAME[,key=value...]`, a class or an object. The caller closes it.

    A URL goes to the adapter that is registered under its scheme, as the option `url`.
    """
    if isinstance(source, LoadedModel):
        return source
    registry, model, model_id = registry or Registry(), source, None
    if isinstance(source, str):
        name, options = parse_spec(source)
        model_id = options.pop("id", None)
        if "://" in name:
            name, options = name.partition("://")[0], {"url": name, **options}
        model = _build("adapters", name, options, registry)
    elif _is_factory(source):
        model = call_with_options(source, {}, "the model")
    if not (callable(getattr(model, "predict", None)) or isinstance(model, DirectModel)):
        advice = ["it needs `capabilities` and `predict(batch)`", registry.hint("adapters", model)]
        raise UsageError(f"{type(model).__name__} is no adapter: {'; '.join(filter(None, advice))}")
    return LoadedModel(source=source, model=model, id=model_id)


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
