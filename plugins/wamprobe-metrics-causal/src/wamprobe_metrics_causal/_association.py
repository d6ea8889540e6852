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
from collections.abc import Iterator, Sequence
from typing import Self

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, uniform

from ._effects import Effects, divide, dot, pairs

RELABELLINGS = 999
_TABULATE_UP_TO = 6
"""Up to this many branches, trying all K! relabellings is cheaper than trying B."""
_BLOCK = 2**20
_FEW_FEATURES = 128
_CACHED_CONTEXTS = 48
"""The number of contexts whose random draws fit in the processor's cache."""


@attrs.frozen(eq=False)
class Association:
    distances: Array
    """[C,K,K]: squared predicted distances over the norm of their Gram matrix; 0 if it is zero."""
    true_gram: Array
    """[C,K,K], of unit norm; 0 where the true futures do not differ."""

    @classmethod
    def of(cls, effects: Effects) -> Self:
        distances = _square(effects.dp_dp, effects.branches)
        true_gram = _centred_gram(_square(effects.dy_dy, effects.branches))
        spread = effects.predicted_separation > effects.zero
        return cls(
            distances * _inverse_norm(_centred_gram(distances), spread),
            true_gram * _inverse_norm(true_gram, effects.separated),
        )

    def observed(self) -> Array:
        """RV [C]."""
        return np.asarray(-0.5 * np.einsum("cij,cij->c", self.distances, self.true_gram))

    def expected(self) -> Array:
        """RV's mean [C] over all relabellings."""
        branches = self.distances.shape[1]
        traces = np.einsum("cij->c", self.distances) / (2 * branches)
        return np.asarray(traces * np.einsum("cii->c", self.true_gram) / (branches - 1))

    def with_null(
        self,
        observed: Array,
        chunk: Chunk,
        order: Array,
        predicted: Sequence[Array],
        true: Sequence[Array],
    ) -> Array:
        """[C,1+B]: `observed[C]`, and then RV with each context's branches relabelled at random.

        Relabellings apply to the branches as sorted by `order[C,K]`. The final futures are in
        parts, each [C,K,D].
        """
        contexts, branches = order.shape
        first, second = pairs(branches)
        cells = np.arange(contexts)[:, None], order[:, first], order[:, second]
        distances = -self.distances[cells]
        if branches <= _TABULATE_UP_TO:
            products = distances[:, :, None] * self.true_gram[cells][:, None]
            every = products.reshape(contexts, -1) @ _pair_moves(branches)
            table = np.column_stack([observed, every])
            return np.asarray(table.take(chunk.shared(_draw, every.shape[1])))
        rows = np.zeros((contexts, 1 + RELABELLINGS))
        rows[:, 0], null = observed, rows[:, 1:]
        if sum(part.shape[2] for part in true) <= min(branches / 2, _FEW_FEATURES):
            counts = _is_set(self.distances) & _is_set(self.true_gram)
            null[counts] = _null_of_features(chunk, order, predicted, true)[counts]
        elif self.distances.any():
            for context, part, labels in _relabellings(chunk, order, len(first)):
                places = labels[:, first] * branches + labels[:, second]
                null[context, part] = self.true_gram[context].take(places) @ distances[context]
        return rows


def _null_of_features(
    chunk: Chunk, order: Array, predicted: Sequence[Array], true: Sequence[Array]
) -> Array:
    left, right = _unit_features(predicted), _unit_features(true)
    null = np.zeros((len(order), RELABELLINGS))
    for context, part, labels in _relabellings(chunk, order, right[0].size):
        moved = right[context].take(labels.T, axis=0)
        products = np.tensordot(left[context, order[context]], moved, axes=(0, 0))
        null[context, part] = np.einsum("ibj,ibj->b", products, products)
    return null


def _unit_features(parts: Sequence[Array]) -> Array:
    """The parts side by side [C,K,D], centred, and scaled so that their Gram matrix has norm 1."""
    features = np.concatenate(parts, axis=2, dtype=np.float64)
    features -= features[:, :1].copy()  # A shared offset would swamp small differences.
    features -= features.mean(axis=1, keepdims=True)
    covariance = features.swapaxes(1, 2) @ features
    return np.asarray(features * np.sqrt(_inverse_norm(covariance, _is_set(covariance))))


def _is_set(squares: Array) -> Array:
    return np.asarray(squares.any(axis=(1, 2)))


def _relabellings(chunk: Chunk, order: Array, size: int) -> Iterator[tuple[int, slice, Array]]:
    """Each context's labels [b,K], in blocks that fit if a relabelling takes `size` numbers."""
    step = max(1, _BLOCK // size)
    for context, seed in enumerate(chunk.contexts.seeds):
        keys = np.random.default_rng(seed).random((RELABELLINGS, order.shape[1]))
        labels = order[context][keys.argsort(axis=1)]
        for start in range(0, RELABELLINGS, step):
            yield context, slice(start, start + step), labels[start : start + step]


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
    """[C,1+B] flat indices into a table [C,1+count]: each row's first, and B of its others."""
    picks = np.empty((len(chunk), 1 + RELABELLINGS), np.intp)
    for start in range(0, len(chunk), _CACHED_CONTEXTS):
        part = slice(start, start + _CACHED_CONTEXTS)
        firsts = (1 + count) * np.arange(len(chunk))[part, None]
        draws = uniform(chunk.contexts.seeds[part], "relabellings", (RELABELLINGS,))
        picks[part, :1] = firsts
        np.add((draws * count).astype(np.intp), firsts + 1, out=picks[part, 1:])
    return picks


@functools.cache
def _pair_moves(branches: int) -> Array:
    """[P*P,K!]: 1 where a relabelling takes the one pair to the other."""
    first, second = pairs(branches)
    count = len(first)
    pair_of = _square(np.arange(count)[None], branches)[0].astype(int)
    labels = np.array(list(itertools.permutations(range(branches))))
    moves = np.zeros((count * count, len(labels)))
    cells = count * np.arange(count) + pair_of[labels[:, first], labels[:, second]]
    moves[cells, np.arange(len(labels))[:, None]] = 1
    return moves


def _square(per_pair: Array, branches: int) -> Array:
    first, second = pairs(branches)
    square = np.zeros((len(per_pair), branches, branches))
    square[:, first, second] = square[:, second, first] = per_pair
    return square


def _centred_gram(squared_distances: Array) -> Array:
    means = np.einsum("cij->ci", squared_distances) / squared_distances.shape[1]
    halves = means - means.mean(axis=1, keepdims=True) / 2
    return np.asarray((halves[:, :, None] + halves[:, None] - squared_distances) / 2)


def _inverse_norm(gram: Array, defined: Array) -> Array:
    norm = np.sqrt(np.einsum("cij,cij->c", gram, gram))
    return divide(np.ones(len(gram)), norm, defined, 0.0)[:, None, None]
