"""The paired sign-flip max-T test, which holds the error rate over a whole family of metrics."""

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
    observed, null = unit.sum(axis=0), _null(unit)
    if two_sided:
        observed, null = np.abs(observed), np.abs(null)
    largest = null[:, lengths > 0].max(axis=1, initial=-np.inf)
    return np.where(lengths > 0, (largest[:, None] >= observed - 1e-9).mean(axis=0), 1.0)


def _null(unit: Array) -> Array:
    """Statistics [B,M] under flipped signs, the observed ones among them."""
    count = len(unit)
    if count <= _ALL_FLIPS_UP_TO:
        bits = np.arange(2**count)[:, None] >> np.arange(count) & 1
        return np.asarray((1 - 2 * bits) @ unit)
    rng = np.random.default_rng(0)
    if count < _GAUSSIAN_FROM:
        draws = rng.choice([-1.0, 1.0], (_DRAWS, count)) @ unit
    else:  # Sums of this many signs are normal, with the columns' own correlation.
        variances, axes = np.linalg.eigh(unit.T @ unit)
        draws = rng.standard_normal((_DRAWS, len(axes))) @ (axes * np.sqrt(variances.clip(0))).T
    return np.vstack([unit.sum(axis=0), draws])
