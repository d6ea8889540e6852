"""`wamprobe demo`."""

import itertools
from pathlib import Path

import attrs
import click

from wamprobe import RunRecord, UsageError
from wamprobe.cli import current_registry, execute, run_options
from wamprobe.plugin import (
    Evaluation,
    RunFolder,
    RunOptions,
    format_number,
    format_table,
)


@click.command()
@click.option("--contexts", default=24, show_default=True, help="Start states per task.")
@click.option("--seed", default=0, show_default=True)
@run_options
def demo(contexts: int, seed: int, options: RunOptions) -> None:
    """Probe the reference models on the analytic tasks, with one run folder per task."""
    registry = current_registry()
    tasks = registry.names("tasks", pack="demo")
    models = registry.references()
    if not tasks or not models:
        raise UsageError("the demo needs wamprobe-tasks-analytic and wamprobe-adapter-baselines")
    folders = (Path("runs", f"demo-{number}") for number in itertools.count(1))
    parent = options.output or next(folder for folder in folders if not folder.exists())
    evaluations = [
        Evaluation(task=task, models=models, contexts=contexts, seed=seed, registry=registry)
        for task in tasks
    ]
    for task in tasks:
        with RunFolder(parent / task, registry, options.overwrite):
            pass  # Every folder is checked before any work.
    for task, evaluation in zip(tasks, evaluations, strict=True):
        execute(evaluation, attrs.evolve(options, output=parent / task), _overview)
        click.echo()
    click.echo("Each folder has the intervals and the other metrics: open its report.html.")


def _overview(record: RunRecord) -> str:
    """One line per model, with the headline metrics and the ids of its findings."""
    models = record.typed.models
    present = dict.fromkeys(key for model in models.values() for key in model.metrics)
    keys = [key for key in present if "/" not in key and record.card(key).headline] or list(present)
    rows = [["model", *keys, "findings"]]
    for id_, model in models.items():
        entries = [model.metrics.get(key) for key in keys]
        cells = [f"{format_number(e.value)} (n={e.n})" if e else "-" for e in entries]
        rows.append([id_, *cells, ", ".join(finding.id for finding in model.findings)])
    return f"{record.heading}\n{format_table(rows)}"
