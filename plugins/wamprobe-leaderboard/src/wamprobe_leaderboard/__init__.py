"""How far two columns of a leaderboard agree: the `rank-study` command and its statistics."""

from wamprobe_leaderboard.agreement import (
    PermutationNull,
    RankAgreement,
    average_ranks,
    rank_agreement,
)

__all__ = ["PermutationNull", "RankAgreement", "average_ranks", "rank_agreement"]
