"""Follows points through a clip by optical flow, and checks each step by their appearance.

Dense flow (DIS) follows textured footage best by itself. On flat colour it smooths over small
things, and loses one that jumps farther than its size. There sparse flow in colour (Lucas-Kanade)
refines each step, and a point that no longer looks like itself is searched for nearby.
Positions are (x, y) in working pixels.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from wamprobe_core import Array

_RADIUS = 2
_OFFSETS = np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1].reshape(2, -1).T[:, ::-1]
_BELL = np.exp(-np.square(_OFFSETS).sum(axis=1) / (2 * 1.3**2))
_WEIGHTS = np.repeat(_BELL / _BELL.sum() / 3, 3).astype(np.float32)
_SMOOTHINGS = 4
_WINDOW = (7, 7)
_GRAIN = 4.0
"""A difference of this many grey levels says nothing, and is added to every mismatch."""
_BETTER = 0.8
"""Another place must mismatch by less than this share of the refined flow's place."""
_SUSPECT = 30.0
"""A point with this mismatch is searched for."""
_NEW = 0.65
"""A look is new to a place if it mismatches by less than this share of what it did before."""
_FOUND = 40.0
"""A search must bring the mismatch below this."""
_STAYING = 1.5
"""Staying put is this many times dearer, as flat colour fits there whatever moves."""
_SEARCHES = 2
_REACH = 0.2
"""How far a search goes, as a share of the frame's shorter side."""
_ANCHOR = 0.8
"""The weight of a point's first look, which stops drift. Its latest look allows for turning."""


def patches(frame: Array, points: Array) -> Array:
    """The colours [...,F] around `points[...,2]`."""
    places = (points[..., None, :] + _OFFSETS).astype(np.float32).reshape(-1, len(_OFFSETS), 2)
    return _sample(frame, places).reshape(*points.shape[:-1], -1).astype(np.float32)


def mismatch(patches: Array, others: Array) -> Array:
    """The root mean square difference [...] in grey levels, which weighs the middle most."""
    return np.asarray(np.sqrt(np.square(patches - others) @ _WEIGHTS))


def dense_flows(frames: Sequence[Array], refined: bool) -> list[Array | None]:
    """The flow [H,W,2] from each frame to the next, or None where nothing changes."""
    flow: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow.setFinestScale(1)
    flow.setVariationalRefinementIterations(0 if refined else _SMOOTHINGS)

    def between(before: Array, after: Array) -> Any:
        greys = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (before, after))
        return None if np.array_equal(before, after) else flow.calc(*greys, None)

    return [between(*pair) for pair in itertools.pairwise(frames)]


def carried(flows: Sequence[Array | None], points: Array) -> Array:
    """Where dense flow alone takes `points[N,2]`."""
    for flow in flows:
        if flow is not None:
            points = points + _sample(flow, points[None])[0]
    return points


def follow(
    frames: Sequence[Array], flows: Sequence[Array | None], points: Array, refined: bool
) -> tuple[Array, Array]:
    """The paths [S,N,2] of `points[N,2]` in the first of S + 1 frames.

    With them comes the mismatch [S,N] between each point's look and its first one.
    """
    first = latest = patches(frames[0], points)
    paths, mismatches = [], []
    for (before, after), flow in zip(itertools.pairwise(frames), flows, strict=True):
        if flow is not None:
            proposed, looks = carried([flow], points), _ANCHOR * first + (1 - _ANCHOR) * latest
            points = _step(before, after, points, proposed, looks) if refined else proposed
            latest = patches(after, points)
        paths.append(points)
        mismatches.append(mismatch(latest, first))
    return np.array(paths), np.array(mismatches)


def _sample(image: Array, places: Array) -> Array:
    remap: Any = cv2.remap  # Its stub does not allow for one map of pairs.
    return np.asarray(remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))


def _step(before: Array, after: Array, points: Array, proposed: Array, looks: Array) -> Array:
    refined, _, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        points,
        proposed.copy(),
        winSize=_WINDOW,
        maxLevel=0,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    places = np.array([refined, points, proposed])
    costs = mismatch(patches(after, places), looks) + _GRAIN
    costs[1] *= _STAYING
    costs[0] *= _BETTER
    costs[0, ~_is_new(before, points, refined, looks, costs[0] / _BETTER)] = np.inf
    best = costs.argmin(axis=0), np.arange(len(points))
    moved, cost = places[best], costs[best]
    untried = np.ones(len(points), dtype=bool)
    for _ in range(_SEARCHES):
        suspects = untried & (cost > _SUSPECT)
        if not suspects.any():
            break
        # The suspect amid the most others is likely the middle of a thing that jumped.
        near = np.abs(points[:, None] - points).max(axis=2) <= _RADIUS
        middle = int(((near @ (cost * suspects)) * suspects).argmax())
        untried &= ~near[middle]
        jumped = points + _search(before, after, points[middle], looks[middle])
        there = mismatch(patches(after, jumped), looks) + _GRAIN
        better = (there < np.minimum(_NEW * cost, _FOUND)) & _is_new(
            before, points, jumped, looks, there
        )
        moved[better], cost[better] = jumped[better], there[better]
    return np.asarray(moved)


def _is_new(before: Array, points: Array, places: Array, looks: Array, costs: Array) -> Array:
    """[N]: false for a far place that had the point's look before. That is something else."""
    old = mismatch(patches(before, places), looks) + _GRAIN
    return np.asarray((costs < _NEW * old) | (np.abs(places - points).max(axis=1) <= _RADIUS))


def _search(before: Array, after: Array, point: Array, look: Array) -> Array:
    """The move [2] to where `look[F]` has newly appeared."""
    reach = round(_REACH * min(after.shape[:2]))
    side, centre = 2 * (reach + _RADIUS) + 1, point.tolist()
    old, new = (
        mismatch_map(cv2.getRectSubPix(frame, (side, side), centre), look) + _GRAIN
        for frame in (before, after)
    )
    costs = np.where(new < _NEW * old, new, 255) * _remoteness(reach)
    return np.array([place - reach for place in cv2.minMaxLoc(costs)[2]], np.float32)


def mismatch_map(frame: Array, look: Array) -> Array:
    """How far `look[F]` is from each place where it fits into the frame, in grey levels."""
    template = look.reshape(2 * _RADIUS + 1, -1, 3).astype(np.uint8)
    squares = cv2.matchTemplate(frame, template, cv2.TM_SQDIFF)
    return np.asarray(np.sqrt(np.maximum(squares, 0) / look.size))


@functools.cache
def _remoteness(reach: int) -> Array:
    return np.asarray(1 + 0.5 * np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) / reach)
