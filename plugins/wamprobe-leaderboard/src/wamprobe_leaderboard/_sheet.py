"""Finds the header and the rows in a CSV, TSV or Markdown table as people save them."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import attrs
from bs4.dammit import UnicodeDammit

from wamprobe_core import UsageError

from ._cells import matching, plain, readings

MAX_BYTES = 2_000_000
MAX_ROWS = 2_000
_MAX_TITLE_ROWS = 100
Rows = dict[int, list[str]]
"""The cells of each row that is not empty, by the number of its line."""


@attrs.frozen
class Sheet:
    """A header and the rows below it."""

    name: str
    separator: str
    header: list[str]
    rows: Rows

    def cell(self, line: int, column: int) -> str:
        cells = self.rows[line]
        return cells[column] if column < len(cells) else ""

    def column(self, wanted: str) -> int:
        found = matching(wanted, self.header)
        if not found:
            raise UsageError(f"{self.name} has no column {wanted!r}. {self.list_columns()}")
        if len(found) > 1:
            places = " and ".join(str(column + 1) for column in found)
            raise UsageError(f"{self.name}: {wanted!r} heads columns {places}. Rename one.")
        return found[0]

    def list_columns(self) -> str:
        return f"Its columns are: {', '.join(filter(None, self.header))}."

    def error(self, line: int, problem: str) -> UsageError:
        return UsageError(f"{self.name}, line {line}: {problem}")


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
    splits = {separator: _split(text, separator, name) for separator in "\t;|,"}
    starts = [(mark, line) for mark, rows in splits.items() for line in [*rows][:_MAX_TITLE_ROWS]]
    if not starts:
        raise UsageError(f"{name} is empty.")

    def likelihood(start: tuple[str, int]) -> tuple[int, int]:
        cells = list(map(plain, splits[start[0]][start[1]]))
        named = sum(bool(matching(column, cells)) for column in wanted)
        return named, sum(bool(cell) and not readings(cell) for cell in cells)

    separator, header = max(starts, key=likelihood)
    rows = {line: cells for line, cells in splits[separator].items() if line >= header}
    cleaned = {line: list(map(plain, cells)) for line, cells in rows.items()}
    sheet = Sheet(name, separator, cleaned.pop(header), cleaned)
    for line in sheet.rows:
        parts = (part for cell in rows[line] if "\n" in cell for part in cell.split(separator)[1:])
        if any(readings(part.strip()) for part in parts):  # A cell holds the rows below it.
            raise sheet.error(line, "a quotation mark opens here and is not closed in this row.")
    return sheet


def _split(text: str, separator: str, name: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows, line = {}, 1
    try:
        for cells in reader:
            if "".join(cells).strip("-:=|,;` \t\xa0"):  # neither empty nor a ruled line
                rows[line] = cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{name}, line {line}: {error}.") from error
    if len(rows) > MAX_ROWS + _MAX_TITLE_ROWS:
        raise UsageError(f"{name} has over {MAX_ROWS:,} rows, the limit for a table.")
    return rows
