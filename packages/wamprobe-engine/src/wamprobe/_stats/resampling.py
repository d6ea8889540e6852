"""Intervals and paired tests for any aggregate, by resampling whole contexts or episodes.

The resamples depend on the suite alone. So two runs on one suite pair resample by resample, and
comparing them needs neither their features nor the code that reduced these.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from wamprobe_core import Array, Estimate

from .intervals import Bounds, with_interval
from .quantiles import t_quantile

SET_RESAMPLES = 999


def estimate_aggregate(
    features: Array,
    reduce: Callable[[Array], float],
    *,
    episodes: Array | None = None,
    bounds: Bounds = (None, None),
    interval: bool = True,
) -> tuple[Estimate, Array]:
    """The aggregate of `features[C,S,F]`, and its value [B] on each resample.

    `reduce` gets the rows [n,F] without NaN, for each of the S samples of a stochastic model, and
    its results are averaged. `episodes[C]` labels the contexts that are resampled together.
    """
    defined = ~np.isnan(features.sum(axis=(1, 2)))
    units = np.arange(len(features)) if episodes is None else episodes

    def aggregate(rows: Array) -> float:
        kept = features[rows[defined[rows]]].swapaxes(0, 1)
        return float(np.mean([reduce(sample) for sample in kept])) if kept.size else math.nan

    value = aggregate(np.arange(len(features)))
    n, undefined = len(np.unique(units[defined])), int((~defined).sum())
    if not math.isfinite(value):
        return Estimate(None, None, 0, len(features)), np.zeros(0)
    if n == 1 or not interval:
        return Estimate(value, None, n, undefined), np.zeros(0)
    resamples = np.array([aggregate(rows) for rows in _resampled_rows(units)])
    low, high = resampled_interval(value, resamples, n)
    return with_interval(value, low, high, n, undefined, bounds), resamples


def resampled_interval(
    value: float, resamples: Array, n: int, level: float = 0.95
) -> tuple[float, float]:
    """The union of the t and the percentile interval, from `resamples[B]` of `n` units."""
    errors = _errors(resamples, n)
    critical = t_quantile(n - 1, (1 + level) / 2)
    low, high = np.quantile(errors, [(1 - level) / 2, (1 + level) / 2])
    margin = critical * errors.std()
    return value + min(low, -margin), value + max(high, margin)


def resampled_p_value(value: float, resamples: Array, n: int) -> float:
    """The one-sided p-value that the aggregate is above 0, by the same two intervals."""
    from scipy.special import stdtr

    errors = _errors(resamples, n)
    if not errors.std():
        return 0.5**n if value > 0 else 1.0
    by_t = float(stdtr(n - 1, -value / errors.std()))
    return max(by_t, float((value + errors <= 0).mean()), 0.5**n)


def _errors(resamples: Array, n: int) -> Array:
    # Centring keeps the interval around a value whose resamples are biased, as a distance's are.
    finite = resamples[np.isfinite(resamples)]
    return np.asarray((finite - np.median(finite)) * math.sqrt(n / (n - 1)))


def _resampled_rows(units: Array) -> Iterator[Array]:
    _, unit_of = np.unique(units, return_inverse=True)
    count = int(unit_of.max()) + 1
    rng = np.random.default_rng(count)
    for _ in range(SET_RESAMPLES):
        times = np.bincount(rng.integers(count, size=count), minlength=count)
        yield np.arange(len(units)).repeat(times[unit_of])
