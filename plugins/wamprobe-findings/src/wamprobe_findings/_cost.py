"""`bad-cost` and `bad-predictor`: why a planner with its own cost chooses badly."""

from wamprobe_core import Case, Diagnosis, Finding

from ._evidence import Quantity

_GOOD = 0.6, 0.7
"""A cost is bad if its correlation is at most the first, and surely below the second."""
_LOST = 0.25, 0.1
"""The correlation that a bad predictor loses, and the least that its interval may reach."""


def _judge(case: Case) -> list[Finding]:
    model = case.setup.capabilities
    if "cost_spearman" not in case.values or model.scores or model.rewards:  # Those rank instead.
        return []
    on_truth = Quantity(case.values["cost_spearman"], episodes=case.episodes)
    evidence = {"cost_spearman": case.metrics["cost_spearman"]}
    if on_truth.below(*_GOOD):
        backwards = on_truth.below(-_GOOD[0], 0)
        return [
            Finding(
                "bad-cost",
                f"Its own cost misranks even the true futures (correlation {on_truth.value:.2f}), "
                "so better dynamics would not repair its choices.",
                evidence,
                "Check its sign: a lower cost must be better."
                if backwards
                else "Check the goal that the cost is given. A distance between latents often "
                "stops growing far from the goal: try nearer goals, or a cost on positions read "
                "from the latents.",
                explains=("scores-reversed",),
            )
        ]
    if "crc_spearman" in case.values and on_truth.value > _GOOD[0]:
        lost = Quantity(on_truth.values - case.values["crc_spearman"], episodes=case.episodes)
        if lost.above(*_LOST):
            predicted = case.metrics["crc_spearman"]
            return [
                Finding(
                    "bad-predictor",
                    f"Its own cost ranks the true futures well (correlation {on_truth.value:.2f}) "
                    f"and its predicted ones worse ({predicted.value:.2f}), so its dynamics are at "
                    "fault.",
                    {**evidence, "crc_spearman": predicted},
                    "See to any finding about its actions first, and then to the predictor.",
                    explains=("scores-reversed",),
                )
            ]
    return []


DIAGNOSIS = Diagnosis(_judge, requires=("cost", "latents", "returns", "branches"))
