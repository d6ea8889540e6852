"""Rank correlations of offline metrics with closed-loop return. The model is the sample."""

import itertools
import math
from collections.abc import Sequence

import attrs
import numpy as np
from scipy import stats

from wamprobe import Array

from .study import Runs, mean_return

RELIABLE = 0.8
"""No metric is judged unless two halves of the contexts rank the models as alike as this."""
FEWEST_MODELS = 6
LEVEL = 0.05


@attrs.frozen
class Correlation:
    """Spearman's rho over `n` models, positive where a better value goes with a better return."""

    n: int
    rho: float
    interval: tuple[float, float]


@attrs.frozen
class Difference:
    """One metric's rho minus a worse one's, over the models that have both."""

    arm: str
    better: str
    worse: str
    size: float
    p: float
    """Two-sided. `differences` corrects it for all comparisons of the study."""


def returns(runs: Runs) -> Array:
    """[models]"""
    return np.array([mean_return(runs.control, model) for model in runs.control.tables])


def goodness(runs: Runs, metric: str) -> Array:
    """[models]: the metric, turned so that higher is better. It is NaN where it is null."""
    (record,) = (run for run in runs.offline if metric.partition("/")[0] in run.typed.cards)
    entries = [record.typed.models[model].metrics.get(metric) for model in runs.control.tables]
    values = np.array([entry and entry.value for entry in entries], dtype=float)
    return -record.card(metric).badness(values)


def split_half(runs: Runs) -> float:
    """How alike the even and the odd closed-loop contexts rank the models."""
    table = np.array([t.values["closed_loop_return"] for t in runs.control.tables.values()])
    return _rho(table[:, ::2].mean(axis=1), table[:, 1::2].mean(axis=1))


def correlations(runs: Runs) -> dict[str, Correlation]:
    """By metric. There are none if the returns are too noisy to be predicted."""
    found = {}
    for metric in runs.arm.metrics if split_half(runs) >= RELIABLE else ():
        values = goodness(runs, metric)
        n = int((defined := ~np.isnan(values)).sum())
        if n >= FEWEST_MODELS and not math.isnan(
            rho := _rho(values[defined], returns(runs)[defined])
        ):
            found[metric] = Correlation(n, rho, spearman_interval(rho, n))
    return found


def differences(study: Sequence[Runs]) -> list[Difference]:
    """Every pair of metrics in every arm, corrected as one family."""
    found = []
    for runs in study:
        for pair in itertools.combinations(correlations(runs), 2):
            columns = np.array([returns(runs), *(goodness(runs, metric) for metric in pair)])
            columns = columns[:, ~np.isnan(columns).any(axis=0)]
            if columns.shape[1] >= FEWEST_MODELS:
                size, p = williams(*columns)
                better, worse = pair if size >= 0 else pair[::-1]
                found.append(Difference(runs.arm.name, better, worse, abs(size), p))
    adjusted = holm([difference.p for difference in found]).tolist()
    return [attrs.evolve(difference, p=p) for difference, p in zip(found, adjusted, strict=True)]


def williams(target: Array, first: Array, second: Array) -> tuple[float, float]:
    """The difference of two rank correlations with one target, and its p by Williams's t test."""
    a, b, between, n = _rho(target, first), _rho(target, second), _rho(first, second), len(target)
    if math.isclose(a, b):
        return 0.0, 1.0
    determinant = 1 - a**2 - b**2 - between**2 + 2 * a * b * between
    variance = 2 * (n - 1) / (n - 3) * determinant + ((a + b) / 2) ** 2 * (1 - between) ** 3
    t = (a - b) * math.sqrt((n - 1) * (1 + between) / max(variance, 1e-12))
    return a - b, float(2 * stats.t.sf(abs(t), n - 3))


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


def _rho(first: Array, second: Array) -> float:
    if not (np.ptp(first) and np.ptp(second)):
        return math.nan
    return float(stats.spearmanr(first, second).statistic)
