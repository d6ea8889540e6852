"""Means over contexts, with intervals that keep their coverage at small sample sizes."""

import functools
import math
from statistics import NormalDist

import numpy as np

from wamprobe_core import Array, Estimate

from .quantiles import gamma_quantiles, t_quantile

RESAMPLES = 4000
EXACT_UP_TO = 500
"""Above this many contexts, three moments stand in for resampling."""
NO_WIDTH = "all contexts agree, so the interval has no width; that is not certainty"
ROUGH = "an interval on fewer than 8 contexts is rough, and often far too wide"

Bounds = tuple[float | None, float | None]


def estimate(
    values: Array,
    weights: Array | None = None,
    *,
    bounds: Bounds = (None, None),
    bounded: bool = False,
    level: float = 0.95,
    episodes: Array | None = None,
    quick: bool = False,
) -> Estimate:
    """The mean of `values[C]`, leaving NaN out; with `weights[C]`, a ratio of sums.

    `bounded` is for values that pile up at their `bounds`: it draws Dirichlet weights for the
    contexts and half a context at each bound. Otherwise the interval is the union of the t and
    bootstrap-t intervals, clipped to the bounds. Contexts with one label in `episodes[C]` are one
    sample. `quick` puts three moments in place of the bootstrap, as for the points of a curve.
    """
    values = np.asarray(values, dtype=np.float64)
    undefined = int(np.isnan(values).sum())
    if episodes is not None:
        values, weights = by_episode(values, weights, episodes[: len(values)])
    defined = ~np.isnan(values)
    sample = values[defined]
    n = len(sample)
    if n == 0:
        return Estimate(None, None, 0, undefined)
    shares = np.full(n, 1 / n) if weights is None else weights[defined] / weights[defined].sum()
    mean = float(np.clip((shares * sample).sum(), sample.min(), sample.max()))
    if n == 1:
        return Estimate(mean, None, 1, undefined, note="one context gives no interval")
    tail = (1 - level) / 2
    floor, ceiling = bounds
    if bounded and floor is not None and ceiling is not None:
        sizes = None if weights is None else n * shares
        low, high = _dirichlet(sample, sizes, floor, ceiling, tail)
    else:
        below, above = _studentised(sample - mean, shares, tail, abs(mean), quick)
        margin = 0.0 if episodes is None or not above else _jackknife(sample - mean, shares, tail)
        low, high = mean + min(below, -margin), mean + max(above, margin)
    return with_interval(mean, low, high, n, undefined, bounds)


def with_interval(
    value: float, low: float, high: float, n: int, undefined: int, bounds: Bounds
) -> Estimate:
    """The estimate with its interval clipped to the bounds, and holding the value."""
    floor, ceiling = bounds
    low = min(value, low if floor is None else max(low, floor))
    high = max(value, high if ceiling is None else min(high, ceiling))
    note = NO_WIDTH if low == high else ROUGH if n < 8 else None
    return Estimate(value, (float(low), float(high)), n, undefined, note=note)


def by_episode(values: Array, weights: Array | None, episodes: Array) -> tuple[Array, Array]:
    """Each episode's mean [E] of `values[C]` and its weight [E], which keep the overall mean."""
    _, episode = np.unique(episodes, return_inverse=True)
    counted = np.where(np.isnan(values), 0.0, 1.0 if weights is None else weights)
    totals = np.bincount(episode, counted)
    sums = np.bincount(episode, counted * np.nan_to_num(values))
    return np.divide(sums, totals, out=np.full(len(sums), np.nan), where=totals > 0), totals


def _middle(draws: Array, tail: float) -> tuple[float, float]:
    """The quantiles that cut a `tail` off each end. `np.quantile` takes five times as long."""
    places = np.array([tail, 1 - tail]) * (len(draws) - 1)
    low, high = np.interp(places, np.arange(len(draws)), np.sort(draws))
    return low, high


@functools.lru_cache(maxsize=8)
def _dirichlet_weights(n: int) -> Array:
    draws = np.random.default_rng(n).standard_gamma([1.0] * n + [0.5, 0.5], (RESAMPLES, n + 2))
    return np.asarray(draws / draws.sum(axis=1, keepdims=True))


