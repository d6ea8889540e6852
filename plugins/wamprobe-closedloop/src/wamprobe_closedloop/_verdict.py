"""How the closed loop's metrics answer whether a model can control, and choose a policy."""

from wamprobe_core import Setup
from wamprobe_core.plugin import Rule

from ._roles import needs_reader


def _cannot_play(setup: Setup) -> str | None:
    may_play = setup.capabilities.actions or needs_reader(setup)
    return setup.lacks(["simulator", "returns" if may_play else "ranking"])


RULES = [
    Rule(
        question="controls",
        metric="closed_loop_oracle_gap",
        yes=0.25,
        no=0.75,
        says="It loses {:.0%} of the return by which the simulator's planner beats random actions",
        reference="random",
        priority=2,
        command="closed-loop",
        skip=_cannot_play,
    ),
    Rule(
        question="controls",
        metric="task_success",
        yes=0.7,
        no=0.1,
        says="It solves {:.0%} of the episodes",
        priority=1,
        command="closed-loop",
        skip=_cannot_play,
    ),
    Rule(
        question="chooses_well",
        metric="policy_pearson",
        yes=0.8,
        no=0.3,
        says="Across these policies, the outcome inside it correlates with the true one at {:.2f}",
        command="judge-policies",
    ),
]
