"""`wamprobe report`."""

from pathlib import Path
from typing import Any

import click

from wamprobe_core import UsageError

from .._base.progress import printable
from .._base.storage import writing_to
from .._engine.folder import write_reports
from .._record.record import RunRecord
from .._record.verdict import with_verdicts
from ._shared import all_option, current_registry, describe_run


@click.command()
@click.argument("run", type=Path)
@all_option
@click.option(
    "--filmstrip",
    type=Path,
    metavar="FILE",
    help="Write only true and predicted frames, to a .pdf or .png. The options below choose them.",
)
@click.option("--model", metavar="ID", help="[default: the run's own model]")
@click.option("--context", metavar="KIND", help="typical [default], worst, worst-2 or worst-3.")
@click.option("--branch", metavar="NAME", help="[default: the one that is farthest off]")
@click.option("--camera", metavar="NAME", help="[default: the model's worst]")
@click.option("--frames", type=click.IntRange(min=1), help="The most steps to show [default: 6].")
def report(run: Path, filmstrip: Path | None, **choices: Any) -> None:
    """Print the verdict of RUN and rebuild its reports from its record, without the model."""
    record = with_verdicts(RunRecord.load(run), current_registry())
    choices = {name: value for name, value in choices.items() if value is not None}
    if filmstrip:
        _write_filmstrip(record, filmstrip, choices)
        return
    if choices:
        raise UsageError(f"--{next(iter(choices))} chooses the frames of --filmstrip FILE")
    click.echo(f"{describe_run(record)}\n")
    with writing_to(run):
        written, failures = write_reports(record, current_registry())
    for path in written:
        click.echo(f"Wrote {path}")
    if failures:
        raise failures[0]
    if not written:
        raise UsageError("no reporter is installed; the default install has the usual ones")


def _write_filmstrip(record: RunRecord, path: Path, choices: dict[str, Any]) -> None:
    registry = current_registry()
    writers = (registry.create("reporters", name).filmstrip for name in registry.names("reporters"))
    if not (write := next(filter(None, writers), None)):
        raise UsageError("no installed reporter draws filmstrips; the default install has one")
    click.echo(printable(f"Wrote {path}: {write(record, path, **choices)}"))
