"""The RV coefficient of predicted with true futures, and its permutation test.

With unit-norm centred Gram matrices, RV is `tr(P Y)`. As Y is centred, that equals minus the sum
over pairs of the squared predicted distance times Y's entry, so a relabelling costs one product
per pair. Axes: C contexts, K branches, P pairs, B relabellings.
"""

import functools
import itertools
import math
from typing import Self

import attrs
import numpy as np

from wamprobe import Array, Chunk, uniform

from ._effects import Effects, divide, dot, pairs

RELABELLINGS = 999
_TABULATE_UP_TO = 6
"""Branches for which trying all K! relabellings is cheaper than trying B."""
_BLOCK = 2**20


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

    def null(self, chunk: Chunk, order: Array) -> Array:
        """RV [C,B], with each context's branches relabelled at random.

        Relabellings apply to the branches as sorted by `order[C,K]`.
        """
        contexts, branches = order.shape
        first, second = pairs(branches)
        rows = np.arange(contexts)[:, None]
        cells = order[:, first], order[:, second]
        distances = -self.distances[rows, *cells]
        if branches <= _TABULATE_UP_TO:
            products = distances[:, :, None] * self.true_gram[rows, *cells][:, None]
            every = products.reshape(contexts, -1) @ _pair_moves(branches)
            draws = chunk.shared(_draw, every.shape[1])
            return np.asarray(every.take(draws))
        null = np.zeros((contexts, RELABELLINGS))
        step = max(1, _BLOCK // len(first))
        for context, seed in enumerate(chunk.contexts.seeds):
            keys = np.random.default_rng(seed).random((RELABELLINGS, branches))
            labels = order[context][keys.argsort(axis=1)]
            for start in range(0, RELABELLINGS, step):
                block = labels[start : start + step]
                moved = self.true_gram[context].take(block[:, first] * branches + block[:, second])
                null[context, start : start + step] = moved @ distances[context]
        return null


def p_value(rows: Array) -> float:
    """From `rows[n,1+B]`, each an observed RV followed by its B null values."""
    totals = rows.sum(axis=0)
    observed, null = totals[0], totals[1:]
    at_least = null >= observed - 1e-9 * max(1.0, observed)
    return float((1 + at_least.sum()) / (1 + len(null)))


def content_key(branches: Array) -> Array:
    """A number [C,K] for each of `branches[C,K,...]`, to sort them wherever they were listed."""
    flat = branches.reshape(*branches.shape[:2], math.prod(branches.shape[2:]))
    return dot(flat, _irregular(flat.shape[2]))


@functools.lru_cache(maxsize=16)
def _irregular(size: int) -> Array:
    return np.random.default_rng(0).standard_normal(size)


def _draw(chunk: Chunk, count: int) -> Array:
    """[C,B] flat indices into a table [C,count]."""
    picks = uniform(chunk.contexts.seeds, "relabellings", (RELABELLINGS,)) * count
    return picks.astype(np.intp) + count * np.arange(len(chunk))[:, None]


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
