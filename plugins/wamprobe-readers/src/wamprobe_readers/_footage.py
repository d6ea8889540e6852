"""Frames made ready for tracking: at a working size, and with the first in the look of the rest."""

import math

import cv2
import numpy as np

from wamprobe import Array

_FEWEST_PIXELS, _MOST_PIXELS = 64 * 64, 160 * 96
_SHORTEST_SIDE = 32
"""OpenCV's flow needs a few patches across."""
_SMOOTHING = 0.6
_BLURS = (0.7, 1.0, 1.4, 2.0)
_THUMBNAIL = (16, 16)
_COLOUR_MAPS = np.array([sign * np.eye(3)[::order] for sign in (1, -1) for order in (1, -1)])
"""As it is, red and blue swapped, inverted, and both."""


def working_size(size: tuple[int, ...]) -> tuple[int, int]:
    """The (height, width) at which frames of this size are tracked."""
    pixels = size[0] * size[1]
    scale = math.sqrt(min(max(pixels, _FEWEST_PIXELS), _MOST_PIXELS) / pixels)
    height, width = (max(_SHORTEST_SIDE, round(side * scale)) for side in size[:2])
    return height, width


def resized(frame: Array, size: tuple[int, int]) -> Array:
    """`frame[H,W,3]` at `size`, without aliasing."""
    # OpenCV averages areas quickly only by whole factors.
    while frame.shape[0] >= 2 * size[0] and frame.shape[1] >= 2 * size[1]:
        frame = cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(frame, size[::-1], interpolation=cv2.INTER_LINEAR)


def prepared(frame: Array) -> Array:
    """`frame[H,W,3]` at its working size, with the grain smoothed."""
    return cv2.GaussianBlur(resized(frame, working_size(frame.shape)), (3, 3), _SMOOTHING)


def dressed(initial: Array, following: Array) -> Array:
    """The true `initial[H,W,3]` frame in the colours and blur of the frame `following` it.

    A model's look would otherwise read as motion in its first step.
    """
    initial = cv2.transform(initial, _colour_map(initial, following))
    choices = [initial, *(cv2.GaussianBlur(initial, (0, 0), sigma) for sigma in _BLURS)]
    return min(choices, key=lambda frame: cv2.norm(frame, following, cv2.NORM_L1))


def _colour_map(initial: Array, following: Array) -> Array:
    """[3,4], from thumbnails, in which a step's motion hardly shows."""
    before, after = (resized(f, _THUMBNAIL).reshape(-1, 3) * 1.0 for f in (initial, following))
    mapped = (before - 127.5) @ _COLOUR_MAPS + 127.5
    misses = after - mapped
    # A tint is forgiven in large part, and another map must clearly beat the plain one.
    errors = misses.var(axis=1).sum(axis=1) + 0.1 * np.square(misses.mean(axis=1)).sum(axis=1)
    best = int((errors * (1, 2, 2, 2)).argmin())
    ours, theirs = (x - x.mean(axis=0) for x in (mapped[best], after))
    product, own, their = (ours * theirs).sum(), (ours**2).sum(), (theirs**2).sum()
    contrast = product / own if product > 0.95 * math.sqrt(own * their) else 1.0
    matrix = contrast * _COLOUR_MAPS[best]
    return np.column_stack([matrix, np.median(after - before @ matrix, axis=0)])
