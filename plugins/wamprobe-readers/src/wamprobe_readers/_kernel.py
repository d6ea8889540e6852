"""The Numba kernel that follows points step by step. It is imported only to be compiled.

A place is the complex number x + iy, in working pixels. Every image has a `BORDER` around it. A
point's look is the patch of 5×5 pixels that it should show, and the cost of a place is how far the
patch there is from that look, in grey levels.
"""

import math
from typing import Any

import numpy as np

from wamprobe_core import Array
from wamprobe_metrics_pixel.simd import block_loader, constant, fma, full, jit, total

from ._flow import BORDER

_RADIUS = 2
_GRAIN = 4.0
"""The noise level in grey levels, which is added to every cost."""
_BETTER = 0.8
"""Another place wins only if its cost is below this share of the refined place's."""
_STAYING = 1.5
"""The penalty factor for staying put, since flat colour matches there whatever moves."""
_SUSPECT = 30.0
"""A point whose cost exceeds this is searched for."""
_NEW = 0.65
"""A look has newly appeared at a place if its cost there falls below this share."""
_FOUND = 40.0
"""A search must bring the cost below this."""
_SEARCHES = 2
_REACH = 0.2
"""How far a search goes, as a share of the frame's shorter side."""
_ANCHOR = 0.8
"""The weight of a point's first patch, which stops drift. Its latest patch allows for turning."""
_ITERATIONS, _LONGEST_STEP = 10, 2.0
_FINE_STEP, _COARSE_STEP = 0.05, 0.2
"""Lucas-Kanade ends with a step this short, in the frame itself and in its smaller copies."""
_DAMPING = 4.0, 0.05
"""Lucas-Kanade's absolute and relative damping, which keeps a point from sliding along an edge."""


@jit
def _within(place: complex, least: float, right: float, bottom: float) -> tuple[float, float]:
    return min(max(least, place.real), right), min(max(least, place.imag), bottom)


