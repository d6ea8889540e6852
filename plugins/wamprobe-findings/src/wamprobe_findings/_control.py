"""What the returns of a closed-loop run show about a model, and about the task."""

import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding

from ._evidence import Quantity

_SMALL_EFFECT = 0.6
"""A mean difference below this many standard deviations does not tell two controllers apart."""
_LITTLE, _AT_MOST = 0.2, 0.5
"""A model is no better than random if its share of the simulator's gain over random is below the
first, and the top of that share's interval is below the second."""


def _judge(case: Case) -> list[Finding]:
    if not {"simulator", "random"} <= case.baselines.keys():
        return []
    best, random = (case.baselines[row]["closed_loop_return"] for row in ("simulator", "random"))
    gain = Quantity(best - random)
    if gain.above(0, surely=0):
        return _no_better(case.values["closed_loop_return"] - random, gain)
    low, high = gain.interval
    if (low <= 0 and high <= _SMALL_EFFECT * np.std(gain.values)) or high <= 0:
        return [_uninformative(gain)]
    return []


def _no_better(own_gain: Array, gain: Quantity) -> list[Finding]:
    share = Quantity(own_gain / gain.value)
    if not share.below(_LITTLE, surely=_AT_MOST) or share.interval[0] > 0:
        return []
    how = "worse than" if share.interval[1] < 0 else "no better than"
    return [
        Finding(
            "no-better-than-random",
            f"It controls {how} random choices, on a task where the simulator's planner does "
            "better.",
            {
                "its return minus that of random": Quantity(own_gain).estimate(),
                "the simulator's return minus that of random": gain.estimate(),
            },
            check_next="Use `wamprobe run` on the same task. Its findings say whether the model "
            "follows the action, and whether it is wired rightly.",
        )
    ]


def _uninformative(gain: Quantity) -> Finding:
    return Finding(
        "uninformative-task",
        "The simulator's own planner does no better than random choices here, so matching it "
        "says nothing about the model.",
        {"the simulator's return minus that of random": gain.estimate()},
        check_next="Give the planner a chance: a longer horizon, more --steps or --candidates, "
        "--planner cem, or a scorer that rewards progress.",
        voids=True,
        nulls={"closed_loop_success": "the simulator's planner does no better than random"},
    )


DIAGNOSIS = Diagnosis(_judge, needs=())
