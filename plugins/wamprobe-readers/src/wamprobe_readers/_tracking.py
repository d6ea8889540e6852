"""Paths of points through the clips of one context. Axes: K branches, S steps, N points."""

import collections
import functools
import itertools
import zlib
from collections.abc import Sequence

import attrs
import cv2
import numpy as np

from wamprobe_core import Array
from wamprobe_core.plugin import in_threads, is_same_view

from . import _points
from ._flow import dense_flows, follow, mismatch, patches
from ._frames import in_look_of, is_cut, prepared

POINTS = 24
"""Points per group."""
_CANDIDATES = 40
_GRID_POINTS = 400
_LOST, _LOST_LEVELS = 0.75, (28.0, 92.0)
"""A point is lost if its look changes by this share of its contrast, within these grey levels."""
_FLAT = 6.0, 0.85
"""A frame is flat if its local contrast is below the first number in over the second's share."""
_GRAIN = 8.0
"""One match is clearly better than another if its mismatch is 1.5 times lower, beyond this."""
_CHANGE = 20
"""The truth changes if some pixel does by more than this many grey levels."""
_STRETCH = 2.0
"""Two points of a segment stay together if their distance changes by less than this."""


@attrs.frozen(eq=False)
class Start:
    """An initial frame at its working size, with its ground and its local contrast."""

    frame: Array
    ground: Array
    contrast: Array

    @classmethod
    def of(cls, frame: Array) -> "Start":
        ground = _points.ground(frame)
        return cls(frame, ground, _points.contrast(frame, ground))

    @property
    def is_flat(self) -> bool:
        """Whether it is mostly of flat colour, with few things on it."""
        return bool((self.contrast < _FLAT[0]).mean() > _FLAT[1])


class FlowClips:
    """K clips ready to be followed: the initial frame and S more, and the flows between them."""

    def __init__(self, start: Start, clips: Sequence[Array], refined: bool, flat: bool) -> None:
        """`refined` helps dense flow, which needs that on flat colour or to keep segments apart."""
        self._start, self._refined, self._flat = start, refined, flat

        def with_flows(clip: Array) -> tuple[list[Array], list[Array | None]]:
            is_still = not clip.strides[0]  # It repeats one frame by broadcasting.
            later = [prepared(clip[0])] * len(clip) if is_still else map(prepared, clip)
            frames = [start.frame, *later]
            return frames, dense_flows(frames, refined)

        self.frames, self.flows = zip(*in_threads(with_flows, clips), strict=True)

    @functools.cached_property
    def _cut(self) -> Array:
        """[K,S], from the first unrelated frame on. In noise, a search finds any point."""
        cuts = [[is_cut(*pair) for pair in itertools.pairwise(clip)] for clip in self.frames]
        return np.logical_or.accumulate(cuts, axis=1)

    def follow(self, points: Array) -> tuple[Array, Array, Array]:
        """The paths [K,S,N,2] of `points[N,2]`, where each is lost, and its mismatch [K,S,N]."""
        start = self._start
        paths, seen = follow(self.frames, self.flows, points, self._refined)
        mismatches = mismatch(seen, patches([start.frame], points[None]))
        x, y = points.astype(int).T
        changed = mismatches > np.clip(_LOST * start.contrast[y, x], *_LOST_LEVELS)
        # A point whose thing has faded stays behind, and then shows the ground.
        bare = mismatch(seen, patches([start.ground] * len(paths), paths))
        changed |= _is_clearly_lower(bare, mismatches)
        if not self._flat:
            # In a cluttered scene, a point found again after two steps is usually a lookalike.
            changed[:, 1:] |= np.logical_or.accumulate(changed[:, 1:] & changed[:, :-1], axis=1)
        size = np.array(start.frame.shape[1::-1])
        outside = ((paths < -0.5) | (paths > size - 0.5)).any(axis=-1)
        return paths, changed | outside | self._cut[..., None], mismatches


def _is_clearly_lower(mismatches: Array, others: Array) -> Array:
    return np.asarray(1.5 * mismatches + _GRAIN < others)


