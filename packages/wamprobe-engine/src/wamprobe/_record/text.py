"""Numbers and tables as plain text."""

from collections.abc import Sequence

from wamprobe_core import Estimate
from wamprobe_core.plugin import format_number

from .._base.progress import printable


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Left-aligned columns; the first row is the header."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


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
