"""Loads runs for a table, keeping only the metrics that it shows."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import attrs

from wamprobe import RunRecord
from wamprobe.plugin import with_verdicts
from wamprobe_core import Registry, UsageError
from wamprobe_core.plugin import metric_name, suggest

from ._manifest import MANIFEST, PARTS, Failure, Manifest

FLOOR = "copy-last"
"""The reference baseline that a table shows below the models."""


@attrs.frozen(eq=False)
class Run:
    """A loaded run, and the name of its task in the bench that it belongs to."""

    record: RunRecord
    task: str


def find_runs(paths: Sequence[Path]) -> tuple[dict[Path, str | None], list[Failure]]:
    """Each run folder once, with its task's name if a bench gave it one, and what failed."""
    names: dict[Path, str | None] = {}
    failures = []
    for path in paths:
        if (path / MANIFEST).is_file():
            manifest = Manifest.load(path)
            names |= {(path / name).resolve(): name for name in manifest.runs}
            failures += manifest.failures
        elif (path / PARTS).is_dir():
            raise UsageError(f"the bench in {path} is unfinished; repeat it with --continue")
        else:
            names.setdefault(path.resolve(), None)
    return names, failures


def load_runs(
    names: dict[Path, str | None], keys: Sequence[str], registry: Registry
) -> tuple[list[Run], list[str]]:
    """The runs, and the keys to show: `keys`, else those on which the verdicts rest, else all."""
    decisive: set[tuple[int, str]] = set()
    known: dict[str, None] = {}

    def shown() -> list[str]:
        usual = [key for _, key in sorted(decisive)] or [k for k in known if k == metric_name(k)]
        return list(dict.fromkeys(keys or usual))

    def load(path: Path) -> tuple[RunRecord, set[str]]:
        record = with_verdicts(RunRecord.load(path, examples=False), registry)
        for model in map(record.typed.models.__getitem__, record.own_models):
            known.update(dict.fromkeys(model.metrics))
            answers = enumerate(model.verdict.values())
            decisive.update((n, metric_name(a.metric)) for n, a in answers if a.metric)
        return _only(record, kept := set(shown())), kept

    loaded = {path: load(path) for path in names}
    if unknown := [key for key in keys if key not in known]:
        raise UsageError(f"no run has the metric {unknown[0]!r}; {suggest(unknown[0], known)}")
    keys = [key for key in shown() if key in known]
    runs = []
    for path, (record, kept) in loaded.items():
        whole = record if kept >= set(keys) else load(path)[0]  # A later run added a key.
        runs.append(Run(whole, names[path] or whole.task_title))
    return runs, keys


def _only(record: RunRecord, keys: Collection[str]) -> RunRecord:
    def kept(by_key: dict[str, Any]) -> dict[str, Any]:
        return {key: item for key, item in by_key.items() if key in keys}

    def entries(by_key: dict[str, Any]) -> dict[str, Any]:
        return {key: {**entry, "curve": None} for key, entry in kept(by_key).items()}

    models = {
        id_: model
        | {"metrics": entries(model["metrics"]), "skipped": {}, "verdict": {}}
        | {"findings": [{**finding, "evidence": []} for finding in model["findings"]]}
        | {"marks": {FLOOR: entries(model["marks"].get(FLOOR, {}))}}
        for id_, model in record.summary["models"].items()
    }
    cards = {name: record.summary["cards"].get(name) for name in map(metric_name, keys)}
    summary = record.summary | {"models": models, "cards": {n: c for n, c in cards.items() if c}}
    tables = {id_: type(t)(kept(t.values), kept(t.weights)) for id_, t in record.tables.items()}
    return RunRecord(summary, record.context_ids, tables, {}, record.path, record.episodes)
