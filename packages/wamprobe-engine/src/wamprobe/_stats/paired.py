"""The paired sign-flip max-T test, which holds the error rate over a whole family of metrics."""

import functools

import numpy as np

from wamprobe_core import Array

ALPHA = 0.05
_ALL_FLIPS_UP_TO = 13
_GAUSSIAN_FROM = 1000
_DRAWS = 9999


def adjusted_p_values(differences: Array, two_sided: bool = False) -> Array:
    """Family-wise p-values [M] that the mean of each column of `differences[C,M]` is above 0.

    NaN leaves a context out of a column. Whole contexts are flipped, which keeps the correlation
    between metrics.
    """
    filled = np.nan_to_num(differences)
    lengths = np.linalg.norm(filled, axis=0)
    # A sum over its root sum of squares rises with the t statistic, and is linear in the signs.
    unit = filled / np.where(lengths > 0, lengths, 1)
    observed, (draws, weights) = unit.sum(axis=0), _null(unit)
    signed = np.abs if two_sided else np.positive
    # In blocks, as a table of 2,000 models would else take half a gigabyte here.
    blocks = np.array_split(draws, 1 + len(draws) * len(lengths) // 2**20)
    largest = np.concatenate(
        [signed(block @ weights)[:, lengths > 0].max(axis=1, initial=-np.inf) for block in blocks]
    )
    below = np.searchsorted(np.sort(largest), signed(observed) - 1e-9)
    return np.where(lengths > 0, (len(largest) - below) / len(largest), 1.0)


def _null(unit: Array) -> tuple[Array, Array]:
    """Two factors of the statistics [B,M] under flipped signs, the observed ones among them."""
    if len(unit) < _GAUSSIAN_FROM:
        return _signs(len(unit)), unit
    rng = np.random.default_rng(0)
    # Sums of this many signs are normal, with the columns' own correlation.
    variances, axes = np.linalg.eigh(unit.T @ unit)
    draws = np.pad(rng.standard_normal((_DRAWS, len(axes))), ((1, 0), (1, 0)))
    draws[0, 0] = 1  # This draw picks the observed statistics.
    return draws, np.vstack([unit.sum(axis=0), (axes * np.sqrt(variances.clip(0))).T])


@functools.lru_cache(maxsize=1)  # Each column of a table asks for the same.
def _signs(count: int) -> Array:
    """Signs [B,C] for `count` contexts. The first row flips none."""
    if count <= _ALL_FLIPS_UP_TO:
        return (1 - 2 * (np.arange(2**count)[:, None] >> np.arange(count) & 1)).astype(np.int8)
    drawn = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (_DRAWS, count))
    return np.vstack([np.ones(count, np.int8), drawn])
