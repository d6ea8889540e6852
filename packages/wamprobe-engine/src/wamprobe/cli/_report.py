"""`wamprobe report`."""

from pathlib import Path

import click

from wamprobe_core import UsageError

from .._base.storage import writing_to
from .._engine.folder import write_reports
from .._record.record import RunRecord
from .._record.verdict import with_verdicts
from ._shared import all_option, current_registry, describe_run


@click.command()
@click.argument("run", type=Path)
@all_option
def report(run: Path) -> None:
    """Print the verdict of RUN and rebuild its reports from its record, without the model."""
    record = with_verdicts(RunRecord.load(run), current_registry())
    click.echo(f"{describe_run(record)}\n")
    with writing_to(run):
        written, failures = write_reports(record, current_registry())
    for path in written:
        click.echo(f"Wrote {path}")
    if failures:
        raise failures[0]
    if not written:
        raise UsageError("no reporter is installed; the default install has the usual ones")
