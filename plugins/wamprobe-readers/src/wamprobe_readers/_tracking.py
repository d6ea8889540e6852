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
from ._flow import dense_flows, follow, mismatch, mismatch_map, patches
from ._frames import in_look_of, is_cut, prepared

POINTS = 24
"""Points per group."""
_CANDIDATES = 40
_GRID_POINTS = 400
_LOST, _LOST_LEVELS = 0.75, (28.0, 92.0)
"""A point is lost if its look changes by this share of its contrast, within these grey levels."""
_FLAT = 6.0, 0.85
"""A frame is flat if its pixels stand out by less than this, in more than this share of it."""
_ARRIVED = 8.0
_ALIKE = 12.0, 0.05
"""A lost point is found elsewhere within so many grey levels, plus this share of its contrast."""
_SAME_COLOUR = 0.3
"""Colours are the same within this share of a point's contrast."""
_SMALL = 8
_EDGE = 4.0
_STRETCH = 2.0
"""Two points of a segment stay together if their distance changes by less than this."""


@attrs.frozen(eq=False)
class Start:
    """An initial frame at its working size, with each pixel's `contrast`."""

    frame: Array
    contrast: Array
    flat: bool
    """Whether it is mostly of flat colour, with few things on it."""
    refined: bool
    """Whether dense flow needs help here: on flat colour, or to keep segments apart."""

    @classmethod
    def of(cls, initial: Array, segmented: bool = False) -> "Start":
        frame = prepared(initial)
        contrast = _points.contrast(frame)
        flat = bool((contrast < _FLAT[0]).mean() > _FLAT[1])
        return cls(frame, contrast, flat, refined=segmented or flat)


class Clip:
    """A clip ready to be followed: the initial frame and S more, and the flows between them."""

    def __init__(self, start: Start, clip: Array) -> None:
        frames = [prepared(frame) for frame in clip]
        self.frames = [in_look_of(start.frame, frames[0]), *frames]
        self.flows = dense_flows(self.frames, start.refined)
        self._start = start

    @functools.cached_property
    def _contrast(self) -> Array:
        """[H,W], in this clip's look, since a blurred thing leaves less of a change behind."""
        return _points.contrast(self.frames[0])

    def follow(self, points: Array) -> tuple[Array, Array]:
        """The paths [S,N,2] of `points[N,2]`, and where each is lost [S,N]."""
        paths, mismatches = follow(self.frames, self.flows, points, self._start.refined)
        x, y = points.astype(int).T
        changed = mismatches > _LOST_LEVELS[0]
        if changed.any():  # Most clips are spared the filter behind `_contrast`.
            changed = mismatches > np.clip(_LOST * self._contrast[y, x], *_LOST_LEVELS)
        size = np.array(self.frames[0].shape[1::-1])
        outside = ((paths < -0.5) | (paths > size - 0.5)).any(axis=-1)
        # In a frame of noise, a search finds something like any point.
        cut = np.logical_or.accumulate([is_cut(*pair) for pair in itertools.pairwise(self.frames)])
        if not self._start.flat:
            # Among many things, what is found again after two steps is more often its like.
            changed[1:] |= np.logical_or.accumulate(changed[1:] & changed[:-1])
        return paths, changed | outside | cut[:, None]

    def arrived(self, points: Array, paths: Array) -> Array:
        """[S,N]: whether each point has brought its look to a place that did not have it before.

        Ground that is dragged along by a passing thing has not.
        """
        look = patches(self.frames[0], points)
        now = np.array([patches(*step) for step in zip(self.frames[1:], paths, strict=True)])
        before = mismatch(patches(self.frames[0], paths), look)
        return np.asarray(before > 1.5 * mismatch(now, look) + _ARRIVED)


