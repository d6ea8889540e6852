"""A planner's own cost on the true futures, which tells a bad cost from a bad predictor."""

import functools

from wamprobe.plugin import Quantity
from wamprobe_core import Case, Diagnosis, Finding, Metric, MetricCard, Trial, Values
from wamprobe_core.plugin import PREDICTION, Charge, Need, Scope

from ._ranking import Ranking, regret, spearman

_GOOD = 0.6, 0.7
"""A cost is bad if its correlation is at most the first, and surely below the second."""
_LOST = 0.25, 0.1
"""The correlation that a bad predictor loses, and the least that its interval may reach."""


def _rank_true_futures(trial: Trial) -> Ranking:
    return Ranking.of(-trial.model.cost(trial.query, trial.true_latents))


def _charges(scope: Scope) -> list[Charge]:
    return [Charge("cost", "the true futures", scope.rows)]


_RANKED = Need(_rank_true_futures, charges=_charges)


def _spearman(trial: Trial) -> Values:
    return spearman(trial, _RANKED(trial))


def _regret(trial: Trial) -> Values:
    return regret(trial, _RANKED(trial))


_card = functools.partial(
    MetricCard,
    requires=("cost", "latents", "returns", "branches"),
    reference_order=(),
    family="Choosing an action",
    question="chooses_well",
)
_SPEARMAN = _card(
    name="cost_spearman",
    definition="Spearman correlation of the true returns with minus the model's own cost of the "
    "true futures. It is the `crc_spearman` that the model would have with perfect dynamics.",
    unit="",
    range=(-1, 1),
    direction="higher",
    misleads="A cost may rightly look further ahead than the task's return does.",
)
_REGRET = _card(
    name="cost_regret",
    definition="The return lost by taking the candidate whose true future has the model's lowest "
    "cost. It is the `top1_regret` that the model would have with perfect dynamics.",
    unit="return",
    range=(0, None),
    direction="lower",
    misleads="It is only as good as the candidates, and 0 for every model where their returns tie.",
)
METRICS = [
    Metric(card, compute, needs=(PREDICTION, _RANKED))
    for card, compute in ((_SPEARMAN, _spearman), (_REGRET, _regret))
]


def _judge(case: Case) -> list[Finding]:
    model = case.setup.capabilities
    if _SPEARMAN.name not in case.values or model.scores or model.rewards:  # Those rank instead.
        return []
    on_truth = Quantity(case.values[_SPEARMAN.name], episodes=case.episodes)
    evidence = {_SPEARMAN.name: case.metrics[_SPEARMAN.name]}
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


DIAGNOSIS = Diagnosis(_judge, requires=_SPEARMAN.requires)
