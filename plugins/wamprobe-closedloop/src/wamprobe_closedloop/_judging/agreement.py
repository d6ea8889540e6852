"""How well imagined success rates, or returns, agree with true ones, across P policies."""

import numpy as np

from wamprobe_core import Array
from wamprobe_metrics_causal.plugin import correlation

MIN_POLICIES = 3
"""The fewest policies for a correlation, since two points always lie on a line."""


def pearson(outcomes: Array) -> float:
    """A row of `outcomes[n,2P]` holds a context's imagined outcomes, and then its true ones."""
    return correlation(*_rates(outcomes))


def spearman(outcomes: Array) -> float:
    return correlation(*map(_ranks, _rates(outcomes)))


def mean_maximum_rank_violation(outcomes: Array) -> float:
    imagined, true = _rates(outcomes)
    misordered = (imagined[:, None] > imagined) != (true[:, None] > true)
    return float((np.abs(true[:, None] - true) * misordered).max(axis=1).mean())


def _rates(outcomes: Array) -> Array:
    return np.asarray(outcomes.mean(axis=0).reshape(2, -1))


def _ranks(values: Array) -> Array:
    """Ranks, up to a shift and a scale. Tied values share their mean rank."""
    return np.asarray(np.sign(values[:, None] - values).sum(axis=1))
