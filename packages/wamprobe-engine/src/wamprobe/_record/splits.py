"""The parts into which `RunRecord.by` splits a metric's values."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from wamprobe_core import Array

Parts = Iterator[tuple[Any, Any, Array]]
"""Each part's label, its contexts as an index, and their values."""


def by_label(values: Array, labels: Sequence[Hashable]) -> Parts:
    """The contexts of `values[C]` that share each of `labels[C]`."""
    rows: dict[Any, list[int]] = {}
    for row, label in enumerate(labels[: len(values)]):
        rows.setdefault(label.item() if isinstance(label, np.generic) else label, []).append(row)
    return ((label, chosen, values[chosen]) for label, chosen in rows.items())


def by_branch(values: Array, names: Array, codes: Array) -> Parts:
    """Each context's mean of `values[C,K]` on each name. `codes[C,K]` are indices into `names`."""
    codes, defined = codes[: len(values)], ~np.isnan(values)
    for code in np.flatnonzero(np.bincount(codes.ravel())):
        chosen = (codes == code) & defined
        contexts = np.flatnonzero(chosen) // values.shape[1]
        sums, counts = (np.bincount(contexts, each, len(values)) for each in (values[chosen], None))
        yield str(names[code]), slice(len(values)), sums / np.where(counts, counts, np.nan)
