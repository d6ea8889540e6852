"""EWMBench's dynamic consistency (DYN): do speeds and their changes follow the true distribution?

The formula and its constants are those of EWMBench (arXiv 2505.09694) and its released
evaluation. Tracks on which that formula divides by zero or rewards a frozen prediction get the
rules in `compare_motion`.
"""

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# The published score is min(1, (0.007 VR / W_v + 0.003 AR / W_a) / 22.519), so each of these is
# the distance at which its term alone earns the full score.
FULL_SCORE_SPEED = 0.007 / 22.519
FULL_SCORE_ACCELERATION = 0.003 / 22.519
_RANGE_EPSILON = 1e-8
_ROUNDING = 1e-6


@attrs.frozen(eq=False)
class MotionScores:
    """One value per pair of tracks. Distances are in the tracks' unit per step, or per step²."""

    score: Floats
    velocity_distance: Floats
    acceleration_distance: Floats
    """NaN where a track has only two points."""
    truth_moves: NDArray[np.bool_]


def compare_motion(
    predicted: ArrayLike, true: ArrayLike, resolution: ArrayLike = 0.0
) -> MotionScores:
    """Score `predicted[...,N,D]` against `true[...,M,D]`, each of at least two finite points.

    A track is still if it stays within `resolution[...]` of its start, or within float32 rounding.
    """
    p, g = np.asarray(predicted, dtype=np.float64), np.asarray(true, dtype=np.float64)
    if min(p.shape[-2], g.shape[-2]) < 2 or not (np.isfinite(p).all() and np.isfinite(g).all()):
        raise ValueError("a track needs at least two points, all finite")
    rounding = _ROUNDING * np.abs(g).max(axis=(-2, -1))
    zero = np.maximum(resolution, rounding)

    speed_p, speed_g = (np.linalg.norm(np.diff(track, axis=-2), axis=-1) for track in (p, g))
    change_p, change_g = np.diff(speed_p), np.diff(speed_g)
    w_v = wasserstein(speed_p, speed_g)
    terms = _range_ratio(speed_p, speed_g, rounding) * _closeness(FULL_SCORE_SPEED, w_v)
    if change_p.shape[-1] and change_g.shape[-1]:
        w_a = wasserstein(change_p, change_g)
        ratio = _range_ratio(change_p, change_g, rounding)
        terms = terms + ratio * _closeness(FULL_SCORE_ACCELERATION, w_a)
    else:
        w_a = np.full_like(w_v, np.nan)

    # At a steady true speed the range ratios are 0 even for a good prediction, and any steady
    # prediction matches the accelerations. Only the distance between speeds says anything.
    steady = np.ptp(speed_g, axis=-1) <= np.maximum(FULL_SCORE_SPEED, rounding)
    score = np.where(steady, _closeness(FULL_SCORE_SPEED, w_v), terms)
    truth_moves = _reach(g) > zero
    score = np.where(_reach(p) > zero, score, ~truth_moves)
    # Speeds that add up to the same path, to within the resolution, are a perfect match.
    matched = w_v <= np.maximum(zero / speed_g.shape[-1], rounding)
    w_v, w_a = (np.where(distance <= rounding, 0.0, distance) for distance in (w_v, w_a))
    return MotionScores(np.where(matched, 1.0, np.minimum(score, 1.0)), w_v, w_a, truth_moves)


def wasserstein(a: Floats, b: Floats) -> Floats:
    """The Wasserstein-1 distance between the samples `a[...,N]` and `b[...,M]`."""
    # Both quantile functions are constant between these edges, given in units of 1 / (N M).
    n, m = a.shape[-1], b.shape[-1]
    edges = np.array(sorted({*range(0, n * m + 1, m), *range(0, n * m + 1, n)}))
    gaps = np.abs(np.sort(a)[..., edges[:-1] // m] - np.sort(b)[..., edges[:-1] // n])
    return np.asarray((gaps * np.diff(edges)).sum(axis=-1) / (n * m))


def _closeness(full_score: float, distance: Floats) -> Floats:
    return full_score / np.maximum(distance, 1e-30)


def _range_ratio(a: Floats, b: Floats, rounding: Floats) -> Floats:
    ranges = np.stack([np.ptp(a, axis=-1), np.ptp(b, axis=-1)])
    ranges = np.where(ranges > rounding, ranges, 0.0) + _RANGE_EPSILON
    return np.asarray(ranges.min(axis=0) / ranges.max(axis=0))


def _reach(track: Floats) -> Floats:
    return np.asarray(np.linalg.norm(track - track[..., :1, :], axis=-1).max(axis=-1))
