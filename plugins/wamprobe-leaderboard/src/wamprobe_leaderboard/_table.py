"""Takes two numeric columns and the models' names from a sheet, or says why it cannot."""

import re
from collections.abc import Sequence

from wamprobe_core import UsageError

from . import _cells
from ._board import Board, Scores
from ._sheet import Sheet, SheetRow

_NAME_HEADING = re.compile(r"(model|method|system)s?([ _]?(name|id))?|name", re.IGNORECASE)
_SUMMARY_WORD = re.compile(
    r"average|avg|mean|median|(grand|sub)?total|sum|overall|count|min(imum)?|max(imum)?|range|iqr"
    r"|variance|std|st?d?dev[ps]?|stderr|deviation|σ|correlation|pearson|spearman"
)
_SHORT_SUMMARY = re.compile(r"s\.?[de]\.?|s\.?e\.?m\.?|st\W*dev\.?|standard error", re.IGNORECASE)
_FILLER_WORD = re.compile(r"sd|standard|dev|err(or)?|grand|of|over|across|all|models|rho")


def board_from_sheet(
    sheet: Sheet, x: str, y: str, *, names: str | None = None, decimal: str | None = None
) -> Board:
    """`names` is the column of model names and `decimal` the decimal mark; both can be inferred."""
    columns = sheet.column(x), sheet.column(y)
    _check_alignment(sheet, columns)
    name_column = sheet.column(names) if names else _name_column(sheet, columns)

    kept: dict[str, SheetRow] = {}
    left_out = []
    for row in sheet.rows:
        model = (row[name_column] if name_column is not None else "") or f"line {row.line}"
        if reason := _reason_to_leave_out(sheet, row, model, columns):
            left_out.append((model, reason))
        elif model in kept:
            raise sheet.error(
                row,
                f"{model!r} is also on line {kept[model].line}, and a model may count only once. "
                "Remove or rename one, or give the column of names with --names.",
            )
        else:
            kept[model] = row

    on_x, on_y = (_scores(sheet, list(kept.values()), column, decimal) for column in columns)
    return Board(sheet.name, list(kept), on_x, on_y, left_out)


def _check_alignment(sheet: Sheet, columns: tuple[int, int]) -> None:
    """Refuse rows whose figures may not stand under the headings that they belong to."""
    if run_on := next((row for row in sheet.rows if row.swallows_rows), None):
        raise sheet.error(run_on, "a quotation mark opens here and is not closed in this row.")
    rows = [row for row in sheet.rows if row.has_figures]
    if not rows:
        raise UsageError(f"{sheet.name} has no rows of numbers below its header.")
    width = len(sheet.header.cells)
    last_figure = max(i for row in rows for i, cell in enumerate(row.cells) if _cells.figure(cell))
    for row in rows:
        if any(row.cells[width:]):
            raise sheet.error(
                row,
                f"{len(row.cells)} cells, but the header has {width}. "
                f"Put quotes around any name or number that contains {sheet.separator!r}.",
            )
    for row in sheet.rows:
        if all(_cells.figure(row[column]) for column in columns):
            if len(row.cells) <= last_figure:
                raise sheet.error(
                    row,
                    f"{len(row.cells)} cells, but the header has {width}. "
                    "Leave an empty cell for each missing value.",
                )
        elif rows[0].line < row.line < rows[-1].line and _is_other_header(sheet, row, columns):
            raise sheet.error(row, "a second table seems to start here. Keep one table per file.")


def _is_other_header(sheet: Sheet, row: SheetRow, columns: tuple[int, int]) -> bool:
    return not row.has_figures and any(
        not _cells.is_missing(row[column]) and row[column] != sheet.header[column]
        for column in columns
    )


def _name_column(sheet: Sheet, columns: tuple[int, int]) -> int | None:
    others = [i for i in range(len(sheet.header.cells)) if i not in columns]
    rows = [row for row in sheet.rows if row.has_figures]

    def likelihood(column: int) -> tuple[bool, int]:
        words = {row[column] for row in rows if row[column] and not _cells.figure(row[column])}
        return bool(_NAME_HEADING.fullmatch(sheet.header[column])), len(words)

    best = max(others, key=likelihood, default=None)
    return best if best is not None and any(likelihood(best)) else None


def _reason_to_leave_out(
    sheet: Sheet, row: SheetRow, model: str, columns: tuple[int, int]
) -> str | None:
    if not row.has_figures:
        return f"line {row.line} has no numbers"
    if _is_summary(model):
        return f"line {row.line} summarises other rows"
    missing = [sheet.header[column] for column in columns if _cells.is_missing(row[column])]
    return f"no value for {' or '.join(missing)} on line {row.line}" if missing else None


def _is_summary(name: str) -> bool:
    """True for `Std. dev.` and `Mean (all models)`, and false for `MeanFlow` and `SD 1.5`."""
    if _SHORT_SUMMARY.fullmatch(name):
        return True
    words = re.findall(r"[^\W_]+", name.casefold())
    others = [word for word in words if not _SUMMARY_WORD.fullmatch(word)]
    return len(others) < len(words) and all(map(_FILLER_WORD.fullmatch, others))


def _scores(sheet: Sheet, rows: Sequence[SheetRow], column: int, decimal: str | None) -> Scores:
    figures = []
    for row in rows:
        found = _cells.figure(row[column])
        if found is None or (decimal and decimal not in found.readings):
            raise sheet.error(
                row,
                f"{row[column][:60]!r} under {sheet.header[column]} is not a number"
                + (f" with the decimal mark {decimal!r}. " if found else ". ")
                + "Correct it, or empty the cell to leave the row out.",
            )
        figures.append(found)

    mark = decimal or _decimal_mark(sheet, rows, column, figures)
    values, texts = [], []
    for found in figures:
        own = mark if mark in found.readings else next(iter(found.readings))
        text = found.text.translate(str.maketrans(",.", ".,")) if own == "," else found.text
        values.append(found.readings[own])
        texts.append(text)

    # Beside 93%, a bare 91 has only lost its sign, but a bare 0.91 could be 91% or 0.91%.
    if any(found.percent for found in figures):
        for row, found, value in zip(rows, figures, values, strict=True):
            if not found.percent and 0 < abs(value) <= 1:
                raise sheet.error(
                    row,
                    f"{row[column]!r} stands among percentages under {sheet.header[column]}, and "
                    "could be a fraction or a percentage. Write the whole column one way.",
                )
    return Scores(sheet.header[column], values, texts)


def _decimal_mark(
    sheet: Sheet, rows: Sequence[SheetRow], column: int, figures: Sequence[_cells.Figure]
) -> str:
    """The mark for figures such as 1,234, which could be about one or about a thousand."""
    doubtful = [row for row, found in zip(rows, figures, strict=True) if found.ambiguous]
    if not doubtful:
        return "."
    proven = _cells.decimal_mark(row[column] for row in rows) or _cells.decimal_mark(
        cell for row in rows for cell in row.cells
    )
    if proven:
        return proven
    typed = {"," if "," in row[column] else "." for row in doubtful}
    # If every figure is ambiguous, the readings differ by one factor, which changes no rank.
    if len(typed) == 1 and len(doubtful) == len(rows):
        return typed.pop()
    if typed == {"."} and sheet.separator != ";":
        return "."
    raise sheet.error(
        doubtful[0],
        f"{doubtful[0][column]!r} under {sheet.header[column]} could hold a decimal mark or a "
        "thousands separator. Give the decimal mark with --decimal point or --decimal comma.",
    )
