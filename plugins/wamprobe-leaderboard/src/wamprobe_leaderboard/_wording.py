"""What a study shows, in words."""

from typing import Any

from ._agreement import RankAgreement


def conclusion(study: dict[str, Any], agreement: RankAgreement | None) -> list[str]:
    """How far the orderings disagree, and whether the agreement is real."""
    if not agreement:
        return [f"There are no two orderings to compare: {study['reason']}."]
    n, null, rho = study["n"], agreement.null, agreement.spearman
    method = "exact" if null.exact else f"Monte Carlo with seed {study['seed']}"
    if rho > null.p95:
        meaning = "are enough to show that the agreement is real, if they count as independent"
    else:
        meaning = "can show neither that the columns agree nor that they are unrelated"
    return [
        f"Spearman's rho is {rho:.4f}, and Kendall's tau-b {agreement.kendall_tau_b:.4f}. The "
        f"orderings disagree on {agreement.discordant_pairs:,} of {n * (n - 1) // 2:,} pairs.",
        f"These {n} models {meaning}. The one-sided p is {null.p_one_sided:.4g} ({method}: "
        f"{null.at_least_observed:,} of {null.orderings:,} orderings), and "
        + (
            f"a significant rho exceeds {null.p95:.4f}."
            if null.p95 < null.rho[-1]
            else "no ordering of so few models could be significant."
        ),
    ]
