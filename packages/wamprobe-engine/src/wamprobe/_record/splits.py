"""One metric on parts of a run's contexts or branches, each with its interval."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from wamprobe_core import Array, Estimate, MetricCard

from .._stats.intervals import estimate
from .results import ContextValues


def by_label(
    table: ContextValues,
    key: str,
    card: MetricCard,
    labels: Sequence[Hashable],
    episodes: Array | None,
) -> dict[Any, Estimate]:
    """An estimate for the contexts that share each of `labels[C]`."""
    rows: dict[Any, list[int]] = {}
    for row, label in enumerate(labels[: len(table.values[key])]):
        rows.setdefault(label.item() if isinstance(label, np.generic) else label, []).append(row)
    weights = table.weights.get(key)
    return {
        label: _estimate(
            card,
            table.values[key][chosen],
            None if weights is None else weights[chosen],
            None if episodes is None else episodes[chosen],
        )
        for label, chosen in rows.items()
    }


def by_branch(
    table: ContextValues, key: str, card: MetricCard, names: Array, episodes: Array | None
) -> dict[Any, Estimate]:
    """An estimate for the branches of each of `names[C,K]`. The context stays the sample."""
    values, weights, found = table.branches[key], table.weights.get(key), {}
    names = names[: len(values)]
    labels = None if episodes is None else episodes[: len(values)]
    for name in np.unique(names).tolist():
        chosen = (names == name) & ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            means = values.sum(axis=1, where=chosen, dtype=float) / chosen.sum(axis=1)
        found[name] = _estimate(card, means, weights, labels)
    return found


def _estimate(
    card: MetricCard, values: Array, weights: Array | None, episodes: Array | None
) -> Estimate:
    bounded = card.interval == "bounded"
    return estimate(values, weights, bounds=card.range, bounded=bounded, episodes=episodes)
