"""`wamprobe bench` and `wamprobe table`."""

import itertools
from pathlib import Path

import attrs
import click

from wamprobe import RunRecord
from wamprobe.cli import (
    current_registry,
    describe_run,
    model_option,
    run_options,
    show_cost,
    wants_all,
)
from wamprobe.plugin import RunOptions, format_overview, numbered_folders, printable, saving
from wamprobe_core import UsageError
from wamprobe_core.plugin import QUESTIONS, digest, slug

from ._bench import claimed, model_folders, run_bench
from ._figures import write_figures
from ._formats import FORMATS, as_html
from ._manifest import INDEX, MANIFEST, PARTS
from ._runs import load_runs, shown_keys
from ._suites import Suite, load_suite
from ._table import make_table


@click.command()
@click.argument("suite")
@model_option
@run_options
def bench(suite: str, models: tuple[str, ...], options: RunOptions) -> None:
    """Probe every model on every task of SUITE: toy-1, sim-1 or a TOML file.

    In a model, {task} stands for each task's name. A model that fails on one task is shown as
    failed, and the rest goes on. --continue keeps what is done, and tries again what failed.
    """
    loaded, registry = load_suite(suite), current_registry()
    if options.dry_run:
        for task, model in itertools.product(loaded.tasks, models):
            show_cost(task.evaluation(model, registry))
            click.echo()
        return
    named = model_folders(models)
    folder = options.output or _new_folder(loaded, models, options.continue_)
    with claimed(folder, loaded, options, registry):
        manifest = run_bench(loaded, named, folder, options, registry)
        runs = {RunRecord.load(folder / name, examples=False): name for name in manifest.runs}
        failures = manifest.failures
        table = make_table(runs, failures, shown_keys(runs), None)
        shown = {"suite": loaded.name, "runs": runs, "failures": failures, "questions": QUESTIONS}
        page = as_html(table, "index.html.jinja", **shown)
        with saving(folder / INDEX) as file:
            file.write(page.encode(errors="backslashreplace"))
        manifest.save(folder)  # Last, since it marks the bench as finished.
    for run in runs if wants_all() else ():
        click.echo(f"{describe_run(run)}\n")
    rows = [(f"{runs[run]}: {id_}", m) for run in runs for id_, m in run.typed.models.items()]
    click.echo(format_overview(rows))
    for failure in failures:
        click.echo(printable(f"{failure.task}: {failure.model} failed"))
    click.echo(f"\n{printable(f'Saved in {folder}. Open {folder / INDEX}')}")
    if failures:
        click.get_current_context().exit(max(failure.exit_status for failure in failures))


def _new_folder(suite: Suite, models: tuple[str, ...], continuing: bool) -> Path:
    """A folder named after the work, so that the same command finds it again."""
    stem = Path("runs", f"{slug(suite.name)}-{digest([attrs.asdict(suite), models])[:8]}")
    folders = numbered_folders(stem, continuing)
    return next(
        f for f in folders if (continuing and (f / PARTS).is_dir()) or not (f / MANIFEST).exists()
    )


@click.command()
@click.argument("runs", nargs=-1, required=True, type=Path)
@click.option("--format", "form", type=click.Choice(list(FORMATS)), default="md", show_default=True)
@click.option("--metrics", default="", metavar="A,B", help="[default: those of the verdicts]")
@click.option(
    "--columns", type=click.Choice(["tasks", "metrics"]), default="tasks", show_default=True
)
@click.option(
    "--group",
    metavar="REGEX",
    help="Models whose ids give the same match, or first group, are seeds of one method. "
    "It also shows each method's difference from the best.",
)
@click.option("--figure", type=Path, metavar="FILE", help="Also draw each metric, as .pdf or .svg.")
def table(
    runs: list[Path], form: str, metrics: str, columns: str, group: str | None, figure: Path | None
) -> None:
    """Print one table of RUNS, which are run folders or bench folders.

    It marks the best value on each task, and those that a paired test cannot tell from it.
    """
    keys = list(filter(None, map(str.strip, metrics.split(","))))
    loaded, failures = load_runs(runs, keys, current_registry())
    made = make_table(loaded, failures, shown_keys(loaded, keys), group)
    if not made.columns:
        raise UsageError("no model finished in these runs")
    for path in write_figures(made, figure) if figure else ():
        click.echo(printable(f"Wrote {path}"), err=True)
    click.echo(FORMATS[form](attrs.evolve(made, by_task=columns == "metrics")), nl=False)
