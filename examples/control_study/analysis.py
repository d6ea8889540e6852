"""Rank correlations of offline metrics with closed-loop return. The model is the sample."""

import math
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from wamprobe import Array
from wamprobe_leaderboard import rank_agreement

from .study import Runs, kind_of

RETURN = "closed_loop_return"
SUBSETS = {"all": ("learned", "blind", "corrupted"), "learned": ("learned",)}
FEWEST_MODELS = 6
_DECIMALS = 5  # Float32 rounding alone must not order the models.


@attrs.frozen
class Correlation:
    """Spearman's rho over `n` models, positive where a better value goes with a better return."""

    task: str
    subset: str
    metric: str
    n: int
    rho: float
    interval: tuple[float, float]
    p: float
    """One-sided, over the orderings of the models."""
    adjusted_p: float = math.nan


def correlate(runs: Mapping[str, Runs]) -> list[Correlation]:
    """Every comparison of the study, corrected as one family."""
    found = [
        correlation
        for task, each in runs.items()
        for subset in SUBSETS
        for correlation in _correlations(task, each, subset)
    ]
    adjusted = holm([correlation.p for correlation in found]).tolist()
    return [attrs.evolve(c, adjusted_p=p) for c, p in zip(found, adjusted, strict=True)]


def offline_values(runs: Runs) -> dict[str, dict[str, float]]:
    """By metric and model: all that has a better direction, in whole and for the object alone."""
    values: dict[str, dict[str, float]] = {}
    for model, entry in runs.offline.summary["models"].items():
        for key, estimate in entry["metrics"].items():
            card = runs.offline.card(key)
            ranks = card.direction != "none" and card.interval != "none"
            if ranks and key.partition("/")[2] in ("", "object") and estimate["value"] is not None:
                values.setdefault(key, {})[model] = round(estimate["value"], _DECIMALS)
    return values


def models_of(runs: Runs, subset: str) -> list[str]:
    return [model for model in runs.offline.tables if kind_of(model) in SUBSETS[subset]]


def split_half(runs: Runs, subset: str) -> float | None:
    """How alike the even and the odd closed-loop contexts rank the models."""
    returns = np.array([runs.control.tables[m].values[RETURN] for m in models_of(runs, subset)])
    agreement = rank_agreement(returns[:, ::2].mean(axis=1), returns[:, 1::2].mean(axis=1))
    return agreement.spearman if agreement else None


def spearman_interval(rho: float, n: int) -> tuple[float, float]:
    """95%, by Fisher's z with Bonett and Wright's variance.

    Perfect agreement has no z, so it takes the interval of one swapped pair of neighbours.
    """
    limit = 1 - 12 / (n**3 - n)
    inside = min(max(rho, -limit), limit)
    z, half = math.atanh(inside), 1.96 * math.sqrt((1 + inside**2 / 2) / (n - 3))
    return min(rho, math.tanh(z - half)), max(rho, math.tanh(z + half))


def holm(p_values: Sequence[float]) -> Array:
    """Adjusted p-values, which bound the chance of any false claim under any dependence."""
    order = np.argsort(p_values)
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[order.argsort()]


def _correlations(task: str, runs: Runs, subset: str) -> Iterator[Correlation]:
    for metric, values in offline_values(runs).items():
        models = [model for model in models_of(runs, subset) if model in values]
        goodness = [-runs.offline.card(metric).badness(values[model]) for model in models]
        returns = [runs.control.metric(RETURN, model).value for model in models]
        if len(models) >= FEWEST_MODELS and (agreement := rank_agreement(goodness, returns)):
            n, rho, p = len(models), agreement.spearman, agreement.null.p_one_sided
            yield Correlation(task, subset, metric, n, rho, spearman_interval(rho, n), p)
