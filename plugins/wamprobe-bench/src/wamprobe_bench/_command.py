"""`wamprobe bench` and `wamprobe table`."""

import itertools
from pathlib import Path

import attrs
import click

from wamprobe.cli import (
    current_registry,
    describe_run,
    model_option,
    run_options,
    show_bill,
    wants_all,
)
from wamprobe.plugin import RunOptions, format_overview, printable, writing_to
from wamprobe_core import UsageError
from wamprobe_core.plugin import QUESTIONS, digest, replacing, slug

from ._bench import INDEX, MANIFEST, evaluation_of, is_unfinished, run_bench
from ._figures import check_figure_path, write_figures
from ._formats import FORMATS, as_html
from ._suites import Suite, load_suite
from ._table import load_runs, make_table


@click.command()
@click.argument("suite")
@model_option
@run_options
def bench(suite: str, models: tuple[str, ...], options: RunOptions) -> None:
    """Probe every model on every task of SUITE: toy-1, sim-1 or a TOML file.

    In a model, {task} stands for each task's name. A model that fails on one task is shown as
    failed, and the rest goes on. The same command continues, and tries again what failed.
    """
    loaded, registry = load_suite(suite), current_registry()
    if options.dry_run:
        for task, model in itertools.product(loaded.tasks, models):
            show_bill(evaluation_of(task, model, registry), options)
            click.echo()
        return
    folder = options.output or _new_folder(loaded, models)
    manifest = run_bench(loaded, models, folder, options, registry)
    runs, failures = load_runs([folder])
    table = make_table(runs, failures, (), None, registry)
    page = as_html(
        table,
        "index.html.jinja",
        suite=loaded.name,
        runs=runs,
        failures=failures,
        questions=QUESTIONS,
    )
    with writing_to(folder), replacing(folder / INDEX) as file:
        file.write(page.encode(errors="backslashreplace"))
    for run in runs if wants_all() else ():
        click.echo(f"{describe_run(run.record)}\n")
    rows = [
        (f"{r.task}: {id_}", model) for r in runs for id_, model in r.record.typed.models.items()
    ]
    click.echo(format_overview(rows))
    for failure in failures:
        click.echo(printable(f"{failure.task}: {failure.model} failed"))
    click.echo(f"\n{printable(f'Saved in {folder}. Open {folder / INDEX}')}")
    if manifest.failures:
        click.get_current_context().exit(max(f.exit_status for f in manifest.failures))


def _new_folder(suite: Suite, models: tuple[str, ...]) -> Path:
    """A folder named after the work, so that the same command finds its unfinished one again."""
    stem = f"{slug(suite.name)}-{digest([attrs.asdict(suite), models])[:8]}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    folders = (Path("runs", name) for name in names)
    return next(f for f in folders if is_unfinished(f) or not (f / MANIFEST).exists())


@click.command()
@click.argument("runs", nargs=-1, required=True, type=Path)
@click.option("--format", "form", type=click.Choice(list(FORMATS)), default="md", show_default=True)
@click.option("--metrics", default="", metavar="A,B", help="[default: those of the verdicts]")
@click.option(
    "--group",
    metavar="REGEX",
    help="Models whose ids give the same match, or first group, are seeds of one method.",
)
@click.option("--figure", type=Path, metavar="FILE", help="Also draw each metric, as .pdf or .svg.")
def table(
    runs: tuple[Path, ...], form: str, metrics: str, group: str | None, figure: Path | None
) -> None:
    """Print one table of RUNS, which are run folders or bench folders.

    It marks the best value on each task, and those that a paired test cannot tell from it.
    """
    if figure:
        check_figure_path(figure)
    keys = list(dict.fromkeys(filter(None, map(str.strip, metrics.split(",")))))
    made = make_table(*load_runs(runs), keys, group, current_registry())
    if not made.blocks:
        raise UsageError("no model finished in these runs")
    click.echo(FORMATS[form](made), nl=False)
    for path in write_figures(made, figure) if figure else ():
        click.echo(printable(f"Wrote {path}"), err=True)