class Tracker:
    """One camera of one context. Points are chosen on the truth, and followed in any clip."""

    def __init__(
        self, initial: Array, true: Array, masks: Sequence[Array], grid: bool = False
    ) -> None:
        """From `initial[H,W,3]`, `true[K,S,H,W,3]` and a mask [H,W] per group, if any.

        With `grid`, M more points over the whole frame are followed, whatever the truth moves.
        """
        self.start = Start.of(initial, segmented=bool(masks))
        size = self.start.frame.shape[1::-1]
        self.scale = np.array(initial.shape[1::-1]) / size
        """Frame pixels per working pixel, across and down."""
        cell = _points.cell_for(size, _GRID_POINTS)
        self._grid = _points.on_grid(self.start.contrast, cell) if grid else None
        clips = in_threads(functools.partial(Clip, self.start), true)
        if masks:
            small = np.array([cv2.resize(mask.astype(np.float32), size) > 0.5 for mask in masks])
            groups = [_points.in_segment(mask, np.max(small, axis=0), POINTS) for mask in small]
            followed = None
        else:
            points, followed = _moving_points(self.start, clips)
            groups = [points]
        self.found = np.array([len(points) > 0 for points in groups])
        """[G]: whether each group has anything to follow. If not, its points stand still."""
        self.points = np.concatenate([p if len(p) else np.zeros((POINTS, 2), "f4") for p in groups])
        self._is_rigid = bool(masks)
        tracks = (
            [self._filled_in(*pair) for pair in followed] if followed else map(self._track, clips)
        )
        self._known = [
            (frames, (*track, self._grid_moves(clip)))
            for frames, track, clip in zip(true, tracks, clips, strict=True)
        ]

    def tracks(self, clips: Array) -> tuple[Array, Array, Array]:
        """The paths [K,S,N,2] in `clips[K,S,H,W,3]`, in working pixels, and where they are lost.

        With them come the grid's displacements [K,M,2], in the frame's own pixels.
        """
        seen, tracks = map(list, zip(*self._known, strict=True))
        # Reference models and still models repeat clips. Only those that end alike are compared.
        by_ending = collections.defaultdict(list)
        for place, clip in enumerate(seen):
            by_ending[_ending(clip)].append(place)
        places = []
        for clip in clips:
            alike = by_ending[_ending(clip)]
            places.append(next((i for i in alike if _are_equal(seen[i], clip)), len(seen)))
            if places[-1] == len(seen):
                alike.append(len(seen))
                seen.append(clip)
        tracks += in_threads(self._track_frames, seen[len(tracks) :])
        paths, lost, moves = zip(*(tracks[place] for place in places), strict=True)
        return np.array(paths), np.array(lost), np.array(moves)

    def is_gone(self, clip: Array, group: int, lost: Array, paths: Array) -> bool:
        """Whether a group's lost points are nowhere in the last frame of `clip[S,H,W,3]`.

        `lost[S,N]` goes with `paths[S,N,2]`, which are in the frame's pixels.
        """
        first, last = in_look_of(self.start.frame, prepared(clip[0])), prepared(clip[-1])
        points = self.points.reshape(-1, POINTS, 2)[group]
        offsets = np.linalg.norm(points - np.median(points[lost[-1]], axis=0), axis=1)
        middle = int(np.where(lost[-1], offsets, np.inf).argmin())
        seen = np.vstack([points[middle], paths[: lost[:, middle].argmax(), middle] / self.scale])
        room = np.minimum(seen[-1], np.array(last.shape[1::-1]) - seen[-1]).min()
        # What was last seen within a step of the edge may have left the picture.
        if room < _EDGE + np.abs(np.diff(seen, axis=0)).max(initial=0) or is_cut(first, last):
            return False
        look = patches(first, points[middle, None])[0]
        x, y = points[middle].astype(int)
        if _keeps_its_colour(first, last, x, y, _SAME_COLOUR * self.start.contrast[y, x]):
            return False
        alike = np.minimum(
            _ALIKE[0] + _ALIKE[1] * self.start.contrast[y, x], 0.6 * mismatch_map(first, look)
        )
        # A thing that still shows when it is lost has only jumped.
        frames = prepared(clip[len(seen) - 1]), last
        return not any((mismatch_map(frame, look) < alike).any() for frame in frames)

    def in_frame(self, places: Array) -> Array:
        """Working `places[...,2]` in the frame's own pixels, from its top left corner."""
        return np.asarray((places + 0.5) * self.scale)

    def _track_frames(self, frames: Array) -> tuple[Array, Array, Array]:
        clip = Clip(self.start, frames)
        return *self._track(clip), self._grid_moves(clip)

    def _track(self, clip: Clip) -> tuple[Array, Array]:
        # Small things hold fewer pixels than points.
        unique, repeats = np.unique(self.points, axis=0, return_inverse=True)
        paths, lost = clip.follow(unique)
        return self._filled_in(paths[:, repeats.ravel()], lost[:, repeats.ravel()])

    def _grid_moves(self, clip: Clip) -> Array:
        """[M,2] at the last step. Points without texture stand still."""
        if self._grid is None:
            return np.zeros((0, 2))
        points, textured = self._grid
        ends = points.copy()
        if textured.any():
            ends[textured] = clip.follow(points[textured])[0][-1]
        return np.asarray(self.in_frame(ends) - self.in_frame(points))

    def _filled_in(self, paths: Array, lost: Array) -> tuple[Array, Array]:
        shape = len(paths), len(self.found), POINTS
        starts = self.points.reshape(*shape[1:], 2)
        moves = (paths - self.points).reshape(*shape, 2) * self.found[:, None, None]
        lost = lost.reshape(shape) & self.found[:, None]
        moves = (_as_one if self._is_rigid else _with_neighbours)(starts, moves, lost)
        return self.points + moves.reshape(paths.shape), lost.reshape(len(paths), -1)


