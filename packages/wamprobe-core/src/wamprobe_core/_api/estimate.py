"""A value with its interval, and how numbers and lists are written."""

from collections.abc import Sequence

import attrs

MIN_SAMPLES = 5
"""The fewest contexts, or episodes where there are some, on which any claim may rest.

With fewer, even a result in which all of them agree has a chance above 5%.
"""


@attrs.frozen
class Estimate:
    """A value over contexts, with its interval."""

    value: float | None
    ci: tuple[float, float] | None
    n: int
    """The contexts that it rests on, or the episodes where contexts come from recorded ones."""
    undefined: int = 0
    """The contexts that have no value."""
    reason: str | None = None
    """Why `undefined` contexts have no value."""
    note: str | None = None
    """A caveat on the interval."""


def format_number(value: float | None, digits: int = 3) -> str:
    """`digits` significant digits, or more if it would round to 1, which often means perfect."""
    if value is None:
        return "null"
    if 10**digits - 0.5 <= abs(value) < 1e7:
        return f"{value:.0f}"
    while digits < 7 and f"{abs(value):.{digits}g}" == "1":
        digits += 1
    return f"{value + 0.0:.{digits}g}"


def listed(words: Sequence[str], most: int | None = None) -> str:
    """The words as a list in a sentence. Of more than `most`, the last are only counted."""
    if most and len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
