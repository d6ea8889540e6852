"""From the names that users type to tasks, adapters and metrics."""

import hashlib
import importlib
import inspect
import operator
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs

from .._api.card import MetricCard
from .._api.diagnosis import Diagnosis
from .._api.metric import Metric, TaskDiagnostic
from .._api.task import Task
from .._base.errors import ModelError, UsageError, WAMProbeError, blame
from .._base.options import call_with_options, parse_spec, suggest
from .registry import KINDS, Registry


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


def load_attribute(name: str) -> Any:
    """What `file.py:attr` or `package.module:attr` names."""
    location, _, attribute = name.rpartition(":")
    if not location or not attribute or name.endswith(".py"):
        raise UsageError(f"{name!r} does not say what to load; write it as file.py:Name")
    with blame(f"importing {location}"):
        module = _import_file(location) if location.endswith(".py") else _import_module(location)
    try:
        return operator.attrgetter(attribute)(module)
    except AttributeError:
        public = [key for key in vars(module) if not key.startswith("_")]
        raise UsageError(f"{location} has no {attribute!r}; {suggest(attribute, public)}") from None


def _import_module(name: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise UsageError(f"there is no module {name!r}; a file needs its .py") from None
        raise


def _import_file(location: str) -> ModuleType:
    path = Path(location).expanduser().resolve()
    if not path.is_file():
        raise UsageError(f"there is no file {location}")
    # Named by content and compiled afresh, so that an edited file is never served stale.
    source = path.read_bytes()
    name = f"_wamprobe_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.insert(0, str(path.parent))
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


@attrs.define
class Instruments:
    """The chosen metrics, task diagnostics and diagnoses, by name."""

    metrics: dict[str, Metric] = attrs.field(factory=dict)
    diagnostics: dict[str, TaskDiagnostic] = attrs.field(factory=dict)
    diagnoses: dict[str, Diagnosis] = attrs.field(factory=dict)
    triggers: dict[str, set[str]] = attrs.field(factory=dict)
    """For each diagnosis, the metrics that share a pack with it."""
    broken: dict[str, str] = attrs.field(factory=dict)
    """Default metrics and diagnoses that failed to load, with the reason."""

    @property
    def cards(self) -> dict[str, MetricCard]:
        cards = {name: metric.card for name, metric in self.metrics.items()}
        return cards | {name: diagnostic.card for name, diagnostic in self.diagnostics.items()}

    def add(self, metric: object, name: str | None = None) -> None:
        if not isinstance(metric, Metric | TaskDiagnostic):
            raise UsageError(f"metric {name!r} has no card; build it as a wamprobe.Metric")
        if name not in (None, metric.card.name):
            raise UsageError(f"metric {name!r} has the card of {metric.card.name!r}")
        if isinstance(metric, Metric):
            self.metrics[metric.card.name] = metric
        else:
            self.diagnostics[metric.card.name] = metric


def load_instruments(
    choices: Iterable[str | Metric | TaskDiagnostic], registry: Registry
) -> Instruments:
    """Build the named metrics and packs; with no choice, all that run by default."""
    instruments = Instruments()
    choices = list(choices)
    for choice in choices:
        if isinstance(choice, str):
            for name, options in _named_metrics(choice, registry).items():
                instruments.add(registry.create("metrics", name, options), name)
        else:
            instruments.add(choice)
    defaults = [] if choices else [f for f in registry.factories("metrics") if f.default]
    for factory in defaults:
        registry.find("metrics", factory.name)  # A name claimed twice stops the run.
        try:
            instruments.add(registry.create("metrics", factory.name), factory.name)
        except WAMProbeError as error:
            instruments.broken[factory.name] = f"its plugin is broken: {error}"
    for factory in registry.factories("findings"):
        members = {name for pack in factory.packs for name in registry.names("metrics", pack)}
        if triggers := set(instruments.metrics) & (members or set(instruments.metrics)):
            try:
                instruments.diagnoses[factory.name] = registry.create("findings", factory.name)
                instruments.triggers[factory.name] = triggers
            except ModelError as error:
                instruments.broken[factory.name] = f"its plugin is broken: {error}"
    return instruments


def _named_metrics(text: str, registry: Registry) -> dict[str, dict[str, str]]:
    """Options by metric, from `A,B,key=value,PACK`. An option belongs to the name before it."""
    chosen: dict[str, dict[str, str]] = {}
    latest: list[str] = []
    for token in filter(None, map(str.strip, text.split(","))):
        key, is_option, value = token.partition("=")
        if not is_option:
            latest = registry.names("metrics", pack=token) or [token]
            chosen.update({name: chosen.get(name, {}) for name in latest})
        elif len(latest) == 1:
            chosen[latest[0]][key] = value
        else:
            raise UsageError(f"the option {key!r} must follow the name of one metric")
    if not chosen:
        raise UsageError("no metric is named; leave --metrics out to get all that apply")
    return chosen
