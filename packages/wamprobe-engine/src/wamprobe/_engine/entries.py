"""From a metric's column over all contexts to its entry in the summary."""

from collections import Counter

import attrs
import numpy as np

from wamprobe_core import Array, Estimate, MetricCard, SetMetric
from wamprobe_core._api.metric import ModelMetric
from wamprobe_core.plugin import blame, metric_name

from .._base.redaction import scrub
from .._record.summary import MeanCurve, MetricEntry
from .._stats.intervals import estimate
from .._stats.resampling import estimate_aggregate
from .metric_set import MetricSet
from .results import MetricColumn


def make_entries(
    columns: dict[str, MetricColumn], metric_set: MetricSet, episodes: Array | None
) -> dict[str, MetricEntry]:
    """The entry of each key. `episodes[C]` labels the contexts that are one sample together."""
    cards, entries = metric_set.cards, {}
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
        entries[key] = MetricEntry(
            *attrs.astuple(attrs.evolve(found, reason=reason or None), recurse=False),
            notes=scrub(column.notes),
            curve=_curve(column, cards[name], labels),
            resamples=tuple(float(x) if np.isfinite(x) else None for x in resamples) or None,
        )
    return entries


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
    if isinstance(metric, SetMetric) and column.totals is not None and found.n:
        found = attrs.evolve(found, value=float(metric.reduce(column.totals[None])))
    return found, np.zeros(0)


def _curve(column: MetricColumn, card: MetricCard, episodes: Array | None) -> MeanCurve | None:
    if not (curve := column.curve):
        return None
    bounds = column.bounds or card.range
    points = [
        estimate(values, bounds=bounds, bounded=curve.bounded, episodes=episodes)
        for values in curve.values.T
    ]
    means, intervals = zip(*((point.value, point.ci) for point in points), strict=True)
    return MeanCurve(curve.label, tuple(curve.x), means, intervals)
