"""The RV coefficient of predicted with true futures, and its permutation test.

With unit-norm centred Gram matrices, RV is `tr(P Y)`. As Y is centred, that equals minus the sum
over pairs of the squared predicted distance times Y's entry, so a relabelling costs one product
per pair. It is also the squared norm of the product of the two sides' centred futures, which costs
less where there are few features and many branches.

Axes: C contexts, K branches, P pairs, B relabellings, D features.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from wamprobe_core import Array, Chunk, Trial, uniform

from ._effects import Effects, divide, dot, pairs

RELABELLINGS = 999
_TABULATE_UP_TO = 6
"""Up to this many branches, trying all K! relabellings is cheaper than trying B."""
_FEW_FEATURES = 128
_BLOCK = 2**16
"""The numbers that are worked on at a time, so that they stay in the processor's cache."""


class Association:
    """The RV coefficient of each context of a trial."""

    def __init__(self, trial: Trial, effects: Effects) -> None:
        self.chunk, self.branches = trial.chunk, effects.branches
        spreads = effects.predicted_separation > effects.zero
        self.counts = spreads & effects.separated
        """[C]: whether both sides differ between the branches. Elsewhere RV is 0."""
        _, scale, trace = self._gram(effects.dp_dp)
        self.true_gram, true_scale, true_trace = self._gram(effects.dy_dy)
        self.distances = effects.dp_dp * -(scale * true_scale)[:, None]
        """[C,P]: minus the squared predicted distances, over the norms of both Gram matrices."""
        self.observed = dot(self.distances, self.true_gram)
        self.expected = trace * true_trace / max(1, self.branches - 1)
        """[C]: RV's mean over all relabellings."""

    def _gram(self, squares: Array) -> tuple[Array, Array, Array]:
        """From squared distances: the Gram matrix's entries [C,P], 1 / its norm, and its trace.

        The trace is that of the matrix with norm 1.
        """
        first, second = pairs(self.branches)
        means = np.einsum("cij->ci", _square(squares, self.branches)) / self.branches
        diagonal = means - np.einsum("ci->c", means)[:, None] / (2 * self.branches)
        gram = (diagonal.take(first, axis=1) + diagonal.take(second, axis=1) - squares) / 2
        norm = np.sqrt(2 * dot(gram, gram) + dot(diagonal, diagonal))
        scale = divide(np.ones(len(gram)), norm, self.counts, 0.0)
        return gram, scale, np.einsum("ci->c", diagonal) * scale

    def null(self, order: Array, predicted: Sequence[Array], true: Sequence[Array]) -> Array:
        """[C,1+B]: a spare column, and then RV with each context's branches relabelled at random.

        Relabellings apply to the branches as sorted by `order[C,K]`. The final futures are in
        parts, each [C,K,D].
        """
        if self.branches <= _TABULATE_UP_TO and self.counts.any():
            distances, gram = self._sorted(slice(None), order)
            products = np.einsum("cp,cq->cpq", distances, gram).reshape(len(order), -1)
            table = products @ _pair_moves(self.branches)
            picks = self.chunk.shared(_draw, table.shape[1])
            return np.asarray(table.take(picks, mode="clip"))  # It is the fastest mode.
        rows = np.zeros((len(order), 1 + RELABELLINGS))
        has_few = sum(part.shape[2] for part in true) <= min(self.branches / 2, _FEW_FEATURES)
        for context in np.flatnonzero(self.counts).tolist():
            labels = _relabellings(self.chunk.contexts.seeds[context], self.branches)
            if has_few:
                left, right = (_unit(side, context)[order[context]] for side in (predicted, true))
                rows[context, 1:] = _null_of_features(left, right, labels)
            else:
                distances, gram = self._sorted([context], order)
                rows[context, 1:] = _null_of_pairs(distances[0], gram, labels)
        return rows

    def _sorted(self, contexts: slice | list[int], order: Array) -> list[Array]:
        """`distances` and `true_gram` of some contexts, with their branches in `order[C,K]`."""
        (first, second), order = pairs(self.branches), order[contexts]
        places = _pair_numbers(self.branches)[order[:, first], order[:, second]]
        sides = self.distances[contexts], self.true_gram[contexts]
        return [np.take_along_axis(side, places, axis=1) for side in sides]


