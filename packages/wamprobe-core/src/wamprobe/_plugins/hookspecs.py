"""The plugin surface. Each hook lists named, lazy factories and does nothing else."""

import pkgutil
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import pluggy

hookspec = pluggy.HookspecMarker("wamprobe")
hookimpl = pluggy.HookimplMarker("wamprobe")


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
    """Group names. `--metrics` accepts them, and a diagnosis runs with its packs' metrics."""
    default: bool = True
    """False for a metric that runs only when asked for, as one that needs a download must."""

    def load(self) -> Callable[..., Any]:
        target = pkgutil.resolve_name(self.build) if isinstance(self.build, str) else self.build
        return target if callable(target) else lambda: target


@hookspec
def wamprobe_adapters() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Models: each builds a `WAMAdapter`."""


@hookspec
def wamprobe_metrics() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds a `Metric` or a `TaskDiagnostic`."""


@hookspec
def wamprobe_tasks() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds a `Task`."""


@hookspec
def wamprobe_reporters() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds a `Reporter`."""


@hookspec
def wamprobe_findings() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds a `Diagnosis`."""


@hookspec
def wamprobe_commands() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each names a `click.Command`."""


@hookspec
def wamprobe_executors() -> Iterable[Factory]:  # type: ignore[empty-body]
    """Each builds an `Executor`."""
