"""`wamprobe report`."""

from pathlib import Path

import click

from .._base.errors import UsageError
from .._base.storage import writing_to
from .._engine.folder import write_reports
from .._record.record import RunRecord
from ._shared import current_registry


@click.command()
@click.argument("run", type=Path)
def report(run: Path) -> None:
    """Rebuild the reports of RUN from its record, without the model."""
    record = RunRecord.load(run)
    with writing_to(run):
        written, failures = write_reports(record, current_registry())
    for path in written:
        click.echo(f"Wrote {path}")
    if failures:
        raise failures[0]
    if not written:
        raise UsageError("no reporter is installed; wamprobe-reports has the usual ones")
