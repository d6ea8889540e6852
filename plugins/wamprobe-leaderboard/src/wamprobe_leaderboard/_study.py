"""The study of a board: both rankings, their agreement, and the model that `x` flatters most."""

from typing import Any

import numpy as np

from wamprobe_core import UsageError

from ._agreement import RankAgreement, average_ranks, rank_agreement
from ._board import Board, Scores


def study_board(board: Board, seed: int) -> tuple[dict[str, Any], RankAgreement | None]:
    """What `--json` prints, and the agreement, which is None if a column is constant."""
    x, y, models = board.x, board.y, board.models
    if x.name == y.name:
        raise UsageError(f"--x and --y both name {x.name}. Give two different columns.")
    if len(models) < 2:
        reasons = "".join(f" Left out: {model} ({why})." for model, why in board.left_out[:5])
        raise UsageError(
            f"a rank study needs at least 2 models with both {x.name} and {y.name}; "
            f"{board.source} has {len(models)}.{reasons}"
        )
    losses = (np.multiply(c.values, 1 if c.lower_is_better else -1) for c in (x, y))
    ranks = [average_ranks(column).tolist() for column in losses]
    rows = [
        {"model": model, "x": on_x, "y": on_y, "rank_x": a, "rank_y": b, "shift": a - b}
        for a, b, model, on_x, on_y in sorted(zip(*ranks, models, x.values, y.values, strict=True))
    ]
    agreement = rank_agreement(*ranks, seed=seed)
    null = agreement.null if agreement else None
    constant = [f"{column.name} is constant" for column in (x, y) if not np.ptp(column.values)]
    study = {
        "source": board.source,
        "x": {"name": x.name, "lower_is_better": x.lower_is_better},
        "y": {"name": y.name, "lower_is_better": y.lower_is_better},
        "n": len(models),
        "spearman": agreement and agreement.spearman,
        "spearman_squared": agreement and agreement.spearman**2,
        "squared_rank_differences": agreement and sum(row["shift"] ** 2 for row in rows),
        "kendall_tau_b": agreement and agreement.kendall_tau_b,
        "p_one_sided": null and null.p_one_sided,
        "exact": null and null.exact,
        "orderings": null and null.orderings,
        "null_p95": null and null.p95,
        "seed": seed if null and not null.exact else None,
        "reason": " and ".join(constant) or None,
        "spread_x": max(x.values) / min(x.values) if min(x.values) > 0 else None,
        "spread_y": max(y.values) / min(y.values) if min(y.values) > 0 else None,
        "rows": rows,
        "left_out": [{"model": model, "reason": why} for model, why in board.left_out],
        "most_flattered": agreement and _most_flattered(board, rows),
        "notes": board.notes,
    }
    sentences = [f"There are no two orderings to compare: {study['reason']}."]
    sentences = _conclusion(agreement, len(models), seed) if agreement else sentences
    return study | {"conclusion": list(filter(None, [*sentences, board.overturn]))}, agreement


def _conclusion(agreement: RankAgreement, n: int, seed: int) -> list[str]:
    """How far the orderings disagree, and whether the agreement is real."""
    null, rho = agreement.null, agreement.spearman
    method = "exact" if null.exact else f"Monte Carlo with seed {seed}"
    meaning = "can show neither that the columns agree nor that they are unrelated"
    if rho > null.p95:
        meaning = "are enough to show that the agreement is real, if they count as independent"
    limit = "no ordering of so few models could be significant"
    if null.p95 < null.rho[-1]:
        limit = f"a significant rho exceeds {null.p95:.4f}"
    return [
        f"Spearman's rho is {rho:.4f}, and Kendall's tau-b {agreement.kendall_tau_b:.4f}. The "
        f"orderings disagree on {agreement.discordant_pairs:,} of {n * (n - 1) // 2:,} pairs.",
        f"These {n} models {meaning}. The one-sided p is {null.p_one_sided:.4g} ({method}: "
        f"{null.at_least_observed:,} of {null.orderings:,} orderings), and {limit}.",
    ]


def _most_flattered(board: Board, rows: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The model that drops the most places. Of several, the one that ranks best on `x`."""
    if not (drop := min(row["shift"] for row in rows)):
        return None
    model, *others = (row["model"] for row in rows if row["shift"] == drop)
    reference = board.reference or min(rows, key=lambda row: row["rank_y"])["model"]
    pair = board.models.index(model), board.models.index(reference)
    gaps = {"gap_x": _gap(board.x, *pair), "gap_y": _gap(board.y, *pair)}
    return {"model": model, "tied_with": others, "reference": reference, **gaps}


def _gap(column: Scores, row: int, reference: int) -> dict[str, float | None]:
    """How far a row is behind the reference. A share and a ratio need two positive scores."""
    own, other = column.values[row], column.values[reference]
    behind = own - other if column.lower_is_better else other - own
    if min(own, other) <= 0:
        return {"difference": behind, "share": None, "ratio": None}
    ratio = own / other if column.lower_is_better else other / own
    return {"difference": behind, "share": behind / other, "ratio": ratio}
