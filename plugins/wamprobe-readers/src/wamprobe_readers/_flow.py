"""Follows points through a clip by optical flow, and checks each step by their appearance.

Dense flow (DIS) follows textured footage best by itself. On flat colour it smooths over small
things, and loses one that jumps farther than its size. There sparse flow in colour (Lucas-Kanade)
refines each step, and a point that no longer looks like itself is searched for nearby.
Positions are (x, y) in working pixels. Axes: K clips, S steps, N points, F values of a patch.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from wamprobe_core import Array

_RADIUS = 2
_SPAN = np.arange(-_RADIUS, _RADIUS + 1)
_MOST_ROWS = 2**15 - 1
"""OpenCV refuses to sample this many rows of places at once."""
_OFFSETS = (_SPAN + 1j * _SPAN[:, None]).ravel().astype(np.complex64)
_BELL = np.exp(-np.square(np.abs(_OFFSETS)) / (2 * 1.3**2))
_WEIGHTS = np.repeat(_BELL / _BELL.sum() / 3, 3).astype(np.float32)
_SMOOTHINGS = 4
_WINDOW = (7, 7)
_GRAIN = 4.0
"""The noise level in grey levels, which is added to every mismatch."""
_BETTER = 0.8
"""Another place wins only if its mismatch is below this share of the refined flow's."""
_SUSPECT = 30.0
"""A point whose mismatch exceeds this is searched for."""
_NEW = 0.65
"""A patch has newly appeared at a place if its mismatch there falls below this share."""
_FOUND = 40.0
"""A search must bring the mismatch below this."""
_STAYING = 1.5
"""The penalty factor for staying put, since flat colour matches there whatever moves."""
_SEARCHES = 2
_REACH = 0.2
"""How far a search goes, as a share of the frame's shorter side."""
_ANCHOR = 0.8
"""The weight of a point's first patch, which stops drift. Its latest patch allows for turning."""


def patches(frames: Sequence[Array], points: Array) -> Array:
    """The colours [K,...,F] around `points[K,...,2]`, each in its own one of K frames."""
    # As complex numbers, the pairs add many times faster.
    pairs = np.ascontiguousarray(points, np.float32).view(np.complex64) + _OFFSETS
    places = pairs.view(np.float32).reshape(len(points), -1, len(_OFFSETS), 2)
    colours = list(map(_sample, frames, places))
    return np.array(colours, np.float32).reshape(*points.shape[:-1], -1)


def mismatch(patches: Array, others: Array) -> Array:
    """The root mean square difference [...] in grey levels, which weighs the middle most."""
    differences = patches - others
    return np.asarray(np.sqrt(np.einsum("...f,...f->...", differences * _WEIGHTS, differences)))


def dense_flows(frames: Sequence[Array], refined: bool) -> list[Array | None]:
    """The flow [H,W,2] from each frame to the next, or None where nothing changes."""
    flow: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow.setFinestScale(1)
    flow.setVariationalRefinementIterations(0 if refined else _SMOOTHINGS)
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    return [
        flow.calc(*grey, None) if cv2.norm(*pair, cv2.NORM_INF) else None
        for grey, pair in zip(itertools.pairwise(greys), itertools.pairwise(frames), strict=True)
    ]


def carried(flows: Sequence[Array | None], points: Array) -> Array:
    """Where dense flow alone takes `points[N,2]`."""
    for flow in flows:
        if flow is not None:
            points = points + _sample(flow, points[None])[0]
    return points


def follow(
    frames: Sequence[Sequence[Array]],
    flows: Sequence[Sequence[Array | None]],
    points: Array,
    refined: bool,
) -> tuple[Array, Array]:
    """The paths [K,S,N,2] of `points[N,2]` in K clips of S + 1 frames, and their patches.

    The clips go step by step together, which shares NumPy's overhead and changes no value.
    """
    places = np.tile(points, (len(frames), 1, 1))
    first = patches([clip[0] for clip in frames], places)
    latest, paths, seen = first.copy(), [], []
    for step in range(len(flows[0])):
        if moving := [k for k, own in enumerate(flows) if own[step] is not None]:
            before, after = ([frames[k][step + later] for k in moving] for later in (0, 1))
            proposed = np.array([carried([flows[k][step]], places[k]) for k in moving])
            if refined:
                looks = _ANCHOR * first[moving] + (1 - _ANCHOR) * latest[moving]
                proposed = _refined(before, after, places[moving], proposed, looks)
            places[moving], latest[moving] = proposed, patches(after, proposed)
        paths.append(places.copy())
        seen.append(latest.copy())
    return np.stack(paths, axis=1), np.stack(seen, axis=1)


