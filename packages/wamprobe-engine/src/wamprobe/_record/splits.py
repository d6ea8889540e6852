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
    table: ContextValues,
    key: str,
    card: MetricCard,
    names: Array,
    codes: Array,
    episodes: Array | None,
) -> dict[Any, Estimate]:
    """An estimate for the branches of each name. `codes[C,K]` are indices into `names`."""
    values, weights, found = table.branches[key], table.weights.get(key), {}
    codes, defined = codes[: len(values)], ~np.isnan(values)
    labels = None if episodes is None else episodes[: len(values)]
    for code in np.flatnonzero(np.bincount(codes.ravel())):
        chosen = (codes == code) & defined
        contexts = np.flatnonzero(chosen) // values.shape[1]
        sums, counts = (np.bincount(contexts, each, len(values)) for each in (values[chosen], None))
        with np.errstate(invalid="ignore"):
            means = sums / counts
        found[str(names[code])] = _estimate(card, means, weights, labels)
    return found


def _estimate(
    card: MetricCard, values: Array, weights: Array | None, episodes: Array | None
) -> Estimate:
    bounded = card.interval == "bounded"
    return estimate(values, weights, bounds=card.range, bounded=bounded, episodes=episodes)
