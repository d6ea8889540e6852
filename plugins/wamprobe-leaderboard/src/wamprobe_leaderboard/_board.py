"""Two columns of a leaderboard, wherever they came from."""

import attrs


@attrs.frozen
class Score:
    """One cell: its value, and how to print it."""

    value: float
    text: str


@attrs.frozen
class Column:
    name: str
    lower_is_better: bool | None = False
    """None until a table's heading or an option settles it."""

    @property
    def direction(self) -> str:
        return f"{'lower' if self.lower_is_better else 'higher'} is better"

    def merit(self, score: Score) -> float:
        """The value, signed so that more is better."""
        return -score.value if self.lower_is_better else score.value


@attrs.frozen
class Entry:
    model: str
    x: Score
    y: Score


@attrs.frozen
class LeftOut:
    model: str
    reason: str


@attrs.frozen
class Reference:
    """The row that the most flattered model is measured against, and why that one."""

    model: str
    why: str


@attrs.frozen
class Board:
    """The models' scores in two columns.

    `overturn` says what would overturn the source's own finding. `notes` are shown with the study.
    """

    source: str
    x: Column
    y: Column
    entries: tuple[Entry, ...]
    left_out: tuple[LeftOut, ...] = ()
    reference: Reference | None = None
    overturn: str | None = None
    notes: tuple[str, ...] = ()
