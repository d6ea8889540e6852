"""Finds the header and the rows in a CSV, TSV or Markdown table as people save them."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import attrs
from bs4.dammit import UnicodeDammit

from wamprobe_core import UsageError

from ._cells import figure, matching, plain

MAX_BYTES = 2_000_000
MAX_ROWS = 2_000
_MAX_TITLE_ROWS = 100


@attrs.frozen
class SheetRow:
    line: int
    cells: tuple[str, ...]
    swallows_rows: bool
    """Whether an unclosed quotation mark makes one of its cells include the rows below."""

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def has_figures(self) -> bool:
        return any(map(figure, self.cells))


@attrs.frozen
class Sheet:
    """A header and the rows below it. Cells are plain text, and empty rows are gone."""

    name: str
    separator: str
    header: SheetRow
    rows: tuple[SheetRow, ...]

    def column(self, wanted: str) -> int:
        found = matching(wanted, self.header.cells)
        if not found:
            raise UsageError(f"{self.name} has no column {wanted!r}. {self.list_columns()}")
        if len(found) > 1:
            places = " and ".join(str(column + 1) for column in found)
            raise UsageError(f"{self.name}: {wanted!r} heads columns {places}. Rename one.")
        return found[0]

    def list_columns(self) -> str:
        return f"Its columns are: {', '.join(filter(None, self.header.cells))}."

    def error(self, row: SheetRow, problem: str) -> UsageError:
        return UsageError(f"{self.name}, line {row.line}: {problem}")


def read_sheet(path: Path, wanted: Sequence[str]) -> Sheet:
    """Read the table under the header that names the `wanted` columns, or else the likeliest."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path.name} is over {MAX_BYTES:,} bytes, the limit for a table.")
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise UsageError(f"{path.name} is not a text table. Save it as CSV or TSV in UTF-8.")
    return parse_sheet(text, path.name, wanted)


def parse_sheet(text: str, name: str, wanted: Sequence[str]) -> Sheet:
    # The separator and the header are the pair under which the wanted columns appear.
    candidates = [
        (separator, rows, index)
        for separator in "\t;|,"
        if (rows := _split(text, separator, name))
        for index in range(min(len(rows), _MAX_TITLE_ROWS))
    ]
    if not candidates:
        raise UsageError(f"{name} is empty.")

    def likelihood(candidate: tuple[str, list[SheetRow], int]) -> tuple[int, int]:
        row = candidate[1][candidate[2]]
        named = sum(bool(matching(column, row.cells)) for column in wanted)
        return named, sum(bool(cell) and not figure(cell) for cell in row.cells)

    separator, rows, index = max(candidates, key=likelihood)
    return Sheet(name, separator, rows[index], tuple(rows[index + 1 :]))


def _split(text: str, separator: str, name: str) -> list[SheetRow]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows: list[SheetRow] = []
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip("-:=|,;` \t\xa0"):  # neither empty nor a ruled line
                swallows = any(_holds_rows(cell, separator) for cell in cells)
                rows.append(SheetRow(line, tuple(map(plain, cells)), swallows))
            line = reader.line_num + 1
            if len(rows) > MAX_ROWS + _MAX_TITLE_ROWS:
                raise UsageError(f"{name} has over {MAX_ROWS:,} rows, the limit for a table.")
    except csv.Error as error:
        raise UsageError(f"{name}, line {line}: {error}.") from error
    return rows


def _holds_rows(cell: str, separator: str) -> bool:
    return "\n" in cell and any(figure(part.strip()) for part in cell.split(separator)[1:])
