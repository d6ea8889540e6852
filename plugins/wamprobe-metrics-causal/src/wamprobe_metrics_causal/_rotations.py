"""Rotations in any notation: their matrices, and the angles between them.

It uses NumPy alone, since importing SciPy's rotations would slow every short run.
"""

import functools

import numpy as np

from wamprobe_core import Array, StateGroup

from ._effects import divide, dot, length


def squared_angles(group: StateGroup, first: Array, second: Array) -> Array:
    """[...,R] in degrees², between the R rotations in the group's own columns [...,D]."""
    if group.kind == "angle":  # Angles about one axis only need subtracting.
        turns = (_radians(group, first) - _radians(group, second)) / (2 * np.pi)
        return np.asarray((360 * (turns - np.rint(turns))) ** 2)
    ours, theirs = _quaternions(group, first), _quaternions(group, second)
    chords = length(ours - theirs), length(ours + theirs)
    # A quaternion of zeros is no rotation. Its two chords are equal, which gives 180°.
    angles = 4 * np.degrees(np.arctan2(np.minimum(*chords), np.maximum(*chords)))
    return np.where(chords[0] + chords[1] > 0, angles, 180.0) ** 2


def matrices(group: StateGroup, values: Array) -> Array:
    """The matrices side by side [...,9R], scaled so that a small distance is the angle."""
    quaternions = _quaternions(group, values)[..., None, :]
    axis, cosine = quaternions[..., :3], quaternions[..., 3:]
    turned = np.cross(np.eye(3), axis)
    result = np.eye(3) + 2 * cosine * turned + 2 * turned @ turned
    flat = result.reshape(*values.shape[:-1], -1)
    return np.asarray(flat * group.turn / np.sqrt(8 * np.pi**2 * flat.shape[-1] / 9))


def _radians(group: StateGroup, values: Array) -> Array:
    if group.kind == "angle" and group.axes:
        is_sine = np.resize(np.equal(group.axes, "sin"), values.shape[-1])
        return np.asarray(np.arctan2(values[..., is_sine], values[..., ~is_sine]))
    return values * (2 * np.pi / group.turn)


def _quaternions(group: StateGroup, values: Array) -> Array:
    """[...,R,4] as xyzw, of length 1 or else all zeros."""
    if group.kind == "quaternion":  # No angle depends on the order of the components.
        rows = values.reshape(*values.shape[:-1], -1, 4)
        sizes = np.hypot.reduce(rows, axis=-1, keepdims=True)
        return divide(rows, sizes, sizes > 0, 0.0)
    radians = _radians(group, values)
    if group.kind == "angle":
        return _about(radians[..., None] * (0, 0, 1))
    radians = radians.reshape(*values.shape[:-1], -1, 3)
    if group.kind == "axis-angle":
        return _about(radians)
    order = "".join(group.axes) or "xyz"
    axes = np.eye(3)[["xyz".index(axis) for axis in order.lower()]]
    turns = [_about(radians[..., turn, None] * axes[turn]) for turn in range(3)]
    return functools.reduce(_product, turns if order.isupper() else turns[::-1])


def _about(vectors: Array) -> Array:
    """Quaternions [...,4] from rotation vectors [...,3]."""
    half = length(vectors)[..., None] / 2
    return np.concatenate([vectors * np.sinc(half / np.pi) / 2, np.cos(half)], axis=-1)


def _product(left: Array, right: Array) -> Array:
    (u, a), (v, b) = ((each[..., :3], each[..., 3:]) for each in (left, right))
    return np.concatenate([a * v + b * u + np.cross(u, v), a * b - dot(u, v)[..., None]], axis=-1)
