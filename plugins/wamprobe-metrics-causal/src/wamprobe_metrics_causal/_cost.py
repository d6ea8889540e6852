"""A planner's own cost on the true futures, which tells a bad cost from a bad predictor."""

import functools

from wamprobe_core import Metric, MetricCard, Trial, Values
from wamprobe_core.plugin import PREDICTION, Need

from ._ranking import Ranking, held_at_first_end, regret, spearman
from ._spaces import lacks_true_latents


def _rank_true_futures(trial: Trial) -> Ranking:
    latents = held_at_first_end(trial, trial.true_latents)
    return Ranking.of(-trial.model.cost(trial.query, latents))


_RANKED = Need(_rank_true_futures)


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
    Metric(card, compute, lacks_true_latents, needs=(PREDICTION, _RANKED))
    for card, compute in ((_SPEARMAN, _spearman), (_REGRET, _regret))
]
