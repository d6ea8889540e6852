"""A set metric of two models, paired resample by resample."""

import attrs
import numpy as np

from wamprobe_core import Array, Estimate, MetricCard

from .._record.summary import MetricEntry
from .._stats.intervals import with_interval
from .._stats.resampling import resampled_interval, resampled_p_value


@attrs.frozen(eq=False)
class SetPairing:
    """Each array is [1+B]: the value on all contexts, and then on each resample of them."""

    card: MetricCard
    old: Array
    new: Array
    n: int
    lost: int
    """On how many more contexts the new model is undefined."""

    @classmethod
    def of(cls, card: MetricCard, old: MetricEntry, new: MetricEntry) -> "SetPairing":
        before, after = (np.array([e.value, *(e.resamples or ())], float) for e in (old, new))
        return cls(card, before, after, min(old.n, new.n), new.undefined - old.undefined)

    def harm(self, margin: float = 0.0, relative: bool = False) -> Array:
        """By how much the new model is worse, beyond a margin."""
        allowed = margin * np.abs(self.old) if relative else margin
        change = self.card.badness(self.new) - self.card.badness(self.old)
        return np.asarray(self._without_rounding(change) - allowed)

    def p_above_zero(self, values: Array) -> float:
        """The one-sided p-value that an array such as `harm()` is truly above 0."""
        return resampled_p_value(values[0], values[1:], self.n)

    def difference(self) -> tuple[Estimate, float]:
        """New minus old, and its two-sided p-value."""
        change = self._without_rounding(self.new - self.old)
        low, high = resampled_interval(change[0], change[1:], self.n)
        p_value = 2 * min(self.p_above_zero(change), self.p_above_zero(-change))
        return with_interval(float(change[0]), low, high, self.n, 0, (None, None)), min(p_value, 1)

    def _without_rounding(self, change: Array) -> Array:
        return np.where(np.abs(change) <= 1e-9 * abs(self.old[0]), 0.0, change)
