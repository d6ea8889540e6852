"""The plugin surface. Each hook lists named, lazy factories and does nothing else."""

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import attrs
import pluggy

from .._api.reader import Reader

hookspec = pluggy.HookspecMarker("wamprobe")
hookimpl = pluggy.HookimplMarker("wamprobe")
"""The decorator for a plugin's hooks."""


@attrs.frozen
class Factory:
    """How to make one named thing.

    `build` is a callable that takes the thing's options, or the thing itself. Written as
    "module:attribute", it is imported on first use.
    """

    name: str
    build: Any
    summary: str = ""
    packs: tuple[str, ...] = ()
    """Group names. `--metrics` accepts them, and a diagnosis runs with its packs' metrics.
    A diagnosis may also name single metrics here."""
    default: bool = True
    """False for a metric that runs only when asked for, as one that needs a download must."""
    role: Literal["reference", "mark"] | None = None
    """For a model: a "reference" is one whose order the cards state. A "mark" is a reference that
    is also computed beside every model, to show what its numbers mean."""

    def load(self) -> Callable[..., Any]:
        target = pkgutil.resolve_name(self.build) if isinstance(self.build, str) else self.build
        return target if callable(target) else lambda: target


def lazy_exports(package: str, **modules: str) -> Callable[[str], Any]:
    """A package's `__getattr__`, which imports each name from its submodule on first use.

    Every command imports every plugin, so a plugin should import only what its hooks need.
    """

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return pkgutil.resolve_name(f"{package}.{modules[name]}:{name}")

    return find


@attrs.frozen
class Hint:
    """Advice for a user who asked for something that cannot be loaded."""

    advise: Callable[[str, object], str | None]
    """Gets the kind, such as "tasks", and the unknown name or the unusable object."""


@hookspec
def wamprobe_adapters() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds a model: a `WAMAdapter` or a `DirectModel`."""


@hookspec
def wamprobe_readers() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds a `Reader`. That happens at every start, so it must import nothing heavy."""


@hookspec
def wamprobe_metrics(readers: Sequence[Reader]) -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds a `Metric`, a `SetMetric` or a `TaskDiagnostic`. The argument is optional."""


@hookspec
def wamprobe_tasks() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds a `Task`."""


@hookspec
def wamprobe_reporters() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds a `Reporter`."""


@hookspec
def wamprobe_findings(readers: Sequence[Reader]) -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds a `Diagnosis`. The argument is optional."""


@hookspec
def wamprobe_commands() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each names a `click.Command`."""


@hookspec
def wamprobe_executors() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds an `Executor`."""


@hookspec
def wamprobe_hints() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds a `Hint`."""


@hookspec
def wamprobe_rules(readers: Sequence[Reader]) -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds a list of `Rule`s, by which metrics answer the verdict's questions."""
