"""The study in words. The terminal, the JSON and the page share these sentences."""

from ._agreement import PermutationNull, RankAgreement
from ._board import Column, Score
from ._study import Gap, Study


def title(study: Study) -> str:
    board = study.board
    return f"{board.source}: {board.x.name} against {board.y.name}, {len(board.entries)} models"


def ranking_table(study: Study) -> list[list[str]]:
    """The header, then one row per model."""
    return [["Model", study.board.x.name, "Rank", study.board.y.name, "Rank", "Shift"]] + [
        [
            placing.entry.model,
            placing.entry.x.text,
            f"{placing.rank_x:g}",
            placing.entry.y.text,
            f"{placing.rank_y:g}",
            f"{placing.shift:+g}" if placing.shift else "0",
        ]
        for placing in study.placings
    ]


def ranking_key(study: Study) -> str:
    x, y = study.board.x, study.board.y
    return (
        f"{x.name}: {x.direction}. {y.name}: {y.direction}. Rank 1 is best, and ties share their "
        f"mean rank. The shift is the places gained from {x.name} to {y.name}."
    )


def statistics(study: Study) -> list[tuple[str, str]]:
    """Pairs of label and value."""
    rho = squared = tau = p = f"null ({undefined_reason(study)})"
    if agreement := study.agreement:
        differences = f"{study.squared_rank_differences:.12g}"
        rho = f"{agreement.spearman:.4f} (squared rank differences {differences})"
        squared, tau = f"{agreement.spearman**2:.4f}", f"{agreement.kendall_tau_b:.4f}"
        null = agreement.null
        method = "exact" if null.exact else f"Monte Carlo with seed {study.seed}"
        p = (
            f"{_p(null)} ({method}: {null.at_least_observed:,} of {null.orderings:,} orderings); "
            f"the null's 95th percentile is {null.p95:.4f}"
        )
    return [
        ("Spearman's rho", rho),
        ("rho squared", squared),
        ("Kendall's tau-b", tau),
        ("One-sided p", p),
        (f"Spread of {study.board.x.name}", _spread(study.spread_x)),
        (f"Spread of {study.board.y.name}", _spread(study.spread_y)),
    ]


def undefined_reason(study: Study) -> str | None:
    ranks = {
        study.board.x.name: {placing.rank_x for placing in study.placings},
        study.board.y.name: {placing.rank_y for placing in study.placings},
    }
    constant = [name for name, distinct in ranks.items() if len(distinct) == 1]
    if not constant:
        return None
    return f"{' and '.join(constant)} {'is' if len(constant) == 1 else 'are'} constant"


def flattery(study: Study) -> str | None:
    x, y, flattered = study.board.x, study.board.y, study.flattered
    if not flattered:
        return f"{x.name} flatters no model." if study.agreement else None
    placing, reference = flattered.placing, flattered.reference
    text = (
        f"{x.name} flatters {placing.entry.model} most: it drops from rank {placing.rank_x:g} to "
        f"rank {placing.rank_y:g} on {y.name}"
        + (f" (tied with {', '.join(flattered.tied_with)})." if flattered.tied_with else ".")
    )
    if reference == placing.entry:
        return f"{text} It is itself the reference, {flattered.why_reference}."
    return (
        f"{text} Against {reference.model}, {flattered.why_reference}, it "
        f"{_gap(x, flattered.gap_x, placing.entry.x, reference.x)} and "
        f"{_gap(y, flattered.gap_y, placing.entry.y, reference.y)}."
    )


def conclusion(study: Study) -> list[str]:
    """How far the orderings disagree, whether the agreement is real, and what would overturn it."""
    if not study.agreement:
        return [f"There are no two orderings to compare: {undefined_reason(study)}."]
    halves = [_disagreement(study, study.agreement), _evidence(study, study.agreement)]
    return [*halves, study.board.overturn] if study.board.overturn else halves


def _disagreement(study: Study, agreement: RankAgreement) -> str:
    n, x, y = len(study.placings), study.board.x.name, study.board.y.name
    moves = [abs(placing.shift) for placing in study.placings if placing.shift]
    if not moves:
        return f"{x} and {y} put all {n} models in the same order."
    pairs = n * (n - 1) // 2
    tied = pairs - agreement.concordant_pairs - agreement.discordant_pairs
    return (
        f"The orderings disagree on {agreement.discordant_pairs:,} of {pairs:,} pairs of models"
        + (f" (a column ties on {tied:,} more)" if tied else "")
        + f", and {len(moves)} of {n} models change rank, by up to {max(moves):g}. "
        + (
            f"Rank on {x} accounts for {agreement.spearman**2:.0%} of the variance in rank on {y}."
            if agreement.spearman >= 0
            else f"Models that rank better on {x} tend to rank worse on {y} in this table."
        )
    )


def _evidence(study: Study, agreement: RankAgreement) -> str:
    n, null = len(study.placings), agreement.null
    if agreement.spearman > null.p95:
        return (
            f"These {n} models are enough to show that the agreement is real, if they count as "
            f"independent: rho exceeds {null.p95:.4f}, the null's 95th percentile (p = {_p(null)})."
        )
    if null.p95 == null.rho[-1]:
        return (
            f"These {n} models cannot show that any agreement is real: even the closest possible "
            f"match of the orderings would have p = {null.counts[-1] / null.orderings:.4f}."
        )
    claim = "that the agreement is real" if agreement.spearman > 0 else "any agreement"
    return (
        f"These {n} models cannot show {claim}: unrelated columns agree at least this well "
        f"{null.p_one_sided:.1%} of the time, and rho would have to exceed {null.p95:.4f}. "
        "That is no evidence that the columns are unrelated."
    )


def _p(null: PermutationNull) -> str:
    return f"{null.p_one_sided:.4f}" if null.p_one_sided >= 1e-4 else f"{null.p_one_sided:.1e}"


def _spread(spread: float | None) -> str:
    return f"{spread:,.2f}× (max over min)" if spread else "null (not all values are positive)"


def _gap(column: Column, gap: Gap, own: Score, reference: Score) -> str:
    side = "behind" if gap.difference > 0 else "ahead"
    if gap.difference == 0:
        size = "is level"
    elif gap.ratio is None or gap.share is None:
        size = f"is {abs(gap.difference):.4g} {side}"
    elif 0.5 < gap.ratio < 2:
        size = f"is {abs(gap.share):.1%} {side}"
    elif gap.ratio > 1:
        size = f"trails by a gap of {gap.ratio:,.1f}×"
    else:
        size = f"leads by a gap of {1 / gap.ratio:,.1f}×"
    return f"{size} on {column.name} ({own.text} against {reference.text})"
