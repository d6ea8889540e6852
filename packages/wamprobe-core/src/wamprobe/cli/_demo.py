"""`wamprobe demo`."""

import itertools
from pathlib import Path

import attrs
import click

from .._base.errors import UsageError
from .._engine.evaluation import Evaluation
from .._engine.folder import RunFolder
from .._record.terminal import format_overview
from ._shared import RunOptions, current_registry, execute, run_options


@click.command()
@click.option("--contexts", default=24, show_default=True, help="Start states per task.")
@click.option("--seed", default=0, show_default=True)
@run_options
def demo(contexts: int, seed: int, options: RunOptions) -> None:
    """Probe the reference models on the analytic tasks, with one run folder per task."""
    registry = current_registry()
    tasks = registry.names("tasks", pack="demo")
    models = registry.names("adapters", pack="reference")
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
        execute(evaluation, attrs.evolve(options, output=parent / task), format_overview)
        click.echo()
    click.echo("Each folder has the intervals and the other metrics: open its report.html.")
