"""One figure per metric: a panel per task, and a point with its interval per model."""

import math
from pathlib import Path
from typing import Any

from wamprobe.plugin import printable, saving
from wamprobe_core import UsageError
from wamprobe_core.plugin import slug

from ._formats import row_label
from ._table import ResultsTable, TableColumn

_PANELS_PER_ROW = 4
_STYLES = {"best": ("D", "#D55E00"), "tied": ("s", "#E69F00"), "": ("o", "#0072B2")}
_GAP_STYLE: dict[str, Any] = {"ha": "center", "va": "center", "color": "grey"}
_LEGEND = "Bars: 95% intervals. Diamond: best. Square: not told from it."
_NO_DATE = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}


def write_figures(table: ResultsTable, path: Path) -> list[Path]:
    """Several metrics get a file each, with the metric's name before the suffix."""
    if path.suffix.lower() not in _NO_DATE:
        raise UsageError(f"a figure is a .pdf or an .svg file, not {path}")
    written, blocks = [], table.blocks(differences=False)
    for title, block in blocks.items():
        name = slug(block[0].key.replace("_", "-"))
        written.append(path.with_stem(f"{path.stem}-{name}") if len(blocks) > 1 else path)
        _write(table.rows(block), title, block, written[-1])
    return written


def _write(methods: list[str], title: str, block: list[TableColumn], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    across = min(_PANELS_PER_ROW, len(block))
    down = math.ceil(len(block) / across)
    size = (1.6 + 2.1 * across, 0.5 + down * (0.8 + 0.24 * len(methods)))
    # Publishers refuse Type 3 fonts, and an id is text even if it holds dollar signs.
    with matplotlib.rc_context({"pdf.fonttype": 42, "text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=size, layout="constrained")
        panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
        for axes, column in zip(panels, block, strict=False):
            for row, method in enumerate(methods):
                cell = column.cells[method]
                if (found := cell.estimate) and found.value is not None:
                    low, high = found.ci or (found.value, found.value)
                    bars = [[found.value - low], [high - found.value]]
                    shape, colour = _STYLES[cell.mark]
                    axes.errorbar(found.value, row, xerr=bars, fmt=shape, c=colour, ms=5, capsize=2)
                else:
                    text = "no value" if cell.gap == "-" else cell.gap  # A dash looks like a point.
                    axes.text(0.5, row, text, transform=axes.get_yaxis_transform(), **_GAP_STYLE)
            axes.set(title=printable(column.label), xlabel=printable(column.card.unit))
            axes.grid(axis="x", color="#e6e8eb")
            axes.locator_params(axis="x", nbins=4)
            axes.spines[["top", "right"]].set_visible(False)
        for axes in panels[len(block) :]:
            axes.set_visible(False)
        labels = [printable(row_label(block, method)) for method in methods]
        panels[0].set_yticks(range(len(labels)), labels)
        panels[0].set_ylim(len(labels) - 0.5, -0.5)
        figure.suptitle(printable(title))
        figure.supxlabel(_LEGEND, fontsize=7, color="grey")
        with saving(path) as file:
            figure.savefig(file, format=path.suffix[1:], metadata=_NO_DATE[path.suffix.lower()])
