"""Plane geometry and seeded draws. Points have a last axis of 2."""

import numpy as np

from wamprobe_core import Array, uniform

SHORT_HORIZON = 8
"""Up to this horizon a move stops at the end of its path. Longer ones get random waypoints."""


def between(seeds: Array, label: str, low: float, high: float, *shape: int) -> Array:
    """Uniform draws [C,*shape]."""
    return low + (high - low) * uniform(seeds, label, shape)


def spread(seeds: Array, label: str, low: float, high: float, count: int) -> Array:
    """Draws [C,count], one from each of `count` equal parts of the range, in a random order."""
    parts = uniform(seeds, f"{label}/order", (count,)).argsort(axis=1)
    return np.asarray(low + (high - low) * (parts + uniform(seeds, label, (count,))) / count)


def coin(seeds: Array, label: str) -> Array:
    """-1 or 1, [C]."""
    return np.where(uniform(seeds, label) < 0.5, -1.0, 1.0)


def polar(radius: Array | float, angle: Array) -> Array:
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)


def length(vectors: Array) -> Array:
    x, y = vectors[..., 0], vectors[..., 1]
    return np.asarray(np.sqrt(x * x + y * y))


def bearing(vectors: Array) -> Array:
    return np.asarray(np.arctan2(vectors[..., 1], vectors[..., 0]))


def unit(vectors: Array) -> Array:
    """Vectors of length 1; zero stays zero."""
    return np.asarray(vectors / np.maximum(length(vectors), 1e-12)[..., None])


def follow(seeds: Array, start: Array, waypoints: Array, fastest: float, steps: int) -> Array:
    """Moves [C,K,T,2] from `start[C,2]` along `waypoints[C,K,3,2]` at a random speed, then rest.

    A long horizon gets further random points around the second waypoint.
    """
    count = waypoints.shape[1]
    if steps > SHORT_HORIZON:
        turns = between(seeds, "roam", 1.5, 2 * np.pi - 1.5, count, steps).cumsum(axis=2)
        waypoints = np.concatenate([waypoints, waypoints[:, :, 1:2] + polar(0.3, turns)], axis=2)
    first = np.broadcast_to(start[:, None, None], waypoints[:, :, :1].shape)
    legs = np.diff(waypoints, axis=2, prepend=first)
    lengths = length(legs)
    before = lengths.cumsum(axis=2) - lengths
    travelled = fastest * between(seeds, "speed", 0.8, 1, count, 1) * np.arange(steps + 1)
    along = (travelled[..., None] - before[:, :, None]).clip(0, lengths[:, :, None])
    return np.asarray((np.diff(along, axis=2)[..., None] * unit(legs)[:, :, None]).sum(axis=3))


def pushing_paths(seeds: Array, start: Array, target: Array, orbit: Array) -> Array:
    """Waypoints [C,K,3,2] that circle `target[C,K,2]` by up to 1.7 rad, then drive at it.

    `orbit[C]` is a distance from the target at which nothing touches.
    """
    count = target.shape[1]
    here = bearing(start[:, None] - target)
    arc = spread(seeds, "arc", -1.7, 1.7, count)
    aim = here + arc + np.pi + between(seeds, "aim", -0.3, 0.3, count)
    halfway = target + polar(orbit[:, None], here + arc / 2)
    behind = target + polar(orbit[:, None], here + arc)
    end = behind + polar(spread(seeds, "drive", 0.2, 0.65, count), aim)
    return np.stack([halfway, behind, end], axis=2)
