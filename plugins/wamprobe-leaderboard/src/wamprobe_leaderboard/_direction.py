"""Whether lower or higher is better in a column, by an option or else by its heading."""

import re
from collections.abc import Sequence

from wamprobe_core import UsageError

from ._board import Board
from ._cells import matching

_LOWER = re.compile(r"[↓⬇▼▽▾⇓⇩⭣↘🔻]|\\downarrow|(lower|smaller|less)( is|=)? ?better", re.I)
_HIGHER = re.compile(r"[↑⬆▲△▴⇑⇧⭡↗🔺]|\\uparrow|(higher|larger|more)( is|=)? ?better", re.I)
_ERRORS = re.compile(
    r"[rgsp]?f[iv]d|fvmd|kid|kvd|lpips|dists|dreamsim|niqe|n?r?mse|mae|mape|(min)?[af]de|a?epe"
    r"|absrel|nll|perplexity|err|errors?|loss(es)?|regret|latency|l[12]"
)
_OFTEN_LOWER = re.compile(
    r"dist|distance|divergence|chamfer|n?dtw|kl|cost|time|rank|gap|drift|fail(ure)?s?|collisions?"
)
_TURNED = re.compile(r"score|reduction|improvement|gain|neg(ative)?|inv(erse)?|norm(ali[sz]ed)?")
_NEGATED = re.compile(r"^\(?1? ?[-−–/]")


def set_directions(board: Board, lower: Sequence[str], higher: Sequence[str]) -> None:
    """Settle the direction of both columns. `lower` and `higher` name columns, or x or y."""
    columns, names = {"x": board.x, "y": board.y}, [board.x.name, board.y.name]
    given: dict[str, bool] = {}
    for name, is_lower in [(name, True) for name in lower] + [(name, False) for name in higher]:
        if not (found := matching(name, names) or matching(name, "xy")):
            raise UsageError(f"a direction takes {', '.join(names)}, x or y, not {name!r}.")
        if given.setdefault("xy"[found[0]], is_lower) != is_lower:
            raise UsageError(f"{name!r} is given as both lower and higher is better.")
    for axis, column in columns.items():
        known = given.get(axis, column.lower_is_better)
        if known is None and (known := _is_lower(column.name, axis)):
            note = f"Lower is better for {column.name}, unless --higher-is-better {axis}."
            board.notes.append(note)
        if known != column.lower_is_better:  # The source's conclusion needs its own directions.
            column.lower_is_better, board.overturn = known, None


def _is_lower(heading: str, axis: str) -> bool:
    """Whether lower is better. A heading such as `FVD score` or `1 - LPIPS` is refused."""
    if _LOWER.search(heading) or _HIGHER.search(heading):
        return bool(_LOWER.search(heading))
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading)
    words = re.findall(r"\bl[12](?!\d)|[a-z]+", spaced.casefold().replace("_", " "))
    is_error = any(map(_ERRORS.fullmatch, words))
    is_turned = _NEGATED.match(heading) or any(map(_TURNED.fullmatch, words))
    if is_turned if is_error else any(map(_OFTEN_LOWER.fullmatch, words)):
        raise UsageError(
            f"the heading {heading!r} leaves open which way is better. Pass "
            f"--lower-is-better {axis} or --higher-is-better {axis}."
        )
    return is_error
