"""A read-out of latents: ridge regression on principal components and random Fourier features."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from wamprobe_core import Array

from ._training_set import TrainingSet

_WIDEST = 1024
_COMPONENTS = 256
_WAVES = 700
_KERNELS = ((0.0, 1.0), (0.0, 2.5), (0.5, 1.0), (0.5, 2.5), (0.5, 0.4))
"""The power of its variance by which a component is divided, and the frequency of the waves."""
_PENALTIES = 10.0 ** np.arange(-8, 1)


def flattened(latents: Array) -> Array:
    """Vectors [C,K,S,F] from `latents[C,K,S,...]`. Wide ones are folded, which keeps distances."""
    flat = latents.reshape(*latents.shape[:3], -1)
    if flat.shape[-1] <= _WIDEST:
        return flat.astype(np.float32)
    order, signs = _folding(flat.shape[-1])
    rows = flat.reshape(-1, flat.shape[-1])
    folded = np.array([np.einsum("fw,fw->w", row[order], signs) for row in rows], np.float32)
    return folded.reshape(*flat.shape[:3], _WIDEST)


@functools.lru_cache(maxsize=4)
def _folding(width: int) -> tuple[Array, Array]:
    """Which entries [folds,W] add up to each of W, and their signs. Padding has the sign 0."""
    rng = np.random.default_rng(0)
    order = rng.permutation(-(-width // _WIDEST) * _WIDEST).reshape(-1, _WIDEST)
    return order % width, (rng.choice((-1, 1), order.shape) * (order < width)).astype(np.float32)


def fit(train: TrainingSet, check: TrainingSet, columns: Sequence[int]) -> Callable[[Array], Array]:
    """The read-out whose kernel reads the state `columns` of `check` best.

    It gives states [C,K,S,D] from `flattened` latents.
    """
    (latents, states), (unseen, expected) = train.rows(), check.rows()
    mean, variance = states.mean(axis=0), states.var(axis=0) + 1e-12
    fits = []
    for features in _feature_maps(latents.astype(np.float64)):
        design = features(latents)
        sizes, axes = np.linalg.eigh(design.T @ design / len(design))
        pull = axes.T @ (design.T @ (states - mean)) / len(design)
        choices = pull / (sizes.clip(0)[:, None] + _PENALTIES[:, None, None])
        errors = np.square(features(unseen) @ axes @ choices + mean - expected).mean(axis=1)
        weights = np.take_along_axis(choices, errors.argmin(axis=0)[None, None], axis=0)[0]
        badness = np.sqrt(errors.min(axis=0) / variance)[list(columns)].sum()
        fits.append((badness, features, axes @ weights))
    _, features, weights = min(fits, key=lambda each: each[0])

    def read(latents: Array) -> Array:
        # Each context alone, or the rounding would depend on the size of the chunk.
        rows = [features(own.reshape(-1, own.shape[-1])) @ weights for own in latents]
        return np.asarray(np.reshape(rows, (*latents.shape[:3], -1)) + mean)

    return read


def _feature_maps(latents: Array) -> Iterator[Callable[[Array], Array]]:
    """For each kernel, the function from `latents[N,F]` to features [N,1+P+W]."""
    centre, spread = latents.mean(axis=0), latents.std(axis=0)
    # An entry that only rounding moves must not be blown up.
    varies = spread > 1e-5 * np.abs(latents).max(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
    standard = (latents - centre) * scale
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    variances, axes = variances[-_COMPONENTS:].clip(0), axes[:, -_COMPONENTS:]
    rng = np.random.default_rng(0)
    count = min(_WAVES, len(latents) // 2 + 1)
    waves, phases = rng.standard_normal((len(variances), count)), rng.uniform(0, 2 * np.pi, count)

    def features(components: Array, waves: Array, latents: Array) -> Array:
        plain = (latents - centre) @ components
        cosines = np.cos((plain @ waves + phases).astype(np.float32))
        return np.column_stack([np.ones(len(plain)), plain, cosines * math.sqrt(2 / count)])

    for power, frequency in _KERNELS:
        stretch = (variances + 1e-3 * variances[-1] + 1e-12) ** -power
        # The variances of the components then sum to 1.
        stretch /= math.sqrt(max(variances @ stretch**2, 1e-12))
        yield functools.partial(features, scale[:, None] * axes * stretch, frequency * waves)