def _null_of_pairs(distances: Array, gram: Array, labels: Array) -> Array:
    """[B] from one context's `distances[P]`, `gram[1,P]` and `labels[B,K]`."""
    branches = labels.shape[1]
    (first, second), square = pairs(branches), _square(gram, branches)
    blocks = _blocks(labels, len(first))
    return np.hstack(
        [square.take(b[:, first] * branches + b[:, second]) @ distances for b in blocks]
    )


def _null_of_features(left: Array, right: Array, labels: Array) -> Array:
    """[B] from one context's features [K,D] and `labels[B,K]`."""
    products = (right.T.take(block, axis=1) @ left for block in _blocks(labels, right.size))
    return np.hstack([np.einsum("ibj,ibj->b", each, each) for each in products])


def _unit(parts: Sequence[Array], context: int) -> Array:
    """The parts side by side [K,D], centred, and scaled so that their Gram matrix has norm 1."""
    features = np.hstack([part[context] for part in parts], dtype=np.float64)
    features -= features[0].copy()  # A shared offset would swamp small differences.
    features -= features.mean(axis=0)
    return np.asarray(features / np.sqrt(np.linalg.norm(features.T @ features)))


def _blocks(rows: Array, size: int) -> list[Array]:
    """`rows` in blocks that fit in the cache, if each row leads to `size` numbers."""
    step = max(1, _BLOCK // size)
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def _relabellings(seed: int, branches: int) -> Array:
    """[B,K] random orders. Each key holds its label in its lowest bits, as argsort is slow."""
    keys = np.random.PCG64(seed).random_raw((RELABELLINGS, branches))
    keys &= ~np.uint64(0xFFFF)
    keys |= np.arange(branches, dtype=np.uint64)
    keys.sort(axis=1)
    return np.asarray(keys.view(np.int64) & 0xFFFF)


def p_value(rows: Array) -> float:
    """The p-value of `rows[n,1+B]`, each an observed RV followed by its B null values."""
    totals = rows.sum(axis=0)
    observed, null = totals[0], totals[1:]
    at_least = null >= observed - 1e-9 * max(1.0, observed)
    return float((1 + at_least.sum()) / (1 + len(null)))


def content_key(branches: Array) -> Array:
    """A number [C,K] for each of `branches[C,K,...]`, to sort by content and not position."""
    flat = branches.reshape(*branches.shape[:2], math.prod(branches.shape[2:]))
    return dot(flat, _irregular(flat.shape[2]))


@functools.lru_cache(maxsize=16)
def _irregular(size: int) -> Array:
    return np.random.default_rng(0).standard_normal(size)


def _draw(chunk: Chunk, count: int) -> Array:
    """[C,1+B] flat indices into a table [C,count]: each row's first, and B at random."""
    picks = np.empty((len(chunk), 1 + RELABELLINGS), np.intp)
    for rows in _blocks(np.arange(len(chunk)), RELABELLINGS):
        block = picks[rows[0] : rows[-1] + 1]
        block[:, 0] = 0
        block[:, 1:] = count * uniform(chunk.contexts.seeds[rows], "relabellings", (RELABELLINGS,))
        block += count * rows[:, None]
    return picks


@functools.cache
def _pair_moves(branches: int) -> Array:
    """[P*P,K!]: 1 where a relabelling takes the one pair to the other."""
    first, second = pairs(branches)
    labels = np.array(list(itertools.permutations(range(branches))))
    moved = _pair_numbers(branches)[labels[:, first], labels[:, second]]
    return np.asarray(np.eye(len(first))[moved].reshape(len(labels), -1).T)


@functools.cache
def _pair_numbers(branches: int) -> Array:
    """[K,K]: the number of the pair of two branches, and P on the diagonal."""
    first, second = pairs(branches)
    numbers = np.full((branches, branches), len(first))
    numbers[first, second] = numbers[second, first] = np.arange(len(first))
    return numbers


def _square(per_pair: Array, branches: int) -> Array:
    """[C,K,K] from [C,P], with zeros on the diagonal."""
    padded = np.hstack([per_pair, np.zeros((len(per_pair), 1))])
    return padded.take(_pair_numbers(branches), axis=1)
