"""A method's value over its training seeds, and which methods cannot be told from the best."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe import RunRecord
from wamprobe.plugin import adjusted_p_values, by_episode, estimate, resampled_p_value
from wamprobe_core import Array, Estimate, MetricCard

_ALPHA = 0.05


@attrs.frozen(eq=False)
class Seed:
    """One metric of one trained model."""

    estimate: Estimate
    units: Array | None
    """[U]: a value per context or episode, whose mean is the estimate. None for a set metric."""
    resamples: Array
    """[B]: a set metric's value on each resample of the contexts."""

    @classmethod
    def of(cls, record: RunRecord, model: str, key: str) -> "Seed":
        entry, table = record.typed.models[model].metrics[key], record.tables[model]
        resamples = np.array(entry.resamples or (), dtype=float)
        if key not in table.values:
            return cls(entry.estimate, None, resamples)
        missing = (0, len(record.context_ids) - len(table.values[key]))
        values = np.pad(table.values[key], missing, constant_values=np.nan)
        weights = np.pad(table.weights[key], missing) if key in table.weights else None
        if record.episodes:
            values, weights = by_episode(values, weights, np.array(record.episodes))
        if weights is not None and entry.value is not None:  # A ratio of sums, made linear.
            values = (
                entry.value + (values - entry.value) * weights / weights[~np.isnan(values)].mean()
            )
        return cls(entry.estimate, values, resamples)


@attrs.frozen(eq=False)
class Method:
    """One metric of the models that differ only in their training seed. Each has a value."""

    seeds: Sequence[Seed]

    @property
    def value(self) -> float:
        return float(np.mean([seed.estimate.value or 0 for seed in self.seeds]))

    @property
    def units(self) -> Array | None:
        """[U]: the mean over the seeds, NaN where one has no value."""
        units = [seed.units for seed in self.seeds if seed.units is not None]
        return np.mean(units, axis=0) if units else None

    @property
    def seed_margin(self) -> float:
        """Half the width of the t interval over the seeds."""
        if len(self.seeds) == 1:
            return 0.0
        from scipy.special import stdtrit

        spread = np.std([seed.estimate.value or 0 for seed in self.seeds], ddof=1)
        return float(
            stdtrit(len(self.seeds) - 1, 1 - _ALPHA / 2) * spread / math.sqrt(len(self.seeds))
        )

    def estimate(self, card: MetricCard) -> Estimate:
        """The mean over seeds, with an interval that covers the seeds and the contexts.

        The margin over seeds is added in quadrature to the seeds' mean margin over contexts.
        """
        first = self.seeds[0].estimate
        if len(self.seeds) == 1:
            return first
        n, intervals = min(s.estimate.n for s in self.seeds), [s.estimate.ci for s in self.seeds]
        if not all(intervals):
            return Estimate(self.value, None, n)
        below, above = np.abs(np.mean([ci for ci in intervals if ci], axis=0) - self.value)
        floor, ceiling = card.range
        low = self.value - math.hypot(below, self.seed_margin)
        high = self.value + math.hypot(above, self.seed_margin)
        low, high = (float(np.clip(end, floor, ceiling)) for end in (low, high))
        return Estimate(self.value, (low, high), n)


def near_best(methods: Sequence[Method], card: MetricCard) -> tuple[list[bool], list[bool]]:
    """Whether each method has the best value, and whether it cannot be told from the best."""
    badness = np.array([card.badness(method.value) for method in methods])
    best = methods[int(badness.argmin())]
    is_best = np.isclose(badness, badness.min(), rtol=1e-9, atol=1e-12)
    if best.units is None:
        differs = [_set_differs(method, best, card, len(methods) - 1) for method in methods]
    else:
        gaps = np.column_stack([_signed(m, card) - _signed(best, card) for m in methods])
        gaps[:, is_best] = 0
        p_values = adjusted_p_values(gaps, two_sided=True)
        differs = [
            p <= _ALPHA and _beyond_seeds(gap, method, best)
            for p, gap, method in zip(p_values, gaps.T, methods, strict=True)
        ]
    return is_best.tolist(), [not each for each in differs]


def _signed(method: Method, card: MetricCard) -> Array:
    """[U]: values whose mean is the method's badness."""
    units = method.units
    assert units is not None
    if card.direction == "one":  # It is the mean that should be near 1.
        return np.asarray((units - 1) * math.copysign(1, method.value - 1))
    return np.asarray(card.badness(units))


def _beyond_seeds(gaps: Array, method: Method, best: Method) -> bool:
    """Whether the mean of `gaps[U]` stays above 0 once the seeds' margins are added to its own."""
    if len(method.seeds) == len(best.seeds) == 1:
        return True
    gap = estimate(gaps)
    assert gap.value is not None and gap.ci
    return gap.value > math.hypot(gap.value - gap.ci[0], method.seed_margin, best.seed_margin)


def _set_differs(method: Method, best: Method, card: MetricCard, tests: int) -> bool:
    if not all(len(seed.resamples) for seed in (*method.seeds, *best.seeds)):
        return False
    ours, theirs = (np.mean([s.resamples for s in m.seeds], axis=0) for m in (method, best))
    gap = card.badness(method.value) - card.badness(best.value)
    gap -= math.hypot(method.seed_margin, best.seed_margin)
    n = min(seed.estimate.n for seed in (*method.seeds, *best.seeds))
    return (
        2 * tests * resampled_p_value(gap, card.badness(ours) - card.badness(theirs), n) <= _ALPHA
    )
