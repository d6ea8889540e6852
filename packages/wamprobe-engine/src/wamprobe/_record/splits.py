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


def by_branch(values: Array, names: Array) -> Parts:
    """Each context's mean of `values[C,K]` over the branches that share each of `names[C,K]`."""
    labels, codes = np.unique(names[: len(values)], return_inverse=True)
    codes = np.where(np.isnan(values), -1, codes.reshape(values.shape))
    for code, label in enumerate(labels.tolist()):
        contexts, branches = np.nonzero(codes == code)
        sums = np.bincount(contexts, values[contexts, branches], len(values))
        counts = np.bincount(contexts, minlength=len(values))
        yield label, slice(len(values)), sums / np.where(counts, counts, np.nan)
