"""Paths of a whole grid of points, for callers that have no true future to choose points on."""

import attrs
import numpy as np

from wamprobe import Array

_POINTS = 400


@attrs.frozen(eq=False)
class Tracks:
    """Positions are (x right, y down) in the frames' own pixels."""

    points: Array
    """[C,N,2] in the initial frames: one for each cell of a grid."""
    paths: Array
    """[C,K,S,N,2]"""
    lost: Array
    """[C,K,N]: whether a point no longer looks like itself at the end, or has left the frame."""
    textured: Array
    """[C,N]: whether a point can be followed. The others stand still."""


def track(initial: Array, clips: Array) -> Tracks:
    """Follow a grid of points from `initial[C,H,W,3]` through `clips[C,K,S,H,W,3]`."""
    each = [_track_context(*context) for context in zip(initial, clips, strict=True)]
    return Tracks(*map(np.array, zip(*each, strict=True)))


def _track_context(initial: Array, clips: Array) -> tuple[Array, ...]:
    from . import _points, _tracking  # They import OpenCV.

    start = _tracking.Start.of(initial)
    size = start.standout.shape
    points, textured = _points.on_grid(start.standout, _points.cell_for(size, _POINTS))
    paths = np.tile(points, (*clips.shape[:2], 1, 1))
    lost = np.zeros((len(clips), len(points)), dtype=bool)
    for branch, clip in enumerate(clips if textured.any() else ()):
        followed, missing = _tracking.Clip(start, clip).follow(points[textured])
        paths[branch][:, textured], lost[branch, textured] = followed, missing[-1]
    scale = np.array(initial.shape[1::-1], np.float32) / size[::-1]
    return (points + 0.5) * scale, (paths + 0.5) * scale, lost, textured
