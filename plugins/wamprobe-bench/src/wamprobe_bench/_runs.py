"""Loads the runs of a table, and chooses its metrics."""

from collections.abc import Sequence
from pathlib import Path

from wamprobe import RunRecord
from wamprobe.plugin import with_verdicts
from wamprobe_core import Registry, UsageError
from wamprobe_core.plugin import metric_name, suggest

from ._manifest import MANIFEST, PARTS, Failure, Manifest

Runs = dict[RunRecord, str]
"""Each run with the name of its task, which a bench may have chosen."""


def load_runs(
    paths: Sequence[Path], keys: Sequence[str], registry: Registry
) -> tuple[Runs, list[Failure]]:
    """Each run in these run folders and bench folders once, and what failed in the benches."""
    names: dict[Path, str | None] = {}
    runs, failures = {}, []
    for path in paths:
        if (path / MANIFEST).is_file():
            manifest = Manifest.load(path)
            names |= {(path / Path(name).name).resolve(): name for name in manifest.runs}
            failures += manifest.failures
        elif (path / PARTS).is_dir():
            raise UsageError(f"the bench in {path} is unfinished; repeat it with --continue")
        else:
            names.setdefault(path.resolve(), None)
    for path, name in names.items():
        record = with_verdicts(RunRecord.load(path, examples=False), registry)
        runs[record] = name or record.task_title
        for table in record.tables.values():  # Keep in memory only what the table may show.
            table.details.clear()
            for key in list(table.values):
                if key not in (keys or [metric_name(key)]):
                    del table.values[key]
    return runs, failures


def shown_keys(runs: Runs, keys: Sequence[str] = ()) -> list[str]:
    """The metrics to show: `keys`, else those on which the verdicts rest, else all."""
    models = [record.typed.models[id_] for record in runs for id_ in record.own_models]
    known = dict.fromkeys(key for model in models for key in model.metrics)
    if unknown := [key for key in keys if key not in known]:
        raise UsageError(f"no run has the metric {unknown[0]!r}; {suggest(unknown[0], known)}")
    answers = (pair for model in models for pair in enumerate(model.verdict.values()))
    decisive = sorted((n, metric_name(answer.metric)) for n, answer in answers if answer.metric)
    usual = [key for _, key in decisive] or map(metric_name, known)
    return [key for key in dict.fromkeys(keys or usual) if key in known]