def _sample(image: Array, places: Array) -> Array:
    if len(places) >= _MOST_ROWS:
        return np.concatenate([_sample(image, half) for half in np.array_split(places, 2)])
    remap: Any = cv2.remap  # Its stub does not allow for one map of pairs.
    return np.asarray(remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))


def _refined(
    before: Sequence[Array], after: Sequence[Array], points: Array, proposed: Array, looks: Array
) -> Array:
    """The best [K,N,2] of sparse flow, staying put, the `proposed` places and a search."""
    sparse = functools.partial(
        cv2.calcOpticalFlowPyrLK, winSize=_WINDOW, maxLevel=0, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    refined = np.array([found[0] for found in map(sparse, before, after, points, proposed.copy())])
    places = np.stack([refined, points, proposed], axis=1)
    costs = mismatch(patches(after, places), looks[:, None]) + _GRAIN
    is_new = _is_new(before, points, refined, looks, costs[:, 0])
    costs[:, 0] = np.where(is_new, _BETTER * costs[:, 0], np.inf)
    costs[:, 1] *= _STAYING
    moved = np.take_along_axis(places, costs.argmin(axis=1)[:, None, :, None], axis=1)[:, 0]
    cost = costs.min(axis=1)
    for k in np.flatnonzero((cost > _SUSPECT).any(axis=1)).tolist():
        moved[k] = _after_jumps(before[k], after[k], points[k], looks[k], moved[k], cost[k])
    return moved


def _after_jumps(
    before: Array, after: Array, points: Array, looks: Array, moved: Array, cost: Array
) -> Array:
    """`moved[N,2]`, with the points of a high `cost[N]` put where a search finds them."""
    untried = np.ones(len(points), dtype=bool)
    near = np.abs(points[:, None] - points).max(axis=2) <= _RADIUS
    for _ in range(_SEARCHES):
        suspects = untried & (cost > _SUSPECT)
        if not suspects.any():
            break
        # The suspect amid the most others is likely the middle of a thing that jumped.
        middle = int(((near @ (cost * suspects)) * suspects).argmax())
        untried &= ~near[middle]
        jumped = (points + _search(before, after, points[middle], looks[middle]))[None]
        there = mismatch(patches([after], jumped), looks)[0] + _GRAIN
        if (better := there < np.minimum(_NEW * cost, _FOUND)).any():
            better &= _is_new([before], points, jumped, looks, there)[0]
            moved[better], cost[better] = jumped[0, better], there[better]
    return moved


def _is_new(
    before: Sequence[Array], points: Array, places: Array, looks: Array, costs: Array
) -> Array:
    """[K,N]: false for a far place that already looked like the point, and so is a lookalike."""
    old = mismatch(patches(before, places), looks) + _GRAIN
    return np.asarray((costs < _NEW * old) | (np.abs(places - points).max(axis=-1) <= _RADIUS))


def _search(before: Array, after: Array, point: Array, look: Array) -> Array:
    """The move [2] to where `look[F]` has newly appeared."""
    reach = round(_REACH * min(after.shape[:2]))
    side, centre = 2 * (reach + _RADIUS) + 1, point.tolist()
    old, new = (
        _mismatch_map(cv2.getRectSubPix(frame, (side, side), centre), look) + _GRAIN
        for frame in (before, after)
    )
    costs = np.where(new < _NEW * old, new, 255) * _remoteness(reach)
    return np.array([place - reach for place in cv2.minMaxLoc(costs)[2]], np.float32)


def _mismatch_map(frame: Array, look: Array) -> Array:
    """How far `look[F]` is from each place where it fits into the frame, in grey levels."""
    template = look.reshape(2 * _RADIUS + 1, -1, 3).astype(np.uint8)
    squares = cv2.matchTemplate(frame, template, cv2.TM_SQDIFF)
    return np.asarray(np.sqrt(np.maximum(squares, 0) / look.size))


@functools.cache
def _remoteness(reach: int) -> Array:
    return np.asarray(1 + 0.5 * np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) / reach)
