"""From a metric's column over all contexts to its entry in the summary."""

import functools
import itertools
import math
from collections import Counter
from typing import NamedTuple

import attrs
import numpy as np

from wamprobe_core import Array, Estimate, Metric, MetricCard, SetMetric
from wamprobe_core.plugin import MIN_SAMPLES, blame, metric_name

from .._base.redaction import scrub
from .._record.summary import MeanCurve, MetricEntry
from .._stats.intervals import Bounds, estimate, with_interval
from .._stats.resampling import estimate_aggregate
from .metric_set import MetricSet
from .results import MetricColumn

_MOST_CURVES = 16
"""If a metric has more parts than this, the parts get no curves, as intervals are slow."""


class Scored(NamedTuple):
    """One key of a metric: its value in each context, and their summary."""

    column: MetricColumn
    entry: MetricEntry


def score_columns(
    columns: dict[str, MetricColumn], metric_set: MetricSet, episodes: Array | None
) -> dict[str, Scored]:
    """Each column with its entry. `episodes[C]` labels the contexts that are one sample."""
    cards, scored = metric_set.cards, {}
    for name, group in itertools.groupby(columns, metric_name):
        keys, card, metric, parts = list(group), cards[name], metric_set.metrics.get(name), {}
        labels = None if episodes is None else episodes[: len(columns[keys[0]].values)]
        for key in keys:
            with blame(f"metric {name!r}"):
                entry = _entry(columns[key], card, metric, labels)
            if key == name or len(keys) <= _MOST_CURVES:
                entry = attrs.evolve(entry, curve=_curve(columns[key], card, labels))
            parts[key] = Scored(columns[key], entry)
        if name not in parts and isinstance(metric, Metric) and metric.worst_part:
            scored[name] = _worst_part(parts, card, labels)
        scored.update(parts)
    return scored


def _entry(
    column: MetricColumn, card: MetricCard, metric: object, episodes: Array | None
) -> MetricEntry:
    resamples = np.zeros(0)
    if isinstance(metric, SetMetric) and not metric.summed and column.features is not None:
        found, resamples = estimate_aggregate(
            column.features,
            metric.reduce,
            episodes=episodes,
            bounds=card.range,
            interval=card.interval != "none",
        )
    else:
        found = _mean(column, card, episodes)
        if isinstance(metric, SetMetric) and column.features is not None and found.n:
            found = attrs.evolve(found, value=float(metric.reduce(column.features.sum(axis=0))))
    if card.interval == "none":
        found = attrs.evolve(found, ci=None, note=None)
    counts = Counter[str]()
    for text, count in column.reasons:
        counts[text] += count
    reason = "; ".join(text for text, _ in counts.most_common())
    if found.value is None and not reason:
        reason = "it is undefined on these contexts together"
    return MetricEntry(
        *attrs.astuple(attrs.evolve(found, reason=reason or None), recurse=False),
        notes=scrub(column.notes[0]),
        resamples=tuple(float(x) if np.isfinite(x) else None for x in resamples) or None,
    )


def _worst_part(parts: dict[str, Scored], card: MetricCard, episodes: Array | None) -> Scored:
    enough = min(MIN_SAMPLES, max(part.entry.n for part in parts.values()))
    eligible = [key for key, part in parts.items() if part.entry.n >= enough]
    worst = max(eligible, key=lambda key: card.badness(parts[key].entry.value or 0))
    column, entry = parts[worst]
    notes = {"part": worst.partition("/")[2]}
    entry = attrs.evolve(entry, curve=entry.curve or _curve(column, card, episodes), notes=notes)
    if column.weights is not None and column.weights.any():
        # Another model's worst part may have another unit.
        column = attrs.evolve(column, weights=column.weights / column.weights.mean())
    return Scored(column, entry)


def _bounds(column: MetricColumn, card: MetricCard) -> Bounds:
    return (min(column.bounds), max(column.bounds)) if column.bounds else card.range


def _mean(column: MetricColumn, card: MetricCard, episodes: Array | None) -> Estimate:
    """The mean, with its interval widened by the error that all contexts have in common."""
    bounds, piles = _bounds(column, card), card.interval == "bounded"
    found = estimate(column.values, column.weights, bounds=bounds, bounded=piles, episodes=episodes)
    if not (column.margin and found.value and found.ci):
        return found
    value, shared = found.value, column.margin * found.value
    below, above = (math.hypot(end - value, shared) for end in found.ci)
    return with_interval(value, value - below, value + above, found.n, found.undefined, card.range)


def _curve(column: MetricColumn, card: MetricCard, episodes: Array | None) -> MeanCurve | None:
    if not (curve := column.curve):
        return None
    bounds = _bounds(column, card)
    estimated = functools.partial(estimate, bounds=bounds, bounded=curve.bounded, episodes=episodes)
    # The last point often is the metric itself, and must then have the same interval.
    points = [
        estimated(values, column.weights, quick=x != curve.x[-1])
        for x, values in zip(curve.x, curve.values.T, strict=True)
    ]
    means, intervals = zip(*((point.value, point.ci) for point in points), strict=True)
    return MeanCurve(curve.label, tuple(curve.x), means, intervals)
