"""Random streams that depend on a seed and a label alone, vectorised over contexts.

They are counter-based (SplitMix64), so no draw depends on which contexts share a chunk.
"""

import hashlib
import math

import numpy as np

from .arrays import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _mix(value: Array) -> Array:
    """SplitMix64's finaliser, applied in place."""
    value ^= value >> np.uint64(30)
    value *= np.uint64(0xBF58476D1CE4E5B9)
    value ^= value >> np.uint64(27)
    value *= np.uint64(0x94D049BB133111EB)
    value ^= value >> np.uint64(31)
    return value


def _hash(*labels: object) -> np.uint64:
    digest = hashlib.blake2b("\0".join(map(str, labels)).encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def derive_seeds(seeds: Array, *labels: object) -> Array:
    """Independent non-negative int64 seeds, one per entry of `seeds`."""
    mixed = _mix(_mix(np.atleast_1d(seeds).astype(np.uint64) + _GOLDEN) ^ _hash(*labels))
    return (mixed >> np.uint64(1)).astype(np.int64)


def model_seeds(run_seed: int, indices: Array, sample: int = 0) -> Array:
    """Seeds [C] below 2**31, which every library accepts, and distinct between contexts."""
    strided = np.asarray(indices).astype(np.uint64) * _GOLDEN + _hash(run_seed, "model", sample)
    return (strided % np.uint64(2**31)).astype(np.int64)


def uniform(seeds: Array, label: str, shape: tuple[int, ...] = ()) -> Array:
    """Draws in (0, 1), [*seeds.shape, *shape]. Each label names an independent stream."""
    counters = np.arange(1, math.prod(shape) + 1, dtype=np.uint64) * _GOLDEN
    bits = _mix(derive_seeds(seeds, label).astype(np.uint64)[..., None] + counters)
    bits >>= np.uint64(12)
    draws = bits.view(np.int64) + 0.5  # Signed integers convert to floats much faster.
    draws *= 2.0**-52
    return draws.reshape(*np.shape(seeds), *shape)


def normal(seeds: Array, label: str, shape: tuple[int, ...] = ()) -> Array:
    """Standard normal draws, [*seeds.shape, *shape]."""
    radius = np.sqrt(-2 * np.log(uniform(seeds, f"{label}/radius", shape)))
    return np.asarray(radius * np.cos(2 * np.pi * uniform(seeds, f"{label}/angle", shape)))
