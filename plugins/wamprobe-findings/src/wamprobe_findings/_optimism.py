"""Policies that succeed more or less often inside the model than in the simulator."""

from wamprobe_core import Case, Diagnosis, Finding

from ._evidence import Quantity

_NOTABLE = 0.05
"""The least optimism that is worth a finding."""


def _judge(case: Case) -> list[Finding]:
    optimism = Quantity(case.values["optimism"])
    if optimism.below(-_NOTABLE, surely=0):
        points = -100 * optimism.value
        return [
            Finding(
                "pessimistic",
                f"It understates the policies' success by {points:.0f} percentage points.",
                {"optimism": case.metrics["optimism"]},
                check_next="Errors add up over an episode. See with `wamprobe run` whether it "
                "follows the action.",
            )
        ]
    if not optimism.above(_NOTABLE, surely=0):
        return []
    false = case.metrics["false_success"]
    return [
        Finding(
            "optimistic",
            f"It overstates the policies' success by {100 * optimism.value:.0f} percentage points, "
            f"and shows {false.value:.0%} of the episodes that truly fail as successes.",
            {key: case.metrics[key] for key in ("optimism", "false_success")},
            check_next="Watch the false success in the report. A model that was trained on "
            "successful episodes only has never seen a miss.",
        )
    ]


DIAGNOSIS = Diagnosis(_judge, needs=())
