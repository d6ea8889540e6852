"""`ignores-actions`: why the verdict says that a model does not follow the action."""

import attrs

from wamprobe_core import Case, Diagnosis, Finding

from . import _cards as cards
from ._evidence import NEGLIGIBLE, interval


def _judge(case: Case) -> list[Finding]:
    answer = case.verdict["follows_action"]
    if answer.answer != "no" or not answer.metric:
        return []
    low, high = interval(case, case.values[answer.metric], case.weights.get(answer.metric))
    if low > NEGLIGIBLE or high < -NEGLIGIBLE:
        return []
    prefix = answer.metric.partition("effect_")[0]
    evidence = {answer.metric: case.metrics[answer.metric]}
    spread, association = f"{prefix}action_dependence_ratio", f"{prefix}ads_effect"
    card = cards.IGNORES_ACTIONS
    if prefix.endswith("borrowed_"):
        text = (
            "Given the actions of another window, the robot does not move as those would move it, "
            "so whatever the model gets right does not come from the action."
        )
        guesses = "If its error is low, it guesses or remembers the demonstrator's move."
        card = attrs.evolve(card, check=f"{card.check} {guesses}")
    elif spread in case.metrics and (case.metrics[spread].value or 0) <= NEGLIGIBLE:
        text = "It predicts the same future whatever the action."
        evidence[spread] = case.metrics[spread]
    elif association in case.values and -1 < interval(case, case.values[association])[0] <= 0:
        text = "Its futures differ between branches, but in ways unrelated to the action."
        evidence[association] = case.metrics[association]
    else:
        return []
    if not case.setup.capabilities.action_conditioned:
        check = "It declares that it is not action-conditioned, so it cannot compare candidates."
        card = attrs.evolve(card, check=check)
    return [Finding(card, text, evidence)]


DIAGNOSIS = Diagnosis(_judge, needs=())
