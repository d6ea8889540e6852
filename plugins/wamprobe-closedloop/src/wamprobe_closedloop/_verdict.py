"""How the closed loop's metrics answer whether a model can control, and choose a policy."""

from wamprobe_core.plugin import Rule

RULES = [
    Rule(
        question="controls",
        metric="closed_loop_oracle_gap",
        yes=0.25,
        no=0.75,
        says="Its gap to the simulator's planner is {:.0%} of that of random actions",
        reference="random",
        priority=2,
        advice="It needs wamprobe closed-loop, on a simulator.",
    ),
    Rule(
        question="controls",
        metric="task_success",
        yes=0.7,
        no=0.1,
        says="It solves {:.0%} of the episodes",
        priority=1,
    ),
    Rule(
        question="chooses_well",
        metric="policy_pearson",
        yes=0.8,
        no=0.3,
        says="Across these policies, success inside it correlates with true success at {:.2f}",
    ),
]