def _keeps_its_colour(first: Array, last: Array, x: int, y: int, within: float) -> bool:
    """Whether a colour that only the thing at (x, y) has is still in the last frame.

    A small thing on another ground looks different as a patch, but not in its middle.
    """
    before, now = (
        np.argwhere(np.square(frame - first[y, x].astype(np.float32)).mean(axis=2) <= within**2)
        for frame in (first, last)
    )
    is_its_own = (np.abs(before - (y, x)).max(axis=1) <= _SMALL).all()
    return bool(is_its_own and len(now) >= len(before) / 3)


def _with_neighbours(starts: Array, moves: Array, lost: Array) -> Array:
    """`moves[S,G,N,2]`, in which a lost point moves with the nearest one that is not."""
    apart = np.linalg.norm(starts[:, :, None] - starts[:, None], axis=-1)
    nearest = np.where(lost[:, :, None], np.inf, apart).argmin(axis=-1)
    nearest = np.where(lost.all(axis=-1, keepdims=True), np.arange(POINTS), nearest)
    return np.take_along_axis(moves, nearest[..., None], axis=2)


def _as_one(starts: Array, moves: Array, lost: Array) -> Array:
    """The shift, turn and zoom of each segment that most of its `moves[S,G,N,2]` agree on."""
    before, after = (places @ np.array([1, 1j]) for places in (starts, starts + moves))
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


def _moving_points(
    start: Start, clips: Sequence[Clip]
) -> tuple[Array, list[tuple[Array, Array]] | None]:
    """The points that the truth moves and that can be followed, with their tracks in it."""
    points = _points.likely_moving(start.contrast, [clip.flows for clip in clips], _CANDIDATES)
    if not len(points):
        return points, None
    paths, lost = map(np.array, zip(*(clip.follow(points) for clip in clips), strict=True))
    arrived = np.array([clip.arrived(points, own) for clip, own in zip(clips, paths, strict=True)])
    reach = (np.linalg.norm(paths - points, axis=-1) * (arrived & ~lost)).max(axis=(0, 1))
    if not reach.any():
        return points[:0], None
    kept = np.flatnonzero(_points.moving(reach))
    losses = lost[:, -1, kept].mean(axis=0)
    kept = kept[losses <= np.median(losses)]
    kept = kept[_points.evenly(POINTS, len(kept))]
    return points[kept], list(zip(paths[:, :, kept], lost[:, :, kept], strict=True))


def _ending(clip: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(clip[-1]).data)


def _are_equal(clip: Array, other: Array) -> bool:
    return is_same_view(clip, other) or np.array_equal(clip, other)
