"""A method's value over its training seeds, and its difference from the best method."""

import functools
import math
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from wamprobe.plugin import Pairing, Side, family_p_values, pair, t_quantile
from wamprobe_core import Estimate, MetricCard

_ALPHA = 0.05


@attrs.frozen
class Method:
    """One metric's estimates, all defined, for models that differ only in their training seed."""

    seeds: Sequence[Estimate]

    @property
    def value(self) -> float:
        return float(np.mean([seed.value or 0 for seed in self.seeds]))

    @functools.cached_property
    def seed_margin(self) -> float:
        """Half the width of the t interval over the seeds."""
        if (count := len(self.seeds)) == 1:
            return 0.0
        spread = np.std([seed.value or 0 for seed in self.seeds], ddof=1)
        return t_quantile(count - 1, 1 - _ALPHA / 2) * float(spread) / math.sqrt(count)

    def estimate(self, card: MetricCard) -> Estimate:
        """The mean over seeds, with an interval that covers the seeds and the contexts."""
        if len(self.seeds) == 1:
            return self.seeds[0]
        n, intervals = min(s.n for s in self.seeds), [s.ci for s in self.seeds if s.ci]
        if len(intervals) < len(self.seeds):
            return Estimate(self.value, None, n)
        low, high = np.mean(intervals, axis=0)
        return _widened(Estimate(self.value, (low, high), n), self.seed_margin, card.range)


def pair_methods(best: Sequence[Side], other: Sequence[Side], key: str) -> Pairing | None:
    """The pairing of two methods' means over their seeds, if they can be paired."""
    if not all(key in side.pairable for side in (*best, *other)):
        return None
    pairings = [pair(best[0], side, key) for side in (*best, *other)]
    values = np.array([pairing.new for pairing in pairings])
    values[:, np.isnan(values).any(axis=0)] = np.nan
    old, new = values[: len(best)].mean(axis=0), values[len(best) :].mean(axis=0)
    paired = attrs.evolve(pairings[len(best)], old=old, new=new)
    return paired if paired.n else None


def told_apart(best: Method, others: Sequence[tuple[Method, Pairing]]) -> Iterator[bool]:
    """Whether the paired test over all methods tells each from the best, beyond their seeds."""
    pairings = [pairing for _, pairing in others]
    p_values = family_p_values(pairings, [pairing.harm() for pairing in pairings], two_sided=True)
    for (method, pairing), p_value in zip(others, p_values, strict=True):
        if p_value <= _ALPHA and (method.seed_margin or best.seed_margin):
            interval = difference(best, method, pairing.estimate(pairing.harm())).ci
            yield bool(interval and interval[0] > 0)
        else:
            yield bool(p_value <= _ALPHA)


def difference(best: Method, other: Method, over_contexts: Estimate) -> Estimate:
    """A difference between two methods, with an interval that also covers the seeds of both."""
    return _widened(over_contexts, math.hypot(other.seed_margin, best.seed_margin))


def _widened(
    found: Estimate, margin: float, bounds: tuple[float | None, float | None] = (None, None)
) -> Estimate:
    """Widen an interval over contexts by adding the `margin` over seeds in quadrature."""
    if found.value is None or not found.ci:
        return found
    low = found.value - math.hypot(found.value - found.ci[0], margin)
    high = found.value + math.hypot(found.ci[1] - found.value, margin)
    low, high = (float(np.clip(end, *bounds)) for end in (low, high))
    return Estimate(found.value, (low, high), found.n)
