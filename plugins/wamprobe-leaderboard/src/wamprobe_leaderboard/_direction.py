"""Whether lower or higher is better in a column, by an option or else by its heading."""

import re
from collections.abc import Sequence

import attrs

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


def with_directions(board: Board, lower: Sequence[str], higher: Sequence[str]) -> Board:
    """The board with both directions settled. `lower` and `higher` name columns, or x or y."""
    columns, notes = [board.x, board.y], list(board.notes)
    given: dict[int, bool] = {}
    for name, is_lower in [(name, True) for name in lower] + [(name, False) for name in higher]:
        if not (found := matching(name, [c.name for c in columns]) or matching(name, ["x", "y"])):
            raise UsageError(
                f"a direction takes {board.x.name}, {board.y.name}, x or y, not {name!r}."
            )
        if given.setdefault(found[0], is_lower) != is_lower:
            raise UsageError(f"{name!r} is given as both lower and higher is better.")
    for index, (axis, column) in enumerate(zip("xy", columns, strict=True)):
        known = given.get(index, column.lower_is_better)
        if known is None and (known := _is_lower(column.name, axis)):
            notes.append(f"Lower is better for {column.name}, unless --higher-is-better {axis}.")
        columns[index] = attrs.evolve(column, lower_is_better=known)
    # The source's own conclusion holds only for its own directions.
    overturn = board.overturn if columns == [board.x, board.y] else None
    return attrs.evolve(board, x=columns[0], y=columns[1], overturn=overturn, notes=notes)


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
