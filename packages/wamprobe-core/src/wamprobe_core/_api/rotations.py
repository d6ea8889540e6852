"""Finds the columns of a state that are plainly a rotation, so that none passes for a position."""

import math
from collections.abc import Iterable

import numpy as np

from .._base.arrays import Array
from .spec import StateGroup

_SLACK = 2e-3  # Covers float16, and numbers that were logged with three decimals.


def find_rotations(paths: Array, columns: Iterable[int]) -> tuple[StateGroup, ...]:
    """Groups for those `columns` of the true `paths[...,T,D]` that are plainly a rotation.

    These are quaternions, and angles or rotation vectors that are seen to wrap between two steps.
    Put the initial state first on each path, if there is one. Numbers cannot tell a quaternion's
    order, or whether an angle is one of three Euler angles, so the groups name no axes.
    """
    paths = np.asarray(paths, float).reshape(-1, *paths.shape[-2:])
    free, found = set(columns), []
    for kind, unit, width, fits in (
        ("quaternion", "", 4, _is_quaternion),
        ("axis-angle", "rad", 3, _is_rotation_vector),
        ("angle", "rad", 1, _is_angle),
        ("angle", "deg", 1, lambda values: _is_angle(np.radians(values))),
    ):
        for first in sorted(free):
            run = range(first, first + width)
            if free.issuperset(run) and fits(paths[..., first : first + width]):
                found.append(StateGroup(f"rotation_{first}", run, unit, kind=kind))  # type: ignore[arg-type]
                free.difference_update(run)
    return tuple(sorted(found, key=lambda group: group.indices))


def _is_quaternion(values: Array) -> bool:
    """Unit length throughout, unlike a position; not whole numbers, unlike a one-hot code."""
    unit = np.abs(np.linalg.norm(values, axis=-1) - 1) < _SLACK
    fractional = np.abs(values - values.round()) > _SLACK
    return bool(unit.all() and fractional.any() and np.ptp(values, axis=(0, 1)).max() > _SLACK)


def _is_rotation_vector(values: Array) -> bool:
    """No longer than half a turn, and at that length it jumps to its opposite."""
    lengths = np.linalg.norm(values, axis=-1)
    jumps = np.linalg.norm(np.diff(values, axis=1), axis=-1) > 1.75 * math.pi
    return bool(
        lengths.max() < math.pi + _SLACK
        and jumps.any()
        and _are_opposite(values[:, :-1][jumps], values[:, 1:][jumps])
    )


def _are_opposite(before: Array, after: Array) -> bool:
    """Whether the vectors [N,3] change sign in every component, and not in one angle alone."""
    return bool(((before * after).sum(axis=0) < 0).all())


def _is_angle(values: Array) -> bool:
    """It stays within one turn, and moves in small steps but for jumps from end to end."""
    low, high = values.min(), values.max()
    bounded = any(a - _SLACK <= low and high <= a + math.tau + _SLACK for a in (-math.pi, 0))
    steps = np.abs(np.diff(values, axis=1)) / math.tau
    return bool(bounded and (steps > 0.875).any() and not (np.abs(steps - 0.5) < 0.25).any())
