"""A table as Markdown, CSV, LaTeX or HTML. Users' ids stay text in each."""

import csv
import io
from collections.abc import Callable, Iterator

from pylatexenc.latexencode import unicode_to_latex

from wamprobe.plugin import printable
from wamprobe_reports import escape_markdown, render_page

from ._table import Block, Cell, Column, Table

_BETTER = {"higher": "higher is better", "lower": "lower is better", "one": "1 is ideal"}
_FORMULA_STARTS = ("=", "+", "-", "@")


def title(block: Block) -> str:
    better = _BETTER.get(block.card.direction)
    return f"{block.key}, {better}" if better else block.key


def heading(column: Column) -> str:
    """A column's suite, with its unit and the contexts that its values rest on."""
    counts = sorted({cell.estimate.n for cell in column.cells.values() if cell.estimate})
    n = " to ".join(map(str, dict.fromkeys(counts[:1] + counts[-1:])))
    facts = ", ".join(filter(None, [column.unit, n and f"n = {n}"]))
    return f"{column.label} ({facts})" if facts else column.label


def row_label(block: Block, method: str) -> str:
    counts = sorted({column.cells[method].seeds for column in block.columns} - {0})
    seeds = " to ".join(map(str, dict.fromkeys(counts[:1] + counts[-1:])))
    return method if counts in ([], [1]) else f"{method} ({seeds} seeds)"


def caption(table: Table, tied: str) -> str:
    covered = "training seeds and contexts" if table.has_seeds else "contexts"
    return (
        f"Values with 95% intervals over {covered}. The best of each column is bold, and "
        f"those that a paired test cannot tell from it are {tied}."
    )


def _rows(
    table: Table, block: Block, text: Callable[[str], str], marks: dict[str, str]
) -> Iterator[list[str]]:
    def shown(cell: Cell) -> str:
        return marks.get(cell.mark, "%s") % text(cell.text)

    for method in table.methods:
        yield [text(row_label(block, method)), *(shown(c.cells[method]) for c in block.columns)]


def as_markdown(table: Table) -> str:
    blocks = []
    for block in table.blocks:
        header = [escape_markdown(text) for text in (title(block), *map(heading, block.columns))]
        rows = _rows(table, block, escape_markdown, {"best": "**%s**", "tied": "*%s*"})
        lines = [header, ["---"] * len(header), *rows]
        blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return "\n\n".join([*blocks, caption(table, "italic")]) + "\n"


def as_latex(table: Table) -> str:
    def text(words: str) -> str:
        # The braces keep a leading [ or * from being read as an option of the line before.
        plain = unicode_to_latex(
            printable(words), unknown_char_policy="unihex", unknown_char_warning=False
        )
        return "{" + str(plain).replace("--", "-{}-").replace("|", r"\textbar{}") + "}"

    width = max(len(block.columns) for block in table.blocks)
    lines = [r"% It needs \usepackage{booktabs}."]
    lines += [f"% {caption(table, 'underlined')}", rf"\begin{{tabular}}{{l{'c' * width}}}"]
    for block in table.blocks:
        header = [text(words) for words in (title(block), *map(heading, block.columns))]
        rows = _rows(table, block, text, {"best": r"\textbf%s", "tied": r"\underline%s"})
        lines += [r"\midrule" if len(lines) > 3 else r"\toprule", " & ".join(header) + r" \\"]
        lines += [r"\midrule", *(" & ".join(row) + r" \\" for row in rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def as_csv(table: Table) -> str:
    def text(words: str) -> str:
        """A spreadsheet would run text that starts as a formula does."""
        words = printable(words)
        return f"'{words}" if words.lstrip().startswith(_FORMULA_STARTS) else words

    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(
        ["metric", "task", "model", "value", "low", "high", "unit", "n", "seeds", "mark"]
    )
    for block in table.blocks:
        for column in block.columns:
            for method, cell in column.cells.items():
                names = map(text, (block.key, column.label, method))
                if found := cell.estimate:
                    numbers = [found.value, *(found.ci or ("", "")), text(column.unit), found.n]
                    writer.writerow([*names, *numbers, cell.seeds, cell.mark])
                elif cell.gap != "-":
                    writer.writerow([*names, *[""] * 6, cell.gap])
    return buffer.getvalue()


def as_html(table: Table, template: str = "table.html.jinja", **more: object) -> str:
    words = {"title": title, "heading": heading, "row_label": row_label}
    legend = caption(table, "underlined")
    return render_page("wamprobe_bench", template, table=table, legend=legend, **words, **more)


FORMATS: dict[str, Callable[[Table], str]] = {
    "md": as_markdown,
    "csv": as_csv,
    "latex": as_latex,
    "html": as_html,
}
