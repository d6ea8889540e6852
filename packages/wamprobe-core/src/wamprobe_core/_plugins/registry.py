"""Finds plugins, and makes things by kind and name."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from .._api.reader import Reader
from .._base.errors import UsageError, blame
from .._base.options import call_with_options, suggest
from . import hookspecs
from .hookspecs import Factory

KINDS = {
    "adapters": "model",
    "metrics": "metric",
    "readers": "reader",
    "tasks": "task",
    "reporters": "reporter",
    "findings": "diagnosis",
    "commands": "command",
    "executors": "executor",
    "hints": "hint",
    "rules": "set of rules",
}


class Plugin:
    """What one entry point adds, or why it failed to load."""

    def __init__(self, distribution: str, version: str | None, source: object) -> None:
        self.distribution, self.version = distribution, version
        self.error: str | None = None
        self.factories: dict[str, tuple[Factory, ...]] = {}
        self.readers: list[Reader] = []
        # A manager of its own, so that one plugin's failure is not another's.
        self._manager = pluggy.PluginManager("wamprobe")
        self._manager.add_hookspecs(hookspecs)
        with self._noting_failure():
            self._manager.register(source.load() if isinstance(source, EntryPoint) else source)
            self._manager.check_pending()
            self.readers = [_reader(factory) for factory in self._listed("readers", ())]

    def list_factories(self, readers: Sequence[Reader]) -> None:
        """Call its hooks, which are given the `readers` of all plugins."""
        with self._noting_failure():
            listed = {} if self.error else {kind: self._listed(kind, readers) for kind in KINDS}
            self.factories = {kind: factories for kind, factories in listed.items() if factories}

    def _listed(self, kind: str, readers: Sequence[Reader]) -> tuple[Factory, ...]:
        results = getattr(self._manager.hook, f"wamprobe_{kind}")(readers=readers)
        listed = tuple(factory for result in results for factory in result)
        if not all(isinstance(factory, Factory) for factory in listed):
            raise TypeError(f"wamprobe_{kind} must list wamprobe.Factory objects")
        return listed

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.error = f"{type(error).__name__}: {error}"


class Registry:
    """The installed plugins, or exactly the given ones. The engine's own is always there.

    `WAMPROBE_PLUGINS`, a comma-separated list of distributions, limits which installed ones load.
    """

    def __init__(self, plugins: Iterable[object] | None = None) -> None:
        self._given = None if plugins is None else tuple(plugins)
        self.plugins = [Plugin(*source) for source in self._sources()]
        self.readers = {reader.name: reader for each in self.plugins for reader in each.readers}
        """Every plugin's readers by name. They are built first, as metrics are listed for each."""
        for plugin in self.plugins:
            plugin.list_factories(list(self.readers.values()))

    def _sources(self) -> Iterator[tuple[str, str | None, object]]:
        entries = entry_points()
        for entry in entries.select(group="wamprobe.builtin"):
            assert entry.dist
            yield entry.dist.name, entry.dist.version, entry
        if self._given is not None:
            for plugin in self._given:
                yield getattr(plugin, "__name__", type(plugin).__name__), None, plugin
            return
        allowed = os.environ.get("WAMPROBE_PLUGINS")
        for entry in sorted(entries.select(group="wamprobe"), key=lambda e: e.name):
            assert entry.dist
            fields = entry.dist.metadata
            if allowed is None or fields["Name"] in allowed.replace(" ", "").split(","):
                yield fields["Name"], fields["Version"], entry

    def __reduce__(self) -> tuple[Any, ...]:
        return Registry, (self._given,)  # A worker finds its own plugins.

    def factories(self, kind: str) -> list[Factory]:
        return [factory for plugin in self.plugins for factory in plugin.factories.get(kind, ())]

    def names(self, kind: str, pack: str | None = None) -> list[str]:
        chosen = (f for f in self.factories(kind) if pack is None or pack in f.packs)
        return list(dict.fromkeys(factory.name for factory in chosen))

    def references(self, marks_only: bool = False) -> list[str]:
        """The names of the reference models, or of those that are marks too."""
        roles = ("mark",) if marks_only else ("mark", "reference")
        return list(dict.fromkeys(f.name for f in self.factories("adapters") if f.role in roles))

    def hint(self, kind: str, subject: object) -> str | None:
        """The first advice that a plugin has on an unknown name or an unusable object."""
        hints = (self.create("hints", name) for name in self.names("hints"))
        return next(filter(None, (hint.advise(kind, subject) for hint in hints)), None)

    def find(self, kind: str, name: str) -> tuple[Plugin, Factory]:
        claims = [
            (plugin, factory)
            for plugin in self.plugins
            for factory in plugin.factories.get(kind, ())
            if factory.name == name
        ]
        if len(claims) > 1:
            owners = " and ".join(plugin.distribution for plugin, _ in claims)
            raise UsageError(f"the {KINDS[kind]} {name!r} is claimed by {owners}; uninstall one")
        if not claims:
            raise UsageError(self._unknown(kind, name))
        return claims[0]

    def create(self, kind: str, name: str, options: Mapping[str, str] | None = None) -> Any:
        """Build one thing from options as the command line gives them."""
        what = f"{KINDS[kind]} {name!r}"
        with blame(what):
            return call_with_options(self.find(kind, name)[1].load(), options or {}, what)

    def _unknown(self, kind: str, name: str) -> str:
        known = set(self.names(kind))
        if kind == "metrics":
            known.update(pack for factory in self.factories(kind) for pack in factory.packs)
        advice = self.hint(kind, name) or suggest(name, known)
        broken = "".join(
            f"\nThe plugin {plugin.distribution} failed to load: {plugin.error}"
            for plugin in self.plugins
            if plugin.error
        )
        return f"unknown {KINDS[kind]} {name!r}; {advice}{broken}"


def _reader(factory: Factory) -> Reader:
    reader = factory.load()()
    if not isinstance(reader, Reader) or reader.name != factory.name:
        raise TypeError(f"{factory.name!r} must build a wamprobe.Reader with that name")
    return reader
