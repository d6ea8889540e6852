"""Numbers and tables as plain text."""

from collections.abc import Sequence

from .._base.progress import printable as printable
from .._stats.intervals import Estimate


def format_number(value: float | None, digits: int = 3) -> str:
    """So many significant digits, and more rather than round onto 1, which often means perfect."""
    if value is None:
        return "null"
    if 10**digits - 0.5 <= abs(value) < 1e7:
        return f"{value:.0f}"
    while digits < 7 and f"{abs(value):.{digits}g}" == "1":
        digits += 1
    return f"{value + 0.0:.{digits}g}"


def format_estimate(estimate: Estimate) -> str:
    """The value and its interval, with the digits that tell the interval's ends apart."""
    if estimate.ci is None:
        return format_number(estimate.value)
    low, high = estimate.ci
    if low == high:
        return f"{format_number(estimate.value)} [all equal]"
    apart = (d for d in range(3, 7) if format_number(low, d) != format_number(high, d))
    digits = next(apart, 3)
    return "{} [{}, {}]".format(*(format_number(x, digits) for x in (estimate.value, low, high)))


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Left-aligned columns; the first row is the header."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
