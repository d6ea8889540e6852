"""Hand tracks as EWMBench stores them: `[T,2,2]` = (frame, left or right hand, x and y)."""

import numpy as np
from numpy.typing import NDArray

from ._dynamics import Floats, MotionScores, compare_motion


def compare_hands(predicted: Floats, true: Floats) -> MotionScores | None:
    """Score the hand that truly moves furthest, or give None if the truth tracks neither.

    A prediction that loses that hand scores 0, so that hiding it never pays, and has no distances.
    """
    tracks = {hand: track for hand in (0, 1) if (track := _filled(true[:, hand])) is not None}
    if not tracks:
        return None
    hand = max(tracks, key=lambda hand: _diameter(tracks[hand]))
    track = _filled(predicted[:, hand])
    if track is None:
        moves = compare_motion(tracks[hand], tracks[hand]).truth_moves
        return MotionScores(np.array(0.0), np.array(np.nan), np.array(np.nan), moves)
    return compare_motion(track, tracks[hand])


def detected(points: Floats) -> NDArray[np.bool_]:
    """Which of `points[...,2]` are detections: neither (-1, -1) nor NaN."""
    return np.asarray(~((points == -1).all(axis=-1) | np.isnan(points).any(axis=-1)))


def _filled(points: Floats) -> Floats | None:
    """`points[T,2]` with gaps interpolated and ends held, or None if under a fifth are detected."""
    seen = np.flatnonzero(detected(points))
    if len(seen) < 2 or 5 * len(seen) < len(points):
        return None
    frames = np.arange(len(points))
    return np.stack([np.interp(frames, seen, axis) for axis in points[seen].T], axis=-1)


def _diameter(track: Floats) -> float:
    return max(float(np.linalg.norm(track - point, axis=-1).max()) for point in track)