def _sampler(weights: Array) -> tuple[Any, Any]:
    """Make functions that give the pixels around a place as one vector, and their `weights`."""
    side = len(weights)
    width = 8 * math.ceil(3 * side / 8)
    load_block = block_loader(side, width)

    @jit
    def sample(image: Any, place: complex) -> Any:
        corner = place + (BORDER - side // 2) * (1 + 1j)
        x, y = _within(corner, 0.0, image.shape[1] - side - 2.0, len(image) - side - 1.0)
        left, top = int(x), int(y)
        a, b = load_block(image, top, left), load_block(image, top, left + 1)
        c, d = load_block(image, top + 1, left), load_block(image, top + 1, left + 1)
        upper, lower = fma(full(a, x - left), b - a, a), fma(full(a, x - left), d - c, c)
        return fma(full(a, y - top), lower - upper, upper)

    lanes = np.pad(weights.repeat(3, axis=1), [(0, 0), (0, width - 3 * side)])
    return sample, constant((lanes / lanes.sum()).ravel())


_BELL = np.exp(-np.square(np.arange(-_RADIUS, _RADIUS + 1)) / (2 * 1.3**2))
_patch, _patch_weights = _sampler(np.outer(_BELL, _BELL))
_window, _window_weights = _sampler(np.ones((7, 7)))
_load_window = block_loader(7, 24)


@jit
def _distance(place: complex, other: complex) -> float:
    return max(abs(place.real - other.real), abs(place.imag - other.imag))


@jit
def _mismatch(patch: Any, other: Any) -> float:
    """The root mean square difference in grey levels, which weighs the middle most."""
    return math.sqrt(total((patch - other) * (patch - other) * _patch_weights()))


@jit
def _cost(image: Any, place: complex, look: Any) -> Any:
    return _mismatch(_patch(image, place), look) + _GRAIN


@jit
def _look(first: Any, start: complex, before: Any, place: complex) -> Any:
    original, latest = _patch(first, start), _patch(before, place)
    return fma(full(latest, _ANCHOR), original - latest, latest)


@jit
def _is_new(before: Any, place: complex, other: complex, look: Any, cost: float) -> Any:
    """False for a far place that already looked like the point, and so is a lookalike."""
    return _distance(place, other) <= _RADIUS or cost < _NEW * _cost(before, other, look)


@jit
def _dense_move(flow: Any, place: complex) -> Any:
    """The bilinear value of `flow[H,W]`, which has no border."""
    x, y = _within(place, 0.0, flow.shape[1] - 1.001, len(flow) - 1.001)
    left, top = int(x), int(y)
    upper = flow[top, left] + (x - left) * (flow[top, left + 1] - flow[top, left])
    lower = flow[top + 1, left] + (x - left) * (flow[top + 1, left + 1] - flow[top + 1, left])
    return upper + (y - top) * (lower - upper)


@jit
def _sparse_move(before: Any, after: Any, level: int, place: complex, move: complex) -> complex:
    """`move`, improved by Lucas-Kanade flow at one level of two pyramids [L,H,W,3]."""
    scale = 1 / (1 << level)
    height = int((before.shape[1] - 2 * BORDER) * scale) + 2 * BORDER
    width = int((before.shape[2] - 2 * BORDER) * scale) + 2 * BORDER
    old, new = before[level, :height, :width], after[level, :height, :width]
    # The template lies on whole pixels, which saves interpolating it.
    x, y = _within(
        (place + 0.5 + 0.5j) * scale, 0.0, width - 2.0 * BORDER - 1, height - 2.0 * BORDER - 1
    )
    place, move = complex(int(x), int(y)), move * scale
    left, top = int(x) + BORDER - 3, int(y) + BORDER - 3
    template, weights = _load_window(old, top, left), _window_weights()
    across = _load_window(old, top, left + 1) - _load_window(old, top, left - 1)
    down = _load_window(old, top + 1, left) - _load_window(old, top - 1, left)
    if level:  # A change of brightness is no motion.
        across = across - full(across, total(across * weights))
        down = down - full(down, total(down * weights))
    by_x, by_y = across * weights, down * weights
    xx, xy, yy = total(by_x * across), total(by_x * down), total(by_y * down)
    damping = _DAMPING[0] + _DAMPING[1] * (xx + yy)
    xx, yy = xx + damping, yy + damping
    for _ in range(_ITERATIONS):
        errors = template - _window(new, place + move)
        ex, ey = total(errors * by_x), total(errors * by_y)
        step = complex(yy * ex - xy * ey, xx * ey - xy * ex) * (2 / (xx * yy - xy * xy))
        length = _distance(step, 0j)
        target = place + move + step * (_LONGEST_STEP / max(length, _LONGEST_STEP))
        move = complex(*_within(target, -1.0, width - 2.0 * BORDER, height - 2.0 * BORDER)) - place
        if length < (_COARSE_STEP if level else _FINE_STEP):
            break
    return move * (1 << level)


@jit
def _refined(
    before: Any, after: Any, place: complex, move: complex, look: Any, staying: float
) -> Any:
    """The best of `staying` put, the proposed `move` and its refinement, with its cost."""
    best, least = place, _STAYING * staying
    cost = _cost(after[0], place + move, look)
    if cost < least:
        best, least = place + move, cost
    refined = place + _sparse_move(before, after, np.intp(0), place, move)
    cost = _cost(after[0], refined, look)
    if _BETTER * cost <= least and _is_new(before[0], place, refined, look, cost):
        return refined, _BETTER * cost
    return best, least


@jit
def _search(before: Any, after: Any, place: complex, look: Any) -> complex:
    """The move to where `look` has newly appeared. Near places are preferred."""
    reach = int(_REACH * (min(len(after), after.shape[1]) - 2 * BORDER) + 0.5)
    best, least = 0j, math.inf
    for y in range(-reach, reach + 1):
        for x in range(-reach, reach + 1):
            cost = _cost(after, place + complex(x, y), look)
            weighed = cost * (1 + 0.5 * math.sqrt(x * x + y * y) / reach)
            if weighed < least and cost < _NEW * _cost(before, place + complex(x, y), look):
                best, least = complex(x, y), weighed
    return best


@jit
def _find_jumps(frames: Any, path: Any, step: int, costs: Any, suspicions: Any) -> None:
    """Put the points of high `costs[N]` where a search finds them, in `path[step + 1]`."""
    first, before, after = frames[0], frames[step], frames[step + 1]
    starts, places = path[0], path[step]
    for n in range(len(places)):
        suspicions[n] = costs[n] if costs[n] > _SUSPECT else 0
    for _ in range(_SEARCHES):
        # The suspect amid the most others is likely the middle of a thing that jumped.
        middle, most = 0, 0.0
        for n in range(len(places)):
            around = 0.0
            for m in range(len(places) if suspicions[n] else 0):
                around += suspicions[m] * (_distance(places[n], places[m]) <= _RADIUS)
            if around > most:
                middle, most = n, around
        if not most:
            return
        look = _look(first, starts[middle], before, places[middle])
        jump = _search(before, after, places[middle], look)
        for n, place in enumerate(places):
            look = _look(first, starts[n], before, place)
            cost = _cost(after, place + jump, look)
            is_better = cost < min(_NEW * costs[n], _FOUND)
            if is_better and _is_new(before, place, place + jump, look, cost):
                path[step + 1, n], costs[n] = place + jump, cost
            if costs[n] <= _SUSPECT or _distance(place, places[middle]) <= _RADIUS:
                suspicions[n] = 0
            elif suspicions[n]:
                suspicions[n] = costs[n]


def kernel(
    pyramids: Any, flows: Any, ground: Any, refines: int, scratch: Any, paths: Any, errors: Any
) -> None:
    """Fill `paths[K,1+S,N]` from their starts, and `errors[3,K,S,N]` unless that is empty.

    The errors are the mismatches between a point's patch and its first one, between its patch and
    the ground, and between its first patch and what its place first showed. `pyramids` is
    [K,1+S,L,H,W,3] and `scratch` [2,N]. Without `flows[K,S,H,W]`, the pyramids propose each move.
    """
    for k, step in np.ndindex(errors.shape[1:3]):
        path, first = paths[k], pyramids[k, 0, 0]
        before, after = pyramids[k, step], pyramids[k, step + 1]
        for n, place in enumerate(path[step]):
            move = _dense_move(flows[k, step], place) if len(flows) else 0j
            path[step + 1, n] = place + move
            if not refines:
                continue
            look = _look(first, path[0, n], before[0], place)
            staying = _cost(after[0], place, look)
            if not len(flows):
                # A point may go on as it did, unless it fits better where it is.
                last = place - path[max(step - 1, 0), n]
                move = last if _cost(after[0], place + last, look) < staying else 0j
            if not move and not _mismatch(_patch(before[0], place), _patch(after[0], place)):
                scratch[0, n] = _BETTER * staying
                continue
            for level in range(len(before) - 1, 0, -1):
                move = _sparse_move(before, after, level, place, move)
            path[step + 1, n], scratch[0, n] = _refined(before, after, place, move, look, staying)
        if refines:
            _find_jumps(pyramids[k, :, 0], path, step, scratch[0], scratch[1])
        for n, place in enumerate(path[step + 1, : errors.shape[3]]):
            seen, original = _patch(after[0], place), _patch(first, path[0, n])
            errors[0, k, step, n] = _mismatch(seen, original)
            errors[1, k, step, n] = _mismatch(seen, _patch(ground, place))
            errors[2, k, step, n] = _mismatch(original, _patch(first, place))
