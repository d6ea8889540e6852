"""`ignores-actions`: why the verdict says that a model does not follow the action."""

import math

import attrs

from wamprobe_core import Case, Diagnosis, Finding
from wamprobe_core.plugin import metric_name

from . import _cards as cards
from ._evidence import NEGLIGIBLE, interval

_SLIGHT = 0.4
"""An interval that holds 0 shows no effect only if it ends within this gain or cosine."""


def _judge(case: Case) -> list[Finding]:
    answer = case.verdict["follows_action"]
    if answer.answer != "no" or not answer.metric:
        return []
    for key in (key for key in case.values if metric_name(key) == metric_name(answer.metric)):
        low, high = interval(case, case.values[key], case.weights.get(key))
        is_none = -_SLIGHT < low <= NEGLIGIBLE and -NEGLIGIBLE <= high < _SLIGHT
        if not is_none and (key == answer.metric or high < math.inf):
            return []  # Some group or camera responds, or may do so.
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
