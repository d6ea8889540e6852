"""Two columns of a leaderboard, wherever they came from."""

from collections.abc import Sequence

import attrs


@attrs.define
class Scores:
    """One column. `lower_is_better` is None until its heading or an option settles it."""

    name: str
    values: Sequence[float]
    texts: Sequence[str]
    lower_is_better: bool | None = None


@attrs.define
class Board:
    """`left_out` holds (model, reason) pairs. `overturn` says what would refute the source."""

    source: str
    models: Sequence[str]
    x: Scores
    y: Scores
    left_out: Sequence[tuple[str, str]] = ()
    reference: str | None = None
    overturn: str | None = None
    notes: list[str] = attrs.field(factory=list)
