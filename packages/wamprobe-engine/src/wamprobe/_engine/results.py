"""What a chunk yields, as typed records, and how these merge over samples and over chunks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Values
from wamprobe_core.plugin import Curve, Features

from .._base.credentials import conceal, known_credentials
from .._record.summary import notes_with_basis
from .first_answers import FirstAnswers

_INFINITE = "a value is infinite; give NaN and a reason where it is undefined"


@attrs.frozen(kw_only=True, eq=False)
class MetricColumn:
    """One key of a metric on C contexts. The fields follow those of `Values`."""

    values: Array
    """[C], NaN where undefined. A set metric has no value per context, and gives 0."""
    reasons: dict[str, int]
    """The number of undefined contexts, by reason."""
    weights: Array | None = None
    bounds: tuple[float, float] | None = None
    margin: float = 0.0
    details: list[Any] | None = None
    notes: dict[str, Any] | None = None
    curve: Curve | None = None
    branches: Array | None = None
    features: Array | None = None
    """A set metric's rows [C,samples,F]."""
    totals: Array | None = None
    """The sum [F] of a summed set metric's rows."""
    marks: "dict[str, MetricColumn]" = attrs.field(factory=dict)

    @property
    def is_per_context(self) -> bool:
        return self.features is None and self.totals is None


@attrs.frozen(eq=False)
class Example:
    """A context that is offered for the reports to show."""

    index: int
    badness: float
    typical: bool
    """Whether it is a candidate for the typical context."""
    arrays: dict[str, Array]


@attrs.frozen(eq=False)
class RowResult:
    """One model on one chunk."""

    metrics: dict[str, MetricColumn]
    measured: dict[str, dict[str, Array]]
    """What each diagnosis measured."""
    examples: list[Example]


@attrs.frozen(kw_only=True, eq=False)
class ChunkResult:
    """Every model on one chunk."""

    start: int
    ids: list[str]
    episodes: list[str] | None
    checksum: list[float]
    starts: Array
    """[C,D]"""
    branch_names: Array
    """[C,K]"""
    elapsed: Array | None
    """[C]: the steps since the reset."""
    ended: int
    """The number of branches whose episode ends."""
    diagnostics: dict[str, MetricColumn]
    rows: dict[str, RowResult]
    """By the key of each row of the plan."""
    first_answers: FirstAnswers | None = None


def checked_parts(name: str, result: Any, contexts: int, is_set: bool = False) -> dict[str, Any]:
    """A metric's `Values`, or a set metric's `Features`, under the keys that the record uses."""
    parts = {}
    for suffix, part in (result if isinstance(result, Mapping) else {"": result}).items():
        if is_set:
            part = part if isinstance(part, Features) else Features(part)
            if part.rows.ndim not in (1, 2) or len(part.rows) != contexts:
                raise TypeError("a set metric's features must have one row per context")
        elif not isinstance(part, Values) or part.values.shape != (contexts,):
            raise TypeError("a metric must return wamprobe.Values, with one value per context")
        elif np.isinf(part.values).any():
            raise ValueError(_INFINITE)
        parts[f"{name}/{suffix}" if suffix else name] = part
    return parts


def mean_of_defined(arrays: Sequence[Array], weights: Sequence[Array] | None = None) -> Array:
    """The mean over samples, leaving NaN out."""
    if len(arrays) == 1:
        return arrays[0]
    stacked = np.array(arrays, dtype=np.float64)
    shares = np.where(np.isnan(stacked), 0.0, 1.0 if weights is None else np.array(weights))
    with np.errstate(invalid="ignore"):
        return np.asarray((np.nan_to_num(stacked) * shares).sum(axis=0) / shares.sum(axis=0))


