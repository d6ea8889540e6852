"""What the cells of a saved or pasted table mean: names, headings and numbers."""

import math
import re
from collections.abc import Sequence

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


def readings(cell: str) -> dict[str, str]:
    """The number in a plain cell, as in `-1234.5%`, under each decimal mark that it allows."""
    if not (match := _FIGURE.fullmatch(cell)):
        return {}
    sign, exponent = "-" if match["sign"].strip("+") else "", match["exponent"] or ""
    percent, found = "%" if match["percent"] or match["late_percent"] else "", {}
    for mark, pattern in _DIGITS.items():
        number = sign + re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".") + exponent
        if pattern.fullmatch(match["digits"]) and math.isfinite(float(number)):
            found[mark] = number + percent
    return found
