"""How far two columns of a leaderboard agree: the `rank-study` command and its statistics."""

from wamprobe_core import Factory, hookimpl

from ._agreement import PermutationNull, RankAgreement, average_ranks, rank_agreement

__all__ = ["PermutationNull", "RankAgreement", "average_ranks", "rank_agreement"]


@hookimpl
def wamprobe_commands() -> list[Factory]:
    summary = "Measure how far two columns of a leaderboard agree."
    return [Factory("rank-study", f"{__name__}._command:rank_study", summary)]
