"""Numbers and tables as plain text."""

from collections.abc import Sequence

from ._statistics import Estimate


def format_number(value: float | None) -> str:
    """Three significant digits, but never rounded onto 1, which often means perfect."""
    if value is None:
        return "null"
    if 999.5 <= abs(value) < 1e7:
        return f"{value:.0f}"
    if 1e-6 < abs(abs(value) - 1) < 5e-3:
        return f"{value:.6f}".rstrip("0") if abs(abs(value) - 1) < 5e-4 else f"{value:.3f}"
    return f"{value + 0.0:.3g}"


def format_estimate(estimate: Estimate) -> str:
    """The value and its interval."""
    value = format_number(estimate.value)
    if estimate.ci is None:
        return value
    low, high = estimate.ci
    if low == high:
        return f"{value} [all equal]"
    return f"{value} [{format_number(low)}, {format_number(high)}]"


def printable(text: str) -> str:
    """Users' text with line breaks and terminal controls spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Left-aligned columns; the first row is the header."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