def values_column(samples: Sequence[Values]) -> MetricColumn:
    """Average a stochastic model's samples within each context."""
    first = samples[0]
    weights = [sample.weights for sample in samples if sample.weights is not None]
    values = mean_of_defined([sample.values for sample in samples], weights or None)
    curves = [sample.curve.values for sample in samples if sample.curve]
    branches = [sample.branches for sample in samples if sample.branches is not None]
    return MetricColumn(
        values=values,
        branches=mean_of_defined(branches).astype(np.float32) if branches else None,
        reasons=_reasons(first.reason, np.isnan(values)),
        weights=mean_of_defined(weights) if weights else None,
        bounds=first.bounds and (float(first.bounds[0]), float(first.bounds[1])),
        margin=first.margin,
        details=None if first.details is None else list(first.details),
        notes=notes_with_basis(first.notes, first.basis),
        curve=first.curve and attrs.evolve(first.curve, values=mean_of_defined(curves)),
        marks={name: values_column([s.marks[name] for s in samples]) for name in first.marks},
    )


def features_column(samples: Sequence[Features], summed: bool) -> MetricColumn:
    """Keep the rows of each sample, or only the sum of them all."""
    first = samples[0]
    each = [sample.rows.reshape(len(first.rows), 1, -1) for sample in samples]
    rows = each[0] if len(each) == 1 else np.concatenate(each, axis=1)
    totals, missing = rows.sum(axis=(0, 1)), np.zeros(len(rows), bool)
    if not np.isfinite(totals).all():
        if np.isinf(rows).any():
            raise ValueError(_INFINITE)
        missing = np.isnan(rows.sum(axis=(1, 2)))
        totals = rows[~missing].sum(axis=(0, 1))
    return MetricColumn(
        values=np.where(missing, np.nan, 0.0),
        reasons=_reasons(first.reason, missing),
        notes=notes_with_basis(first.notes, first.basis),
        features=None if summed else rows,
        totals=totals if summed else None,
    )


def join_columns(chunks: Sequence[Mapping[str, MetricColumn]]) -> dict[str, MetricColumn]:
    """Each key's column over consecutive chunks. A probe's ends early."""
    joined = {}
    for key in dict.fromkeys(key for columns in chunks for key in columns):
        present = [key in columns for columns in chunks]
        if present != sorted(present, reverse=True):
            raise ValueError(f"metric {key!r} must be returned for every chunk, NaN if undefined")
        joined[key] = _join([columns[key] for columns in chunks if key in columns])
    return joined


def _join(parts: Sequence[MetricColumn]) -> MetricColumn:
    def stacked(arrays: Sequence[Array | None]) -> Array | None:
        present = [array for array in arrays if array is not None]
        return np.concatenate(present) if present else None

    first = parts[0]
    bounds = [part.bounds for part in parts if part.bounds]
    curves = [part.curve.values for part in parts if part.curve]
    totals = [part.totals for part in parts if part.totals is not None]
    return MetricColumn(
        values=np.concatenate([part.values for part in parts]),
        reasons=sum((Counter(part.reasons) for part in parts), Counter()),
        weights=stacked([part.weights for part in parts]),
        bounds=first.bounds and (min(b[0] for b in bounds), max(b[1] for b in bounds)),
        margin=first.margin,
        details=first.details and [item for part in parts for item in part.details or ()],
        notes=first.notes,
        curve=first.curve and attrs.evolve(first.curve, values=np.concatenate(curves)),
        branches=stacked([part.branches for part in parts]),
        features=stacked([part.features for part in parts]),
        totals=np.sum(totals, axis=0) if totals else None,
        marks={name: _join([part.marks[name] for part in parts]) for name in first.marks},
    )


def _reasons(reason: str | Array, missing: Array) -> dict[str, int]:
    if not missing.any():
        return {}
    counts = Counter(np.broadcast_to(reason, missing.shape)[missing].tolist())
    # A metric may give a model's exception as its reason.
    known = known_credentials()
    return sum((Counter({conceal(text, known): n}) for text, n in counts.items()), Counter())