class Tracker:
    """One camera of one context. Points are chosen on the truth, and followed in any clip."""

    def __init__(
        self, initial: Array, true: Array, masks: Sequence[Array], grid: bool = False
    ) -> None:
        """From `initial[H,W,3]`, `true[K,S,H,W,3]` and a mask [H,W] per group, if any.

        With `grid`, M more points over the whole frame are followed, whatever the truth moves.
        """
        self._start = start = Start.of(prepared(initial))
        size = start.frame.shape[1::-1]
        self._scale = np.array(initial.shape[1::-1]) / size
        cell = _points.cell_for(size, _GRID_POINTS)
        self._grid = _points.on_grid(start.contrast, cell) if grid else None
        self._is_rigid, flat = bool(masks), start.is_flat
        self._clips = functools.partial(FlowClips, refined=self._is_rigid or flat, flat=flat)
        clips = self._clips(start, list(true))
        self.changes = any(
            cv2.norm(start.frame, frame, cv2.NORM_INF) > _CHANGE
            for frame in itertools.chain(*clips.frames)
        )
        """Whether anything moves in the truth, even if it cannot be followed."""
        if masks:
            small = np.array([cv2.resize(mask.astype(np.float32), size) > 0.5 for mask in masks])
            groups = [_points.in_segment(mask, np.max(small, axis=0), POINTS) for mask in small]
            followed = None
        else:
            points, followed = _moving_points(start, clips)
            groups = [points]
        self.found = np.array([len(points) > 0 for points in groups])
        """[G]: whether each group has anything to follow. If not, its points stand still."""
        self.points = np.concatenate([p if len(p) else np.zeros((POINTS, 2), "f4") for p in groups])
        self._true, self._true_tracks = true, self._tracks(clips, followed)

    def tracks(self, clips: Array) -> tuple[Array, Array, Array]:
        """The paths [K,S,N,2] in `clips[K,S,H,W,3]`, in working pixels, and where they are lost.

        With them come the grid's displacements [K,M,2], in the frame's own pixels.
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
        if new := known[len(self._true) :]:
            firsts = [prepared(clip[0]) for clip in new]
            look = in_look_of(self._start.frame, firsts)
            start = self._start if np.array_equal(look, self._start.frame) else Start.of(look)
            more = self._tracks(self._clips(start, new))
            tracks = tuple(map(np.concatenate, zip(tracks, more, strict=True)))
        paths, lost, moves = (array[places] for array in tracks)
        return paths, lost, moves

    def in_frame(self, places: Array) -> Array:
        """Working `places[...,2]` in the frame's own pixels, from its top left corner."""
        return np.asarray((places + 0.5) * self._scale)

    def _tracks(
        self, clips: FlowClips, followed: tuple[Array, Array] | None = None
    ) -> tuple[Array, ...]:
        if followed is None:
            # Small things hold fewer pixels than points.
            unique, repeats = np.unique(self.points, axis=0, return_inverse=True)
            paths, lost, _ = clips.follow(unique)
            followed = paths[:, :, repeats.ravel()], lost[:, :, repeats.ravel()]
        return *self._filled_in(*followed), self._grid_moves(clips)

    def _grid_moves(self, clips: FlowClips) -> Array:
        """[K,M,2] at the last step. Points without texture stand still."""
        if self._grid is None:
            return np.zeros((len(clips.frames), 0, 2))
        points, textured = self._grid
        ends = np.tile(points, (len(clips.frames), 1, 1))
        if textured.any():
            ends[:, textured] = clips.follow(points[textured])[0][:, -1]
        return np.asarray((ends - points) * self._scale)

    def _filled_in(self, paths: Array, lost: Array) -> tuple[Array, Array]:
        """`paths` and `lost`, with each lost point moved as the others of its group are."""
        shape = -1, len(self.found), POINTS
        starts = self.points.reshape(*shape[1:], 2)
        moves = (paths - self.points).reshape(*shape, 2) * self.found[:, None, None]
        missing = lost.reshape(shape) & self.found[:, None]
        moves = (_as_one if self._is_rigid else _with_neighbours)(starts, moves, missing)
        return self.points + moves.reshape(paths.shape), missing.reshape(lost.shape)


def _with_neighbours(starts: Array, moves: Array, lost: Array) -> Array:
    """`moves[S,G,N,2]`, in which a lost point moves with the nearest one that is not."""
    apart = np.linalg.norm(starts[:, :, None] - starts[:, None], axis=-1)
    nearest = np.where(lost[:, :, None], np.inf, apart).argmin(axis=-1)
    nearest = np.where(lost.all(axis=-1, keepdims=True), np.arange(POINTS), nearest)
    return np.take_along_axis(moves, nearest[..., None], axis=2)


def _as_one(starts: Array, moves: Array, lost: Array) -> Array:
    """The shift, turn and zoom of each segment that most of its `moves[S,G,N,2]` agree on."""
    before, after = (at[..., 0] + 1j * at[..., 1] for at in (starts, starts + moves))
    # A point that has strayed no longer keeps its distance to the others.
    stretch = np.abs(after[..., None] - after[..., None, :]) - np.abs(
        before[..., None] - before[:, None]
    )
    company = ((np.abs(stretch) < _STRETCH) & ~lost[:, :, None]).sum(axis=-1) * ~lost
    weights = company >= 0.7 * company.max(axis=-1, keepdims=True)

    def mean(values: Array) -> Array:
        return np.asarray(
            (values * weights).sum(-1, keepdims=True) / weights.sum(-1, keepdims=True)
        )

    spokes = before - mean(before)
    # The added 1 keeps a tiny segment from turning by noise.
    turn = (mean(spokes.conj() * (after - mean(after))) + 1) / (mean(np.abs(spokes) ** 2) + 1)
    fitted = mean(after) + turn * spokes - before
    return np.stack([fitted.real, fitted.imag], axis=-1)


def _moving_points(start: Start, clips: FlowClips) -> tuple[Array, tuple[Array, Array] | None]:
    """The points that the truth moves and that can be followed, with their tracks in it."""
    points = _points.likely_moving(start.contrast, clips.flows, _CANDIDATES)
    if not len(points):
        return points, None
    paths, lost, mismatches = clips.follow(points)
    # Ground that a passing thing drags along ends in a place that had its look before.
    look, there = patches([start.frame], points[None]), patches([start.frame] * len(paths), paths)
    arrived = _is_clearly_lower(mismatches, mismatch(there, look))
    reach = (np.linalg.norm(paths - points, axis=-1) * (arrived & ~lost)).max(axis=(0, 1))
    if not reach.any():
        return points[:0], None
    kept = np.flatnonzero(_points.moving(reach))
    losses = lost[:, -1, kept].mean(axis=0)
    kept = kept[losses <= np.median(losses)]
    kept = kept[_points.evenly(POINTS, len(kept))]
    return points[kept], (paths[:, :, kept], lost[:, :, kept])


def _ending(clip: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(clip[-1]).data)


def _are_equal(clip: Array, other: Array) -> bool:
    return is_same_view(clip, other) or np.array_equal(clip, other)
