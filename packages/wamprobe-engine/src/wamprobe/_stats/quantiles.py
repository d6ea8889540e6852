"""Quantiles of two distributions. Importing SciPy for them would add a fifth to a short run."""

import functools
import math

import numpy as np
from numpy.polynomial.legendre import leggauss

from wamprobe_core import Array

_NODES, _WEIGHTS = leggauss(32)


@functools.cache
def t_quantile(degrees: int, probability: float) -> float:
    """The quantile of Student's t distribution, for a `probability` of a half or more."""
    # The angle atan(t / sqrt(degrees)) has a density that is a power of its cosine.
    scale = math.exp(math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)) / math.sqrt(math.pi)
    angle = 0.0
    for _ in range(30):  # Newton's method, which cannot overshoot as the density only falls.
        density = scale * np.cos(angle * (_NODES + 1) / 2) ** (degrees - 1)
        missing = probability - 0.5 - angle / 2 * float(_WEIGHTS @ density)
        angle += missing / (scale * math.cos(angle) ** (degrees - 1))
    return math.sqrt(degrees) * math.tan(angle)


def gamma_quantiles(shape: float, probabilities: list[float]) -> Array:
    """Quantiles of a gamma distribution with a shape of a half or more, to about four digits."""
    # The cube root of a gamma variable over its mean is nearly normal, so a short table holds it.
    reach = 3 / math.sqrt(shape)
    edges = np.linspace(max(0, 1 - reach), 1 + reach, 1001)
    roots = (edges[1:] + edges[:-1]) / 2
    mass = np.exp((3 * shape - 1) * np.log(roots) - shape * (roots**3 - 1)).cumsum()
    return np.asarray(shape * np.interp(probabilities, mass / mass[-1], edges[1:]) ** 3)
