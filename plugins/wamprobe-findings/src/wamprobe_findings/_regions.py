"""Finds the starts, or the episode, on which an error gathers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wamprobe_core import Array
from wamprobe_core.plugin import MIN_SAMPLES
from wamprobe_metrics_causal.plugin import centred_ranks

from ._evidence import LEVEL

GATHERS = 2.0
"""An error gathers in a part if it is at least this many times as high there as in the rest."""
_PERMUTATIONS = 199


class Region(NamedTuple):
    """The contexts whose start has one column beyond a threshold."""

    column: int
    threshold: float
    is_above: bool


def worst_region(
    starts: Array, error: Array, baseline: Array, episodes: Array | None
) -> Region | None:
    """The best threshold on any column of `starts[C,D]`, if shuffled errors seldom beat it."""
    if not starts.size or (count := len(starts)) < 2 * MIN_SAMPLES:
        return None
    order, below = starts.T.argsort(axis=1), np.arange(1, count)
    ascending = np.take_along_axis(starts.T, order, axis=1)
    # A cut after `below` contexts must separate two values, and leave enough on both sides.
    allowed = (np.diff(ascending) > 0) & (np.minimum(below, count - below) >= MIN_SAMPLES)
    weights = allowed / np.sqrt(below * (count - below))

    def contrasts(ranks: Array) -> Array:
        return np.asarray(ranks[order].cumsum(axis=1)[:, :-1] * weights)

    found = contrasts(ranks := centred_ranks(error))
    column, cut = np.unravel_index(np.abs(found).argmax(), found.shape)
    threshold, is_above = ascending[column, cut : cut + 2].mean(), bool(found[column, cut] < 0)
    inside = (starts[:, column] > threshold) == is_above
    if not allowed.any() or excess(error, baseline, inside) < GATHERS:
        return None
    units = np.arange(count) if episodes is None else episodes
    is_rare = _is_rare(lambda ranks: np.abs(contrasts(ranks)).max(), ranks, units)
    return Region(int(column), threshold, is_above) if is_rare else None


def worst_episode(episodes: Array, error: Array, baseline: Array) -> str | None:
    """Of `episodes[C]`, the one with the highest error, if the error gathers there."""
    names, episode, sizes = np.unique(episodes, return_inverse=True, return_counts=True)

    def totals(values: Array) -> Array:
        return np.asarray(np.bincount(episode, values) / np.sqrt(sizes))

    name = names[totals(ranks := centred_ranks(error)).argmax()]
    if excess(error, baseline, episodes == name) < GATHERS:
        return None
    # The claim is about this one episode, so its windows are the sample.
    return name if _is_rare(lambda r: totals(r).max(), ranks, np.arange(len(ranks))) else None


def excess(error: Array, baseline: Array, inside: Array) -> float:
    """How many times as high `error[C]` is on the contexts `inside[C]` as on the others.

    It is the lower of the plain ratio and the ratio after dividing by the baseline, as an error
    that only follows the size of the motion gathers nowhere.
    """
    if not (baseline[inside].sum() > 0 and baseline[~inside].sum() > 0):
        return 0.0
    high, low = (max(error[part].mean(), 0.0) for part in (inside, ~inside))
    motion = baseline[inside].mean() / baseline[~inside].mean()
    return float(high / max(low, 1e-12 * high, 1e-300) / max(1.0, motion))


def _is_rare(statistic: Callable[[Array], float], values: Array, units: Array) -> bool:
    """A permutation test, in which the values [C] of one of the `units[C]` stay together."""
    _, unit = np.unique(units, return_inverse=True)
    places, rng = unit.argsort(kind="stable"), np.random.default_rng(0)
    observed, shuffled, beaten = statistic(values), np.empty_like(values), 1
    for _ in range(_PERMUTATIONS):
        shuffled[places] = values[rng.permutation(unit.max() + 1)[unit].argsort(kind="stable")]
        beaten += statistic(shuffled) >= observed
        if beaten > round((1 - LEVEL) * (1 + _PERMUTATIONS)):
            return False
    return True
