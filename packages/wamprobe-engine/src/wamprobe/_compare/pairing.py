"""One metric of two models, paired by context or by resample, and tests of their difference."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Estimate, MetricCard

from .._record.summary import MetricEntry
from .._stats.intervals import Bounds, by_episode, estimate, with_interval
from .._stats.paired import adjusted_p_values
from .._stats.resampling import resampled_interval, resampled_p_value
from .matching import Side


@attrs.frozen(eq=False)
class Pairing:
    """One metric of both models. Values are NaN where either model has none.

    C counts episodes where contexts share them.
    """

    card: MetricCard
    old: Array
    """[C]. For a ratio of sums, the values are rescaled so that their plain mean is that ratio."""
    new: Array
    lost: Any
    """[C]: on how many more contexts the new model is undefined than the old one."""

    @property
    def n(self) -> int:
        return int((~np.isnan(self.old)).sum())

    def change(self) -> Array:
        """[C]: new minus old."""
        return self._without_rounding(self.new - self.old)

    def harm(self, margin: float = 0.0, relative: bool = False) -> Array:
        """[C]: by how much the new model is worse, beyond a margin."""
        allowed = margin * np.sign(self.overall(self.old)) * self.old if relative else margin
        return self._without_rounding(self._badness(self.new) - self._badness(self.old) - allowed)

    def overall(self, values: Array) -> float:
        """The value on all contexts of an array such as `old` or `harm()`."""
        return float(np.nanmean(values)) if self.n else 0.0

    def estimate(self, values: Array, bounds: Bounds = (None, None)) -> Estimate:
        """The `overall` value with its interval."""
        return estimate(values[~np.isnan(values)], bounds=bounds)

    def _without_rounding(self, change: Array) -> Array:
        """Rounding errors are set to 0, as their signs are no evidence."""
        return np.where(np.abs(change) <= 1e-9 * np.nanmax(abs(self.old), initial=0), 0.0, change)

    def _badness(self, values: Array) -> Array:
        if self.card.direction == "one":  # It is the mean that should be near 1.
            return np.asarray((values - 1) * math.copysign(1, self.overall(values) - 1))
        return np.asarray(self.card.badness(values))


@attrs.frozen(eq=False)
class SetPairing(Pairing):
    """A set metric. Each array is [1+B]: the value on all contexts, and then on each resample.

    `lost` is one number.
    """

    n: int

    @classmethod
    def of(cls, card: MetricCard, old: MetricEntry, new: MetricEntry) -> "SetPairing":
        before, after = (np.array([e.value, *(e.resamples or ())], float) for e in (old, new))
        return cls(card, before, after, new.undefined - old.undefined, min(old.n, new.n))

    def overall(self, values: Array) -> float:
        return float(values[0])

    def estimate(self, values: Array, bounds: Bounds = (None, None)) -> Estimate:
        low, high = resampled_interval(values[0], values[1:], self.n)
        return with_interval(float(values[0]), low, high, self.n, 0, bounds)

    def p_above_zero(self, values: Array) -> float:
        """The one-sided p-value that an array such as `harm()` is truly above 0."""
        return resampled_p_value(values[0], values[1:], self.n)

    def _badness(self, values: Array) -> Array:
        return np.asarray(self.card.badness(values))


def family_p_values(
    pairings: Sequence[Pairing], samples: Sequence[Array], two_sided: bool = False
) -> Array:
    """P-values that each pairing's sample is above 0, with one error rate for them all.

    The means are tested jointly, with any further samples [C]. Each set metric gets its own share
    of the error rate.
    """
    p_values, means = np.ones(len(samples)), list(range(len(samples)))
    share_of_means = len(pairings)
    for index, (pairing, sample) in enumerate(zip(pairings, samples, strict=False)):
        if isinstance(pairing, SetPairing):
            sides = [pairing.p_above_zero(sign * sample) for sign in (1, -1)[: 1 + two_sided]]
            p_values[index] = len(pairings) * len(sides) * min(sides)
            means.remove(index)
            share_of_means -= 1
    if means:
        joint = adjusted_p_values(np.column_stack([samples[i] for i in means]), two_sided)
        p_values[means] = joint / (share_of_means / len(pairings))
    return np.minimum(p_values, 1)


def pair(old: Side, new: Side, key: str) -> Pairing:
    """One of the `pairable` keys of both models."""
    card = new.record.card(key)
    if key not in new.table.values:
        return SetPairing.of(card, old.entry.metrics[key], new.entry.metrics[key])
    episodes = old.record.episodes
    count = len(old.record.context_ids)
    units = np.arange(count) if episodes is None else np.unique(episodes, return_inverse=True)[1]
    shared = min(len(old.table.values[key]), len(new.table.values[key]))
    missing = [np.isnan(side.table.values[key][:shared]) for side in (old, new)]
    both = np.flatnonzero(~missing[0] & ~missing[1])
    size, columns = units.max() + 1, []
    for side in (old, new):
        values, weights = side.table.values[key][both], side.table.weights.get(key)
        weights = None if weights is None else weights[both]
        if episodes is not None:
            values, weights = by_episode(values, weights, units[both])
        if weights is not None and len(both):
            ratio = np.average(values, weights=weights)
            values = ratio + (values - ratio) * weights / weights.mean()
        columns.append(np.full(size, np.nan))
        columns[-1][np.bincount(units[both], minlength=size) > 0] = values
    lost = np.bincount(units[:shared], missing[1].astype(float) - missing[0], size)
    reached = np.bincount(units[:shared], minlength=size) > 0
    return Pairing(card, columns[0], columns[1], np.where(reached, lost, np.nan))
