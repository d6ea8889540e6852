"""Sentences on a run's contexts: where they start, how many end, and what was filled in."""

from collections.abc import Iterator

import numpy as np

from .plan import Plan
from .results import ChunkResult


def context_notes(plan: Plan, whole: ChunkResult) -> Iterator[str]:
    elapsed = np.zeros(0, int) if whole.elapsed is None else whole.elapsed
    if elapsed.any():
        first, last = elapsed.min(), elapsed.max()
        span = f"{first} to {last}" if first < last else f"{first}"
        yield f"The starts lie {span} steps into their episodes."
    if ended := sum(whole.ended):
        share = ended / (plan.contexts * plan.task.branches)
        words = f"{share:.0%}" if share >= 0.01 else "Under 1%"
        yield f"{words} of the branches end their episode. Steps after the end are not scored."
    for row in (row for row in plan.rows if row.role == "model"):
        model = row.setup.capabilities
        if early := int((elapsed < model.history_steps - 1).sum()):
            yield (
                f"In {early} of {plan.contexts} contexts, the history of {row.id!r} reaches back "
                "before the reset, and is filled with the first observation."
            )
        if row.setup.placement and model.stochastic and row.setup.samples == 1:
            yield (
                f"{row.id!r} is stochastic and gave one sample. More, as with --samples 16, would "
                "test whether its spread matches its error."
            )
