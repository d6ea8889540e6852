"""Rank correlation of two columns, and its null over the orderings of one of them."""

import math

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

EXACT_ROWS = 14
"""The most rows for which every ordering is counted."""

SAMPLED_ORDERINGS = 100_000
"""The number of orderings that are sampled for longer tables, the observed one included."""

_Integers = NDArray[np.int64]


@attrs.frozen
class PermutationNull:
    """Spearman's rho when the columns are unrelated: each value, ascending, and its count."""

    rho: tuple[float, ...] = attrs.field(repr=False)
    counts: tuple[int, ...] = attrs.field(repr=False)
    at_least_observed: int
    exact: bool

    @property
    def orderings(self) -> int:
        return sum(self.counts)

    @property
    def p_one_sided(self) -> float:
        """The share of orderings that agree at least as well as the observed one."""
        return self.at_least_observed / self.orderings

    @property
    def p95(self) -> float:
        """The 95th percentile. p is at most 0.05 exactly when the observed rho exceeds it."""
        return self.rho[np.searchsorted(20 * np.cumsum(self.counts), 19 * self.orderings)]


@attrs.frozen
class RankAgreement:
    """How far two columns order the same rows alike. A pair tied in either is not discordant."""

    spearman: float
    kendall_tau_b: float
    discordant_pairs: int
    null: PermutationNull


def average_ranks(values: ArrayLike) -> NDArray[np.float64]:
    """Rank `values[n]` from 1 for the smallest. Equal values share the mean of their places."""
    column = np.asarray(values, dtype=np.float64)
    if column.ndim != 1 or not np.isfinite(column).all():
        raise ValueError("ranks need one column of finite numbers")
    _, value_of, counts = np.unique(column, return_inverse=True, return_counts=True)
    return np.asarray(np.cumsum(counts) - (counts - 1) / 2)[value_of]


def rank_agreement(x: ArrayLike, y: ArrayLike, *, seed: int = 0) -> RankAgreement | None:
    """Compare `x[n]` with `y[n]`, or return None if either has fewer than two distinct values.

    Both must point the same way: negate a column in which lower is better. The null is exact,
    ties included, up to `EXACT_ROWS` rows, and is sampled with `seed` above that.
    """
    a, b = _integer_ranks(x), _integer_ranks(y)
    if len(a) != len(b):
        raise ValueError(f"x has {len(a)} values and y has {len(b)}")
    if not (a.any() and b.any()):
        return None

    # Rho rises with the integer sum(a * b), so orderings are compared without rounding.
    n, observed = len(a), int(a @ b)
    centre = int(a.sum()) * int(b.sum())
    scale = math.sqrt(math.prod(n * int(r @ r) - int(r.sum()) ** 2 for r in (a, b)))
    exact = n <= EXACT_ROWS
    sums, counts = _count_orderings(a, b) if exact else _sample_orderings(a, b, seed)
    null = PermutationNull(
        rho=tuple((n * total - centre) / scale for total in sums.tolist()),
        counts=tuple(counts.tolist()),
        at_least_observed=int(counts[sums >= observed].sum()),
        exact=exact,
    )
    # [n,n]: how each column orders each pair of rows. Every pair appears twice.
    by_a, by_b = (np.sign(ranks[:, None] - ranks) for ranks in (a, b))
    tau = float((by_a * by_b).sum()) / math.sqrt(np.count_nonzero(by_a) * np.count_nonzero(by_b))
    discordant = int((by_a * by_b < 0).sum()) // 2
    return RankAgreement((n * observed - centre) / scale, tau, discordant, null)


def _integer_ranks(values: ArrayLike) -> _Integers:
    """Average ranks, shifted and scaled to the smallest whole numbers that start at 0."""
    doubled = (2 * average_ranks(values)).astype(np.int64)
    doubled -= doubled.min(initial=2 * len(doubled))
    return doubled // max(1, int(np.gcd.reduce(doubled)))


def _count_orderings(a: _Integers, b: _Integers) -> tuple[_Integers, _Integers]:
    """Each value of sum(a * ordering of b), with how many of the n! orderings give it.

    The entries of `a` are paired with those of `b` one at a time. What can follow depends only on
    which of `b` are taken, so one histogram of partial sums per subset of `b` is enough.
    """
    subsets = np.arange(1 << len(b))
    sizes = sum((subsets >> index) & 1 for index in range(len(b)))
    current, histograms = subsets[:1], np.ones((1, 1), dtype=np.int64)
    # Small ranks go first, which keeps the histograms narrow while the subsets are many.
    for taken, rank in enumerate(np.sort(a), start=1):
        following, width = subsets[sizes == taken], histograms.shape[1]
        grown = np.zeros((len(following), width + rank * b.max()), dtype=np.int64)
        for index, shift in enumerate(rank * b):
            free = (current >> index) & 1 == 0
            rows = np.searchsorted(following, current[free] | (1 << index))
            grown[rows, shift : shift + width] += histograms[free]
        current, histograms = following, grown
    sums = np.flatnonzero(histograms[0])
    return sums, histograms[0, sums]


def _sample_orderings(a: _Integers, b: _Integers, seed: int) -> tuple[_Integers, _Integers]:
    """Like `_count_orderings`, over random orderings plus the observed one, which keeps p valid."""
    rng = np.random.default_rng(seed)
    sums = [np.array([a @ b])]
    a, b = np.sort(a), np.sort(b)  # the order of the rows must not change the draw
    for start in range(1, SAMPLED_ORDERINGS, 1000):
        block = np.tile(b, (min(1000, SAMPLED_ORDERINGS - start), 1))
        sums.append(rng.permuted(block, axis=1) @ a)
    return np.unique(np.concatenate(sums), return_counts=True)
