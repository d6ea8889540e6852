"""A method's value over its training seeds, and its difference from the best method."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe.plugin import Pairing, SetPairing, Side, adjusted_p_values, estimate, pair
from wamprobe_core import Estimate, MetricCard

_ALPHA = 0.05


@attrs.frozen
class Method:
    """One metric's estimates, all defined, for models that differ only in their training seed."""

    seeds: Sequence[Estimate]

    @property
    def value(self) -> float:
        return float(np.mean([seed.value or 0 for seed in self.seeds]))

    @property
    def seed_margin(self) -> float:
        """Half the width of the t interval over the seeds."""
        if (count := len(self.seeds)) == 1:
            return 0.0
        from scipy.special import stdtrit

        spread = np.std([seed.value or 0 for seed in self.seeds], ddof=1)
        return float(stdtrit(count - 1, 1 - _ALPHA / 2) * spread / math.sqrt(count))

    def estimate(self, card: MetricCard) -> Estimate:
        """The mean over seeds, with an interval that covers the seeds and the contexts."""
        if len(self.seeds) == 1:
            return self.seeds[0]
        n, intervals = min(s.n for s in self.seeds), [s.ci for s in self.seeds if s.ci]
        if len(intervals) < len(self.seeds):
            return Estimate(self.value, None, n)
        low, high = np.mean(intervals, axis=0)
        return _widened(Estimate(self.value, (low, high), n), self.seed_margin, card.range)


@attrs.frozen
class MethodGap:
    """A method minus the best one."""

    estimate: Estimate | None = None
    """Its interval covers the contexts and both methods' seeds. None if they cannot be paired."""
    is_significant: bool = False
    """Whether the paired test over all methods tells the two apart."""


def pair_methods(
    best: Sequence[Side], other: Sequence[Side], key: str
) -> Pairing | SetPairing | None:
    """The pairing of two methods' means over their seeds, if they can be paired."""
    if not all(key in side.pairable for side in (*best, *other)):
        return None
    old, new = ([pair(best[0], side, key) for side in sides] for sides in (best, other))
    means = np.mean([p.new for p in old], axis=0), np.mean([p.new for p in new], axis=0)
    if isinstance(new[0], Pairing):
        missing = np.isnan(means[0] + means[1])
        means = np.where(missing, np.nan, means[0]), np.where(missing, np.nan, means[1])
    paired = attrs.evolve(new[0], old=means[0], new=means[1])
    return paired if paired.n else None


def differences(
    best: Method, methods: Sequence[Method], pairings: Sequence[Pairing | SetPairing | None]
) -> list[MethodGap]:
    """The difference of each of the other methods, from its pairing with the best."""
    harms = [p.without_rounding(p.harm()) for p in pairings if isinstance(p, Pairing)]
    p_values = iter(adjusted_p_values(np.column_stack(harms), two_sided=True) if harms else ())
    found = []
    for method, pairing in zip(methods, pairings, strict=True):
        margin = math.hypot(method.seed_margin, best.seed_margin)
        if isinstance(pairing, Pairing):
            change = estimate(pairing.without_rounding(pairing.new - pairing.old))
            is_significant = next(p_values) <= _ALPHA
            if is_significant and margin:
                harm = _widened(estimate(pairing.harm()), margin)
                is_significant = bool(harm.ci and harm.ci[0] > 0)
            found.append(MethodGap(_widened(change, margin), is_significant))
        elif pairing:
            p_value = 2 * len(methods) * pairing.p_above_zero(pairing.harm(margin))
            found.append(MethodGap(_widened(pairing.difference()[0], margin), p_value <= _ALPHA))
        else:
            found.append(MethodGap())
    return found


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
