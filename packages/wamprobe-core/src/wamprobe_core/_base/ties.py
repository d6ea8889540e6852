"""The one rule for when two returns or scores tie."""

import numpy as np

from .arrays import Array

TIE = 1e-6
"""After sorting, neighbours within this share of the largest magnitude tie."""


def tie_levels(values: Array, magnitudes: Array | None = None) -> Array:
    """Levels [...,K] of `values[...,K]`: 0 for the lowest, and the same for values that tie.

    With `magnitudes[...,K]`, the tolerance is a share of the higher neighbour's magnitude.
    """
    order = values.argsort(axis=-1)
    ascending = np.take_along_axis(values, order, axis=-1)
    tolerance = TIE * np.maximum(-ascending[..., :1], ascending[..., -1:])
    if magnitudes is not None:
        tolerance = TIE * np.take_along_axis(magnitudes, order, axis=-1)[..., 1:]
    levels = np.zeros(values.shape, dtype=np.intp)
    rises = (np.diff(ascending, axis=-1) > tolerance).cumsum(axis=-1)
    np.put_along_axis(levels, order[..., 1:], rises, axis=-1)
    return levels
