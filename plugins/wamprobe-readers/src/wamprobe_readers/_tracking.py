"""Paths of points through the clips of one context.

Axes: K branches, S steps, G groups, N points per group, M points of the grid.
"""

import collections
import functools
import itertools
import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from wamprobe_core import Array
from wamprobe_core.plugin import is_same_view

from . import _points
from ._flow import Clips
from ._frames import Start, prepared
from ._points import POINTS

_CHANGE = 20
"""The truth changes if some pixel does by more than this many grey levels."""
_STRETCH = 2.0
"""Two points of a segment stay together if their distance changes by less than this."""


class Tracker:
    """One camera of one context. Points are chosen on the truth, and followed in any clip."""

    def __init__(
        self, initial: Array, true: Array, masks: Sequence[Array], grid: bool = False
    ) -> None:
        """From `initial[H,W,3]`, `true[K,S,H,W,3]` and a mask [H,W] per group, if any.

        With `grid`, M more points over the whole frame are followed, whatever the truth moves.
        """
        self._start = start = Start.of(initial)
        self._scale = np.divide(initial.shape[1::-1], start.frame.shape[1::-1])
        self._grid = _points.whole_grid(start) if grid else None
        self._is_rigid = bool(masks)
        self._clips = functools.partial(Clips, is_flat=start.is_flat, has_segments=self._is_rigid)
        clips = self._clips(start, list(map(_prepared_clip, true)))
        self.changes = any(
            cv2.norm(start.frame, frame, cv2.NORM_INF) > _CHANGE
            for frame in itertools.chain(*clips.frames)
        )
        """Whether anything moves in the truth, even if it cannot be followed."""
        if masks:
            groups, followed = _points.in_segments(start, masks), None
        else:
            points, followed = _points.moving(start, clips)
            groups = [points]
        self.found = np.array([len(points) > 0 for points in groups])
        """[G]: whether each group has anything to follow. If not, its points stand still."""
        self._points = np.array([p if len(p) else np.zeros((POINTS, 2)) for p in groups])
        self.starts = (self._points + 0.5) * self._scale
        """[G,N,2] in the frame's own pixels, from its top left corner."""
        self._true, self._true_tracks = true, self._tracks(clips, followed)

    def tracks(self, clips: Array) -> list[Array]:
        """The paths [K,S,G,N,2] in `clips[K,S,H,W,3]`, and where they are lost [K,S,G,N].

        The grid's displacements [K,M,2] come third. All are in the frame's own pixels.
        """
        # Reference models and still models repeat clips, which are followed only once.
        known, places = list(self._true), []
        by_ending = collections.defaultdict(list)
        for place, clip in enumerate(known):
            by_ending[_ending(clip)].append(place)
        for clip in clips:
            alike = by_ending[_ending(clip)]
            places.append(next((i for i in alike if _are_equal(known[i], clip)), len(known)))
            if places[-1] == len(known):
                alike.append(len(known))
                known.append(clip)
        tracks = self._true_tracks
        if new := list(map(_prepared_clip, known[len(self._true) :])):
            start = self._start.in_look_of([clip[0] for clip in new])
            more = self._tracks(self._clips(start, new))
            tracks = tuple(map(np.concatenate, zip(tracks, more, strict=True)))
        return [array[places] for array in tracks]

    def _tracks(self, clips: Clips, followed: Sequence[Array] | None = None) -> tuple[Array, ...]:
        """What `tracks` gives. `followed` holds the paths and losses, if they are known."""
        if followed is None:
            # Small things hold fewer pixels than points.
            unique, repeats = np.unique(self._points.view(complex), return_inverse=True)
            tracks = clips.follow(unique[:, None].view(float))
            followed = [array[:, :, repeats.ravel()] for array in tracks[:2]]
        paths = followed[0].reshape(*followed[0].shape[:2], *self._points.shape)
        lost = followed[1].reshape(paths.shape[:-1]) & self.found[:, None]
        moves = (paths - self._points) * self.found[:, None, None]
        moves = (_as_one if self._is_rigid else _with_neighbours)(self._points, moves, lost)
        return self.starts + moves * self._scale, lost, self._grid_moves(clips)

    def _grid_moves(self, clips: Clips) -> Array:
        """[K,M,2] at the last step. Points without texture stand still."""
        if self._grid is None:
            return np.zeros((len(clips.frames), 0, 2))
        points, textured = self._grid
        moves = np.zeros((len(clips.frames), *points.shape))
        moves[:, textured] = clips.paths(points[textured])[:, -1] - points[textured]
        return np.asarray(moves * self._scale)


def _with_neighbours(starts: Array, moves: Array, lost: Array) -> Array:
    """`moves[K,S,G,N,2]`, in which a lost point moves with the nearest one that is not."""
    clip, step, group, point = np.nonzero(lost & ~lost.all(axis=-1, keepdims=True))
    apart = np.linalg.norm(starts[group] - starts[group, point, None], axis=-1)
    nearest = np.where(lost[clip, step, group], np.inf, apart).argmin(axis=-1)
    moves[clip, step, group, point] = moves[clip, step, group, nearest]
    return moves


def _as_one(starts: Array, moves: Array, lost: Array) -> Array:
    """The shift, turn and zoom of each segment that most of its `moves[K,S,G,N,2]` agree on."""
    before, after = (at[..., 0] + 1j * at[..., 1] for at in (starts, starts + moves))
    # A point that has strayed no longer keeps its distance to the others.
    old, new = (np.abs(at[..., None] - at[..., None, :]) for at in (before, after))
    company = ((np.abs(new - old) < _STRETCH) & ~lost[..., None, :]).sum(axis=-1) * ~lost
    weights = company >= 0.7 * company.max(axis=-1, keepdims=True)
    mean = functools.partial(np.mean, axis=-1, keepdims=True, where=weights)
    before = np.broadcast_to(before, after.shape)
    spokes = before - mean(before)
    # The added 1 keeps a tiny segment from turning by noise.
    turn = (mean(spokes.conj() * (after - mean(after))) + 1) / (mean(np.abs(spokes) ** 2) + 1)
    fitted = mean(after) + turn * spokes - before
    return np.stack([fitted.real, fitted.imag], axis=-1)


def _prepared_clip(clip: Array) -> list[Array]:
    is_still = not clip.strides[0]  # It repeats one frame by broadcasting.
    return [prepared(clip[0])] * len(clip) if is_still else list(map(prepared, clip))


def _ending(clip: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(clip[-1]).data)


def _are_equal(clip: Array, other: Array) -> bool:
    return is_same_view(clip, other) or np.array_equal(clip, other)
