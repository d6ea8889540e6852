"""From a metric's column over all contexts to its entry in the summary."""

import functools
import math
from collections import Counter

import attrs
import numpy as np

from wamprobe_core import Array, Estimate, Metric, MetricCard, SetMetric
from wamprobe_core._api.metric import ModelMetric
from wamprobe_core.plugin import MIN_SAMPLES, blame, metric_name

from .._base.redaction import scrub
from .._record.summary import MeanCurve, MetricEntry
from .._stats.intervals import estimate, with_interval
from .._stats.resampling import estimate_aggregate
from .metric_set import MetricSet
from .results import MetricColumn

_MOST_CURVES = 16
"""If a metric has more parts than this, the parts get no curves, as intervals are slow."""


def make_entries(
    columns: dict[str, MetricColumn], metric_set: MetricSet, episodes: Array | None
) -> dict[str, MetricEntry]:
    """The entry of each key. `episodes[C]` labels the contexts that are one sample together."""
    cards, entries, counts = metric_set.cards, {}, Counter(map(metric_name, columns))
    for key, column in columns.items():
        name = metric_name(key)
        labels = None if episodes is None else episodes[: len(column.values)]
        with blame(f"metric {name!r}"):
            found, resamples = _estimate(column, cards[name], metric_set.metrics.get(name), labels)
        if cards[name].interval == "none":
            found = attrs.evolve(found, ci=None, note=None)
        reason = "; ".join(text for text, _ in Counter(column.reasons).most_common())
        if found.value is None and not reason:
            reason = "it is undefined on these contexts together"
        is_drawn = key == name or counts[name] <= _MOST_CURVES
        entries[key] = MetricEntry(
            *attrs.astuple(attrs.evolve(found, reason=reason or None), recurse=False),
            notes=scrub(column.notes),
            curve=_curve(column, cards[name], labels) if is_drawn else None,
            resamples=tuple(float(x) if np.isfinite(x) else None for x in resamples) or None,
        )
    return entries


def with_worst_parts(
    columns: dict[str, MetricColumn], metric_set: MetricSet, episodes: Array | None
) -> tuple[dict[str, MetricColumn], dict[str, MetricEntry]]:
    """The columns and their entries, with each `worst_part` metric in front of its parts."""
    order = {key: None for part in columns for key in (metric_name(part), part)}
    columns, entries = dict(columns), make_entries(columns, metric_set, episodes)
    for name in order.keys() - columns.keys():
        metric = metric_set.metrics[name]
        if not (isinstance(metric, Metric) and metric.worst_part):
            continue
        parts = {key: entry for key, entry in entries.items() if metric_name(key) == name}
        enough = min(MIN_SAMPLES, max(entry.n for entry in parts.values()))
        badness = {k: metric.card.badness(e.value or 0) for k, e in parts.items() if e.n >= enough}
        worst = max(badness, key=badness.__getitem__)
        weights = columns[worst].weights
        if weights is not None and weights.any():  # Another model's worst part has another unit.
            weights = weights / weights.mean()
        columns[name] = attrs.evolve(columns[worst], weights=weights)
        curve = _curve(columns[worst], metric.card, episodes)
        notes = {"part": worst.partition("/")[2]}
        entries[name] = attrs.evolve(parts[worst], curve=curve, notes=notes)
    kept = [key for key in order if key in columns]
    return {key: columns[key] for key in kept}, {key: entries[key] for key in kept}


def _estimate(
    column: MetricColumn, card: MetricCard, metric: ModelMetric | None, episodes: Array | None
) -> tuple[Estimate, Array]:
    """The estimate, and a set metric's value [B] on each resample."""
    if isinstance(metric, SetMetric) and column.features is not None:
        return estimate_aggregate(
            column.features,
            metric.reduce,
            episodes=episodes,
            bounds=card.range,
            interval=card.interval != "none",
        )
    found = estimate(
        column.values,
        column.weights,
        bounds=column.bounds or card.range,
        bounded=card.interval == "bounded",
        episodes=episodes,
    )
    if column.margin and found.value and found.ci:
        value, shared = found.value, column.margin * found.value
        below, above = (math.hypot(end - value, shared) for end in found.ci)
        found = with_interval(
            value, value - below, value + above, found.n, found.undefined, card.range
        )
    if isinstance(metric, SetMetric) and column.totals is not None and found.n:
        found = attrs.evolve(found, value=float(metric.reduce(column.totals[None])))
    return found, np.zeros(0)


def _curve(column: MetricColumn, card: MetricCard, episodes: Array | None) -> MeanCurve | None:
    if not (curve := column.curve):
        return None
    bounds = column.bounds or card.range
    estimated = functools.partial(estimate, bounds=bounds, bounded=curve.bounded, episodes=episodes)
    # The last point often is the metric itself, and must then have the same interval.
    points = [
        estimated(values, column.weights, quick=x != curve.x[-1])
        for x, values in zip(curve.x, curve.values.T, strict=True)
    ]
    means, intervals = zip(*((point.value, point.ci) for point in points), strict=True)
    return MeanCurve(curve.label, tuple(curve.x), means, intervals)