def _dirichlet(
    sample: Array, sizes: Array | None, floor: float, ceiling: float, tail: float
) -> tuple[float, float]:
    """The interval's ends. `sizes[n]` are weights with a mean of 1, if the values have any."""
    n = len(sample)
    if sizes is not None and n <= EXACT_UP_TO:
        order = np.lexsort((sizes, sample))
        masses, draws = np.append(sizes[order], [1, 1]), _dirichlet_weights(n)
        means = draws @ (masses * np.append(sample[order], [floor, ceiling])) / (draws @ masses)
        return _middle(means, tail)
    if sizes is not None:  # With this many values, a weighted mean is linear in them.
        mean = (sizes * sample).mean()
        sample = mean + sizes * (sample - mean)
    points = np.append(np.sort(sample), [floor, ceiling])
    if n <= EXACT_UP_TO:
        return _middle(_dirichlet_weights(n) @ points, tail)
    # A shifted gamma with the posterior's exact first three moments; it suits rare events too.
    total = n + 1
    mass = np.append(np.ones(n), [0.5, 0.5]) / total
    centre = (mass * points).sum()
    deviations = points - centre
    squares = mass * deviations * deviations
    spread = math.sqrt(squares.sum() / (total + 1))
    if spread == 0:
        return centre, centre
    skew = 2 * (squares * deviations).sum() / ((total + 1) * (total + 2)) / spread**3
    shape = 4 / max(skew * skew, 1e-6)
    quantiles = (gamma_quantiles(shape, [tail, 1 - tail]) - shape) / math.sqrt(shape)
    low, high = sorted(centre + math.copysign(spread, skew) * quantiles)
    return low, high


@functools.lru_cache(maxsize=8)
def _resample_counts(n: int) -> Array:
    """How often each of `n` contexts is drawn in each resample, [n,B]."""
    draws = np.random.default_rng(n).integers(n, size=(RESAMPLES, n))
    cells = draws * RESAMPLES + np.arange(RESAMPLES)[:, None]
    return np.bincount(cells.ravel(), minlength=RESAMPLES * n).reshape(n, -1).astype(np.float64)


def _studentised(
    centred: Array, shares: Array, tail: float, scale: float, quick: bool
) -> tuple[float, float]:
    """Distances from the mean to the ends of the interval."""
    n = len(centred)
    influence = shares * centred
    error = math.sqrt((influence * influence).sum() * n / (n - 1))
    if error <= 1e-12 * scale or error < 1e-100:
        return 0.0, 0.0
    critical = t_quantile(n - 1, 1 - tail)
    if n <= EXACT_UP_TO and not quick:
        low, high = _bootstrap_t(influence / error, shares, tail)
    else:
        low, high = _hall_t(influence / error, tail)
    return -max(critical, high) * error, max(critical, -low) * error


def _jackknife(centred: Array, shares: Array, tail: float) -> float:
    """The half-width of the jackknife t interval, for when one episode holds most weight."""
    n = len(centred)
    shifts = shares * centred / np.maximum(1 - shares, 1e-12)
    return t_quantile(n - 1, 1 - tail) * math.sqrt((shifts * shifts).sum() * (n - 1) / n)


def _bootstrap_t(influence: Array, shares: Array, tail: float) -> tuple[float, float]:
    """Quantiles of the studentised mean, from each context's influence in standard errors."""
    n = len(influence)
    order = np.lexsort((shares, influence))
    u, w = influence[order], shares[order]
    sum_w, sum_u, uu, uw, ww = np.array([w, u, u * u, u * w, w * w]) @ _resample_counts(n)
    shift = sum_u / np.maximum(sum_w, 1e-300)
    variance = np.maximum(uu - 2 * shift * uw + shift * shift * ww, 0) * n / (n - 1)
    # A resample of tied values has no spread, and would stretch the interval without end.
    error = np.maximum(np.sqrt(variance) / np.maximum(sum_w, 1e-300), 0.05)
    return _middle(shift / error, tail)


def _hall_t(influence: Array, tail: float) -> tuple[float, float]:
    """The same quantiles from the skewness alone, by Hall's (1992) transformation."""
    skew = float((influence * influence * influence).sum())
    z = NormalDist().inv_cdf(1 - tail)
    if abs(skew) < 1e-9:
        return -z, z
    low, high = (3 / skew * (np.cbrt(1 + skew * (q - skew / 6)) - 1) for q in (-z, z))
    return low, high
