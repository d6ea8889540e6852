"""Why a model that scores candidates itself chooses badly."""

import numpy as np

from wamprobe_core import Case, Diagnosis, Finding

from . import _cards as cards
from ._evidence import Cause, exceeds, interval, mean, try_correction

_GOOD_COST = 0.7
"""The rank correlation with the true returns that a cost needs on the true futures."""
_LOST = 0.25
"""The correlation that a bad predictor loses."""


def _reversed(case: Case) -> list[Finding]:
    # 1 minus the correlation is the squared error of the ranks, which is 1 by chance.
    agreement = case.values["crc_spearman"]
    cause = Cause(cards.SCORES_REVERSED, "Its scores are reversed.", "Negating them")
    tried = try_correction(case, 1 - agreement, {cause: 1 + agreement}, np.ones(len(agreement)))
    return [tried.finding(cause, of=" of their ranks")] if tried.works else []


def _cost_or_predictor(case: Case) -> list[Finding]:
    on_truth, predicted = case.values["cost_spearman"], case.values.get("crc_spearman")
    evidence = {"cost_spearman": case.metrics["cost_spearman"]}
    if interval(case, on_truth)[1] < _GOOD_COST:
        text = (
            f"Its own cost misranks even the true futures (correlation {mean(on_truth):.2f}), so "
            "better dynamics would not repair its choices."
        )
        return [Finding(cards.BAD_COST, text, evidence)]
    if predicted is None or not exceeds(case, _LOST, on_truth - predicted):
        return []
    text = (
        f"Its own cost ranks the true futures (correlation {mean(on_truth):.2f}) better than its "
        f"predicted ones ({mean(predicted):.2f}), so its dynamics are at fault."
    )
    evidence["crc_spearman"] = case.metrics["crc_spearman"]
    return [Finding(cards.BAD_PREDICTOR, text, evidence)]


def _judge(case: Case) -> list[Finding]:
    if not case.setup.scores_itself or case.verdict["chooses_well"].answer == "yes":
        return []
    found = _reversed(case) if "crc_spearman" in case.values else []
    if case.setup.ranks_by_cost and "cost_spearman" in case.values:
        found += _cost_or_predictor(case)
    return found


DIAGNOSIS = Diagnosis(_judge, needs=())
