"""Takes two numeric columns and the models' names from a sheet, or says why it cannot."""

import re

from wamprobe_core import UsageError

from ._board import Board, Scores
from ._cells import is_missing, readings
from ._sheet import Sheet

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
    numeric = [line for line, cells in sheet.rows.items() if any(map(readings, cells))]
    _check_alignment(sheet, numeric, columns)
    name_column = sheet.column(names) if names else _name_column(sheet, numeric, columns)

    kept: dict[str, int] = {}
    left_out = []
    for line in sheet.rows:
        model = ("" if name_column is None else sheet.cell(line, name_column)) or f"line {line}"
        if line not in numeric:
            left_out.append((model, f"line {line} has no numbers"))
        elif _is_summary(model):
            left_out.append((model, f"line {line} summarises other rows"))
        elif missing := [sheet.header[c] for c in columns if is_missing(sheet.cell(line, c))]:
            left_out.append((model, f"no value for {' or '.join(missing)} on line {line}"))
        elif kept.setdefault(model, line) != line:
            raise sheet.error(
                line,
                f"{model!r} is also on line {kept[model]}, and a model may count only once. "
                "Remove or rename one, or give the column of names with --names.",
            )

    on_x, on_y = (_scores(sheet, list(kept.values()), column, decimal) for column in columns)
    return Board(sheet.name, list(kept), on_x, on_y, left_out)


def _check_alignment(sheet: Sheet, numeric: list[int], columns: tuple[int, int]) -> None:
    """Refuse rows whose figures may not stand under the headings that they belong to."""
    if not numeric:
        raise UsageError(f"{sheet.name} has no rows of numbers below its header.")
    width = len(sheet.header)
    figures = (i for i in range(width) for line in numeric if readings(sheet.cell(line, i)))
    last_figure = max(figures, default=0)
    for line, cells in sheet.rows.items():
        sizes = f"{len(cells)} cells, but the header has {width}."
        wanted = {sheet.header[column]: sheet.cell(line, column) for column in columns}
        if line in numeric and any(cells[width:]):
            fix = f"Put quotes around any name or number that contains {sheet.separator!r}."
            raise sheet.error(line, f"{sizes} {fix}")
        if all(map(readings, wanted.values())) and len(cells) <= last_figure:
            raise sheet.error(line, f"{sizes} Leave an empty cell for each missing value.")
        has_other_headings = any(not is_missing(c) and c != head for head, c in wanted.items())
        if numeric[0] < line < numeric[-1] and has_other_headings and line not in numeric:
            raise sheet.error(line, "a second table seems to start here. Keep one table per file.")


def _name_column(sheet: Sheet, numeric: list[int], columns: tuple[int, int]) -> int | None:
    def likelihood(column: int) -> tuple[bool, int]:
        cells = {sheet.cell(line, column) for line in numeric}
        words = sum(bool(cell) and not readings(cell) for cell in cells)
        return bool(_NAME_HEADING.fullmatch(sheet.header[column])), words

    others = [i for i in range(len(sheet.header)) if i not in columns and any(likelihood(i))]
    return max(others, key=likelihood, default=None)


def _is_summary(name: str) -> bool:
    """True for `Std. dev.` and `Mean (all models)`, and false for `MeanFlow` and `SD 1.5`."""
    if _SHORT_SUMMARY.fullmatch(name):
        return True
    words = re.findall(r"[^\W_]+", name.casefold())
    others = [word for word in words if not _SUMMARY_WORD.fullmatch(word)]
    return len(others) < len(words) and all(map(_FILLER_WORD.fullmatch, others))


def _scores(sheet: Sheet, lines: list[int], column: int, decimal: str | None) -> Scores:
    heading, mark, texts = sheet.header[column], decimal or _decimal_mark(sheet, lines, column), []
    has_percentages = any("%" in sheet.cell(line, column) for line in lines)
    for line in lines:
        cell = sheet.cell(line, column)
        found, shown = readings(cell), f"{cell[:60]!r} under {heading}"
        if not found or (decimal and decimal not in found):
            what = f"a number with the decimal mark {mark!r}" if found else "a number"
            fix = "Correct it, or empty the cell to leave the row out."
            raise sheet.error(line, f"{shown} is not {what}. {fix}")
        if not mark and len(set(found.values())) > 1:
            doubt = "could hold a decimal mark or a thousands separator"
            raise sheet.error(line, f"{shown} {doubt}. Pass --decimal point or --decimal comma.")
        texts.append(found.get(mark) or next(iter(found.values())))
        # Beside 93%, a bare 91 has only lost its sign, but a bare 0.91 could be 91% or 0.91%.
        if has_percentages and "%" not in cell and 0 < abs(float(texts[-1])) <= 1:
            doubt = f"stands among percentages under {heading}, and could be a fraction"
            raise sheet.error(line, f"{cell[:60]!r} {doubt}. Write the whole column one way.")
    return Scores(heading, [float(text.rstrip("%")) for text in texts], texts)


def _decimal_mark(sheet: Sheet, lines: list[int], column: int) -> str:
    """The mark for figures such as 1,234, which could be about one or a thousand, if it shows."""
    own = [sheet.cell(line, column) for line in lines]
    for cells in own, [cell for line in lines for cell in sheet.rows[line]]:
        proven = {mark for found in map(readings, cells) if len(found) == 1 for mark in found}
        if len(proven) == 1:
            return proven.pop()
    typed = ["," if "," in cell else "." for cell in own if len(set(readings(cell).values())) > 1]
    # If every figure is ambiguous, the readings differ by one factor, which changes no rank.
    if len(set(typed)) == 1 and len(typed) == len(own):
        return typed[0]
    return "." if set(typed) == {"."} and sheet.separator != ";" else ""
