"""The `rank-study` command."""

import json
from pathlib import Path
from typing import Any

import click

from wamprobe import RunRecord
from wamprobe.plugin import saving
from wamprobe_core import UsageError

from ._board import Board
from ._cells import matching
from ._direction import set_directions
from ._ewmbench import ewmbench_board
from ._render import as_html, as_text
from ._run import board_from_run
from ._sheet import read_sheet
from ._study import study_board
from ._table import board_from_sheet

_DECIMAL_MARKS = {"point": ".", "comma": ","}


@click.command("rank-study")
@click.argument("table")
@click.option("--x", metavar="COLUMN", help="The column that may flatter, such as appearance.")
@click.option("--y", metavar="COLUMN", help="The column to hold it against, such as dynamics.")
@click.option(
    "--lower-is-better",
    metavar="COLUMN",
    multiple=True,
    help="Rank this column's smallest value first. Takes a name, x or y, and can be repeated.",
)
@click.option(
    "--higher-is-better",
    metavar="COLUMN",
    multiple=True,
    help="The opposite. Without either, the heading decides: FVD, MSE or a ↓ mean lower.",
)
@click.option("--reference", metavar="MODEL", help="Give gaps to this row [default: best on y].")
@click.option("--names", metavar="COLUMN", help="The column of model names [default: inferred].")
@click.option(
    "--decimal",
    type=click.Choice(list(_DECIMAL_MARKS)),
    help="The decimal mark, for a table in which 1,234 could be read two ways.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Seeds a long table's null.")
@click.option("--json", "json_output", is_flag=True, help="Print JSON in place of text.")
@click.option(
    "--output",
    type=Path,
    metavar="DIR",
    help="Also write rank-study.html and rank-study.json here, or just the page to FILE.html.",
)
@click.option("--overwrite", is_flag=True, help="Replace those files if they exist.")
def rank_study(
    lower_is_better: tuple[str, ...],
    higher_is_better: tuple[str, ...],
    reference: str | None,
    seed: int,
    json_output: bool,
    output: Path | None,
    overwrite: bool,
    **source: Any,
) -> None:
    """Measure how far two columns of a leaderboard agree.

    TABLE is `ewmbench` (built in), a CSV or TSV file, or a run folder with several models.
    """
    files = _output_files(output, overwrite) if output else []
    board = _read_board(**source)
    set_directions(board, lower_is_better, higher_is_better)
    if reference:
        if len(found := matching(reference, board.models)) != 1:
            raise UsageError(f"--reference takes one of {', '.join(board.models)}.")
        board.reference = board.models[found[0]]
    study, agreement = study_board(board, seed)
    document = json.dumps(study, indent=2, allow_nan=False)
    for path in files:
        text = document if path.suffix == ".json" else as_html(board, study, agreement)
        with saving(path) as file:
            file.write(f"{text}\n".encode(errors="backslashreplace"))
    click.echo(document if json_output else as_text(board, study))
    if files:
        click.echo(f"\nWrote {' and '.join(map(str, files))}", err=True)


def _read_board(
    table: str, x: str | None, y: str | None, names: str | None, decimal: str | None
) -> Board:
    if table.casefold() == "ewmbench":
        return ewmbench_board(x, y)
    path = Path(table)
    if path.is_dir() or path.name == "summary.json":
        return board_from_run(RunRecord.load(path, examples=False), x, y)
    sheet = read_sheet(path, [column for column in (x, y) if column])
    if not (x and y):
        raise UsageError(
            f"name two columns of {path.name} with --x and --y. {sheet.list_columns()}"
        )
    return board_from_sheet(sheet, x, y, names=names, decimal=_DECIMAL_MARKS.get(decimal or ""))


def _output_files(output: Path, overwrite: bool) -> list[Path]:
    is_page = output.suffix.lower() in (".html", ".htm")
    files = [output] if is_page else [output / "rank-study.html", output / "rank-study.json"]
    for path in files:
        if path.exists() and not overwrite:
            raise UsageError(f"{path} exists. Choose another --output, or pass --overwrite.")
    return files
