"""The study of a board: both rankings, their agreement, and who gains most from `x`."""

from collections.abc import Sequence

import attrs

from wamprobe_core import UsageError

from ._agreement import RankAgreement, average_ranks, rank_agreement
from ._board import Board, Column, Entry, Reference, Score


@attrs.frozen
class Placing:
    """A model's two ranks, with 1 the best."""

    entry: Entry
    rank_x: float
    rank_y: float

    @property
    def shift(self) -> float:
        """Places gained from `x` to `y`: negative for a model that `x` flatters."""
        return self.rank_x - self.rank_y


@attrs.frozen
class Gap:
    """How far a score is behind the reference's; negative or below 1 where it is ahead.

    `share` is of the reference's score. It and `ratio` need both scores to be positive.
    """

    difference: float
    share: float | None
    ratio: float | None


@attrs.frozen
class Flattered:
    """The model that drops the most places. Of several, the one that ranks best on `x`."""

    placing: Placing
    tied_with: tuple[str, ...]
    reference: Entry
    why_reference: str
    gap_x: Gap
    gap_y: Gap


@attrs.frozen
class Study:
    """`placings` are in the order of `x`. `agreement` is None if a column is constant."""

    board: Board
    placings: tuple[Placing, ...]
    agreement: RankAgreement | None
    spread_x: float | None
    spread_y: float | None
    flattered: Flattered | None
    seed: int

    @property
    def squared_rank_differences(self) -> float:
        return sum(placing.shift**2 for placing in self.placings)


def study_board(board: Board, *, seed: int = 0) -> Study:
    if board.x.name == board.y.name:
        raise UsageError(f"--x and --y both name {board.x.name}. Give two different columns.")
    if len(board.entries) < 2:
        reasons = "".join(f" Left out: {row.model} ({row.reason})." for row in board.left_out[:5])
        raise UsageError(
            f"a rank study needs at least 2 models with both {board.x.name} and {board.y.name}; "
            f"{board.source} has {len(board.entries)}.{reasons}"
        )
    xs, ys = [entry.x for entry in board.entries], [entry.y for entry in board.entries]
    ranks_x, ranks_y = _ranks(board.x, xs), _ranks(board.y, ys)
    placings = sorted(
        map(Placing, board.entries, ranks_x, ranks_y),
        key=lambda placing: (placing.rank_x, placing.rank_y, placing.entry.model),
    )
    agreement = rank_agreement(ranks_x, ranks_y, seed=seed)
    flattered = _most_flattered(board, placings) if agreement else None
    return Study(board, tuple(placings), agreement, _spread(xs), _spread(ys), flattered, seed)


def _ranks(column: Column, scores: Sequence[Score]) -> list[float]:
    return [float(rank) for rank in average_ranks([-column.merit(score) for score in scores])]


def _spread(scores: Sequence[Score]) -> float | None:
    values = [score.value for score in scores]
    return max(values) / min(values) if min(values) > 0 else None


def _most_flattered(board: Board, placings: Sequence[Placing]) -> Flattered | None:
    drop = min(placing.shift for placing in placings)
    if drop == 0:
        return None
    first, *others = (placing for placing in placings if placing.shift == drop)
    best_on_y = min(placings, key=lambda placing: placing.rank_y).entry
    chosen = board.reference or Reference(best_on_y.model, f"the best on {board.y.name}")
    reference = next(entry for entry in board.entries if entry.model == chosen.model)
    return Flattered(
        placing=first,
        tied_with=tuple(other.entry.model for other in others),
        reference=reference,
        why_reference=chosen.why,
        gap_x=_gap(board.x, first.entry.x, reference.x),
        gap_y=_gap(board.y, first.entry.y, reference.y),
    )


def _gap(column: Column, own: Score, reference: Score) -> Gap:
    behind = column.merit(reference) - column.merit(own)
    if min(own.value, reference.value) <= 0:
        return Gap(behind, None, None)
    ratio = own.value / reference.value if column.lower_is_better else reference.value / own.value
    return Gap(behind, behind / reference.value, ratio)
