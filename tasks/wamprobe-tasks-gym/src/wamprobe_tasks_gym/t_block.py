"""The T-shaped block of the PushT tasks. Lengths are pixels of a 512×512 table; y points down."""

import numpy as np

from wamprobe_core import Array, StateGroup, View

from .ready_made import heading, length, pixel_centres

ENDS = ((-60.0, 15.0), (60.0, 15.0), (0.0, 120.0))
"""The three ends of the T, in its own frame."""
AGENT_RADIUS = 15.0
CLEAR = 100.0
"""At this distance from the block's middle, the agent cannot touch it."""
GROUPS = (
    StateGroup("effector", (0, 1), "px", 0.5, axes=("x", "y")),
    StateGroup("object", range(2, 8), "px", 0.5, axes=("x", "y")),
    StateGroup("object_cos_sin", (8, 9), kind="angle", axes=("cos", "sin")),
    StateGroup("effector_velocity", (10, 11), "px/s", kind="velocity"),
)
"""The first columns of the state. `object` is the three ends."""


def across(along: Array) -> Array:
    """The vectors `along[...,2]`, turned by a right angle."""
    return np.asarray(along[..., ::-1] * (-1, 1))


def ends(poses: Array) -> Array:
    """The ends [...,6] of the block at `poses[...,3]`, which are its x, y and angle."""
    along = heading(poses[..., 2])
    return np.concatenate([poses[..., :2] + u * along + v * across(along) for u, v in ENDS], -1)


def middle(ends: Array) -> Array:
    """The mean [...,2] of `ends[...,6]`."""
    return np.asarray(ends.reshape(*ends.shape[:-1], 3, 2).mean(axis=-2))


def mean_length(offsets: Array) -> Array:
    """The mean length [...] of the three ends' `offsets[...,6]`."""
    return np.asarray(length(offsets.reshape(*offsets.shape[:-1], 3, 2)).mean(axis=-1))


def masks(states: Array, view: View) -> tuple[Array, Array]:
    """The pixels [C,H,W] that the agent covers in `states[C,D]`, and those that the block does."""
    pixels, states = pixel_centres(view, 512), states[:, None, None]
    along, from_left = states[..., 8:10], pixels - states[..., 2:4]
    x = np.abs((from_left * along).sum(axis=-1) + ENDS[0][0])
    y = (from_left * across(along)).sum(axis=-1) + ENDS[0][1]
    block = (y > 0) & ((x < 60) & (y < 30) | (x < 15) & (y < 120))
    return length(pixels - states[..., :2]) < AGENT_RADIUS, block
