"""What a chunk yields, as typed records, and how these merge over samples and over chunks."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, UsageError, Values
from wamprobe_core.plugin import Curve, Features

from .._base.arrays import return_freed_memory
from .._base.credentials import conceal, known_credentials
from .._record.summary import notes_with_basis
from .first_answers import FirstAnswers

_INFINITE = "a value is infinite; give NaN and a reason where it is undefined"
_MANY_CONTEXTS = 30_000


@attrs.frozen(kw_only=True, eq=False)
class MetricColumn:
    """One key of a metric on C contexts. The fields follow those of `Values`."""

    values: Array
    """[C], NaN where undefined. A set metric has no value per context, and gives 0."""
    reasons: list[tuple[str, int]]
    """Each reason why contexts are undefined, with their number."""
    notes: list[dict[str, Any] | None]
    """Those of each chunk."""
    weights: Array | None = None
    bounds: list[float] | None = None
    """Those of each chunk, one after another."""
    margin: float = 0.0
    details: list[Any] | None = None
    curve: Curve | None = None
    branches: Array | None = None
    features: Array | None = None
    """A set metric's rows [C,samples,F]. A summed one has only their sum [1,1,F] for each chunk."""
    marks: "dict[str, MetricColumn]" = attrs.field(factory=dict)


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
    """Every model on one chunk, or after `joined` on all of them."""

    start: int
    ids: list[str]
    episodes: list[str] | None
    checksum: Array
    """[chunks,2]: the summed magnitudes of the true final states and returns."""
    starts: Array
    """[C,D]"""
    branch_names: Array
    """[C,K]"""
    elapsed: Array | None
    """[C]: the steps since the reset."""
    ended: list[int]
    """For each chunk, the number of branches whose episode ends."""
    diagnostics: dict[str, MetricColumn]
    rows: dict[str, RowResult]
    """By the key of each row of the plan."""
    first_answers: list[FirstAnswers]
    """Only a worker's first chunk has any."""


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
        return np.asarray(arrays[0])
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
        bounds=None if first.bounds is None else list(map(float, first.bounds)),
        margin=first.margin,
        details=None if first.details is None else list(first.details),
        notes=[notes_with_basis(first.notes, first.basis)],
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
        notes=[notes_with_basis(first.notes, first.basis)],
        features=totals[None, None] if summed else rows,
    )


def joined(parts: list[Any]) -> Any:
    """One record from those of consecutive chunks. It empties `parts`, to free them as it goes.

    Arrays and sequences are concatenated, in every field and under every key. Any other value is
    the first chunk's.
    """
    parts[:] = [part for part in parts if part is not None] or [None]
    first = parts[0]
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if isinstance(first, list | tuple):
        return type(first)(item for part in parts for item in part)
    if isinstance(first, Curve):
        return attrs.evolve(first, values=joined([part.values for part in parts]))
    if attrs.has(type(first)):
        parts[:] = [attrs.asdict(part, recurse=False) for part in parts]
        record = type(first)(**joined(parts))
        if isinstance(record, MetricColumn) and len(record.values) > _MANY_CONTEXTS:
            return_freed_memory()
        return record
    if not isinstance(first, dict):
        return first
    columns = defaultdict[str, list[Any]](list)
    for position, part in enumerate(parts):
        for key, value in part.items():
            if len(columns[key]) < position:  # Only ending early is allowed, as a probe does.
                raise UsageError(f"{key!r} must be returned for every chunk, NaN if undefined")
            columns[key].append(value)
    parts.clear()
    return {key: joined(columns.pop(key)) for key in list(columns)}


def _reasons(reason: str | Array, missing: Array) -> list[tuple[str, int]]:
    if not missing.any():
        return []
    counts = Counter(np.broadcast_to(reason, missing.shape)[missing].tolist())
    known = known_credentials()  # A metric may give a model's exception as its reason.
    return [(conceal(text, known), count) for text, count in counts.items()]
