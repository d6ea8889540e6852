"""What the cells of a saved or pasted table mean: names, headings and numbers."""

import math
import re
from collections.abc import Iterable, Sequence

import attrs

_EMPHASIS = re.compile(
    r"\\(?:textbf|mathbf|bm|textit|emph|underline)\{([^{}]*)\}"
    r"|\{\\(?:bf|bfseries) ([^{}]*)\}|<(?:b|strong|u|i|em)>([^<>]*)</\w+>"
    r"|\*\*([^*]+)\*\*|^__(.+)__$|^_(.+)_$|^\*([^*]+)\*$|^\$([^$]+)\$$"
)
_HEADING_MARKS = re.compile(r"\\(?:up|down)arrow|(?:low|high)er is better|[\W_]")
_MISSING = re.compile(
    r"[-–—−?./×]*|#?n[/.]?a\.?|nan|null|none|missing|tbd|#(?:div/0|value|ref|num)!", re.IGNORECASE
)
# A figure may be followed by a percent sign, its error as "± 0.1" or "(0.1)", and footnote marks.
_FIGURE = re.compile(
    r"'?(?P<sign>[-+−–]?) ?(?P<digits>[.,]?\d(?:[\d.,]|[ '\u2019](?=\d{3}(?!\d)))*)"
    r"(?P<exponent>[eE][-+]?\d+)? ?(?P<percent>%?)"
    r"(?: ?(?:(?:±|\+/?-|\$?\\pm\$?) ?[\d.,]+|\(±? ?[\d.,]+%?\)) ?(?P<late_percent>%?))? ?[*†‡§]*"
)
_DIGITS = {
    ".": re.compile(r"(?:\d*|(?!0)\d{1,3}(?:[, '\u2019]\d{3})+)(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|(?!0)\d{1,3}(?:[. '\u2019]\d{3})+)(?:,\d+)?"),
}


def plain(cell: str) -> str:
    """The cell on one line, without control characters or the marks for bold and underline."""
    text = "".join(filter(str.isprintable, " ".join(cell.split()))).strip()
    for _ in range(3):  # as in $\underline{\textbf{0.9}}$
        text = _EMPHASIS.sub(lambda match: match[match.lastindex or 0].strip(), text)
    return text.replace("\\%", "%").replace("\\_", "_")


def matching(wanted: str, names: Sequence[str]) -> list[int]:
    """Where `wanted` stands in `names`: as typed, else in any case, else ignoring punctuation."""
    for spelling in (str, str.casefold, lambda name: _HEADING_MARKS.sub("", name.casefold())):
        key = spelling(plain(wanted))
        if key and (found := [i for i, name in enumerate(names) if spelling(name) == key]):
            return found
    return []


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


@attrs.frozen
class Figure:
    """A number as typed. `readings` has its value under each decimal mark that it allows."""

    readings: dict[str, float]
    text: str
    percent: bool

    @property
    def ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1


def figure(cell: str) -> Figure | None:
    """The finite number in a plain cell, if it holds one."""
    match = _FIGURE.fullmatch(cell)
    if not match:
        return None
    sign, digits = "-" if match["sign"].strip("+") else "", match["digits"]
    exponent = match["exponent"] or ""
    readings = {
        mark: float(sign + re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + exponent)
        for mark, pattern in _DIGITS.items()
        if pattern.fullmatch(digits)
    }
    if not readings or not all(map(math.isfinite, readings.values())):
        return None
    percent = "%" if match["percent"] or match["late_percent"] else ""
    return Figure(readings, sign + digits + exponent + percent, bool(percent))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells prove, if they prove just one."""
    figures = [found for cell in cells if (found := figure(cell))]
    marks = {mark for found in figures if len(found.readings) == 1 for mark in found.readings}
    return marks.pop() if len(marks) == 1 else None
