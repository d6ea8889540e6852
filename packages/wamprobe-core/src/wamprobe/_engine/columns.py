"""A metric's values as plain data, merged over samples and over chunks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from .._api.metric import Result, Values
from .._base.arrays import Array

Column = dict[str, Any]
"""The fields of `Values` that are set, with `reasons` (counts by text) for `reason`."""


def by_key(name: str, result: Result, contexts: int) -> dict[str, Values]:
    """A metric's result under the keys that the record uses."""
    parts = result if isinstance(result, Mapping) else {"": result}
    for part in parts.values():
        if not isinstance(part, Values) or part.values.shape != (contexts,):
            raise TypeError("a metric must return wamprobe.Values, with one value per context")
        if np.isinf(part.values).any():
            raise ValueError("a value is infinite; give NaN and a reason where it is undefined")
    return {f"{name}/{suffix}" if suffix else name: part for suffix, part in parts.items()}


def mean_of_defined(arrays: Sequence[Array], weights: Sequence[Array] | None = None) -> Array:
    """The mean over samples, leaving NaN out."""
    if len(arrays) == 1:
        return arrays[0]
    stacked = np.array(arrays, dtype=np.float64)
    shares = np.where(np.isnan(stacked), 0.0, 1.0 if weights is None else np.array(weights))
    with np.errstate(invalid="ignore"):
        return np.asarray((np.nan_to_num(stacked) * shares).sum(axis=0) / shares.sum(axis=0))


def to_column(samples: Sequence[Values]) -> Column:
    """Average a stochastic model's samples within each context."""
    first = samples[0]
    weights = [sample.weights for sample in samples if sample.weights is not None] or None
    values = mean_of_defined([sample.values for sample in samples], weights)
    missing = np.isnan(values)
    column = {
        "values": values,
        "reasons": dict(Counter(np.broadcast_to(first.reason, missing.shape)[missing].tolist())),
        "weights": weights and mean_of_defined(weights),
        "bounds": first.bounds and [float(bound) for bound in first.bounds],
        "details": first.details and list(first.details),
        "notes": first.notes and dict(first.notes),
    }
    if first.totals is not None:
        column["totals"] = np.sum([s.totals for s in samples if s.totals is not None], axis=0)
    if first.curve:
        curves = mean_of_defined([sample.curve.values for sample in samples if sample.curve])
        column["curve"] = {**attrs.asdict(first.curve, recurse=False), "values": curves}
    return {field: value for field, value in column.items() if value is not None}


def join_columns(parts: Sequence[Column]) -> Column:
    """One column from those of consecutive chunks."""
    joined = dict(parts[0])
    joined["reasons"] = sum((Counter(part["reasons"]) for part in parts), Counter())
    for field in {"values", "weights"} & set(joined):
        joined[field] = np.concatenate([part[field] for part in parts])
    if "bounds" in joined:
        lows, highs = zip(*(part["bounds"] for part in parts), strict=True)
        joined["bounds"] = (min(lows), max(highs))
    if "details" in joined:
        joined["details"] = [item for part in parts for item in part["details"]]
    if "totals" in joined:
        joined["totals"] = np.sum([part["totals"] for part in parts], axis=0)
    if "curve" in joined:
        values = np.concatenate([part["curve"]["values"] for part in parts])
        joined["curve"] = {**joined["curve"], "values": values}
    return joined
