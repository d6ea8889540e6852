"""A table as Markdown, CSV, LaTeX or HTML. Users' ids stay text in each."""

import csv
import io

from pylatexenc.latexencode import unicode_to_latex

from wamprobe.plugin import printable
from wamprobe_core import Estimate
from wamprobe_reports.plugin import escape_markdown, render_page

from ._table import Cell, ResultsTable, TableColumn

_FORMULA_STARTS = ("=", "+", "-", "@")


def facts(column: TableColumn) -> str:
    """A column's unit, and the contexts that its values rest on."""
    n = _span({cell.estimate.n for cell in column.cells.values() if cell.estimate})
    return ", ".join(filter(None, [column.card.unit, n and f"n = {n}"]))


def heading(column: TableColumn) -> str:
    return f"{column.label} ({facts(column)})" if facts(column) else column.label


def _span(counts: set[int]) -> str:
    return " to ".join(map(str, sorted({min(counts), max(counts)}))) if counts else ""


def row_label(block: list[TableColumn], method: str) -> str:
    seeds = _span({column.cells[method].seeds for column in block} - {0})
    return method if seeds in ("", "1") else f"{method} ({seeds} seeds)"


def caption(table: ResultsTable, tied: str) -> str:
    has_seeds = any(cell.seeds > 1 for column in table.columns for cell in column.cells.values())
    covered = "training seeds and contexts" if has_seeds else "contexts"
    differences = " Differences from the best are paired, and not adjusted for their number."
    differences *= table.has_differences
    splits = [column.split for column in table.columns if column.split]
    worst = dict.fromkeys(column.key for column in table.columns if column.is_worst_part)
    return (
        f"Values with 95% intervals over {covered}{' (episodes on a log)' * table.has_episodes}. "
        f"The best of each column is bold, and those that a paired test cannot tell from it are "
        f"{tied}.{differences}"
        + "".join(f" A column is split, as {why}." for why in dict.fromkeys(splits))
        + "".join(f" {key} is that of each model's worst group." for key in worst)
    )


def as_markdown(table: ResultsTable) -> str:
    blocks = []
    for title, block in table.blocks().items():
        header = [escape_markdown(text) for text in (title, *map(heading, block))]
        rows = [
            [escape_markdown(row_label(block, method))]
            + [_markdown_cell(column.cells[method]) for column in block]
            for method in table.rows(block)
        ]
        lines = [header, ["---"] * len(header), *rows]
        blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return "\n\n".join([*blocks, escape_markdown(caption(table, "italic"))]) + "\n"


def _markdown_cell(cell: Cell) -> str:
    stars = {"best": "**", "tied": "*", "": ""}[cell.mark]
    return f"{stars}{escape_markdown(cell.text)}{stars}"


def as_latex(table: ResultsTable) -> str:
    """Each interval stands below its value, so that five tasks fit a page."""
    width = max(map(len, table.blocks().values()))
    lines = [r"% It needs \usepackage{booktabs}.", f"% {printable(caption(table, 'underlined'))}"]
    lines.append(rf"\begin{{tabular}}{{l{'c' * width}}}")
    for index, (title, block) in enumerate(table.blocks().items()):
        lines.append(r"\midrule" if index else r"\toprule")
        lines.append(rf"\multicolumn{{{1 + width}}}{{l}}{{\emph{_latex(title)}}} \\")
        lines += _latex_rows("", [(_latex(c.label), facts(c)) for c in block])
        lines.append(r"\midrule")
        for method in table.rows(block):
            cells = [_latex_cell(column.cells[method]) for column in block]
            lines += _latex_rows(row_label(block, method), cells)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _latex_cell(cell: Cell) -> tuple[str, str]:
    value, _, interval = cell.text.partition(" ")
    command = {"best": r"\textbf", "tied": r"\underline", "": ""}[cell.mark]
    return command + _latex(value), interval


def _latex_rows(label: str, cells: list[tuple[str, str]]) -> list[str]:
    """A row of LaTeX, and below it a row of small plain text."""
    upper = [_latex(label), *(top for top, _ in cells)]
    lower = ["", *(rf"{{\scriptsize{_latex(small)}}}" for _, small in cells)]
    return [" & ".join(upper) + r" \\[-2pt]", " & ".join(lower) + r" \\"]


def _latex(words: str) -> str:
    # The braces keep a leading [ or * from being read as an option of the line before.
    options = {"unknown_char_policy": "unihex", "unknown_char_warning": False}
    plain = str(unicode_to_latex(printable(words), **options))
    return "{" + plain.replace("--", "-{}-").replace("|", r"\textbar{}") + "}"


def as_csv(table: ResultsTable) -> str:
    def text(words: str) -> str:
        """Quote text that starts like a formula, which a spreadsheet would run."""
        words = printable(words)
        return f"'{words}" if words.lstrip().startswith(_FORMULA_STARTS) else words

    def numbers(found: Estimate | None) -> list[object]:
        return [found.value, *(found.ci or ("", ""))] if found else [""] * 3

    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    header = ["metric", "task", "model", "value", "low", "high", "unit", "n", "seeds", "mark"]
    header += ["difference", "difference_low", "difference_high"] * table.has_differences
    writer.writerow(header)
    for column in table.columns:
        for method in table.methods:
            cell = column.cells[method]
            row: list[object] = [*map(text, (column.key, column.label, method))]
            if found := cell.estimate:
                row += [*numbers(found), text(column.card.unit), found.n, cell.seeds, cell.mark]
            elif cell.gap != "-":
                row += [*[""] * 6, cell.gap]
            else:
                continue
            writer.writerow(row + numbers(cell.difference) * table.has_differences)
    return buffer.getvalue()


def as_html(table: ResultsTable, template: str = "table.html.jinja", **more: object) -> str:
    words = {"heading": heading, "row_label": row_label}
    legend = caption(table, "underlined")
    return render_page("wamprobe_bench", template, table=table, legend=legend, **words, **more)


FORMATS = {"md": as_markdown, "csv": as_csv, "latex": as_latex, "html": as_html}
