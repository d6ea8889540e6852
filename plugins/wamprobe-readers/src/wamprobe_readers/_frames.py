"""Prepares frames for tracking: resizes them, and matches the first's colours to the rest."""

import functools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from wamprobe_core import Array

_FEWEST_PIXELS, _MOST_PIXELS = 64 * 64, 160 * 96
_SHORTEST_SIDE = 32
"""OpenCV's flow needs a few patches across."""
_SMOOTHING = 1.2
_BLURS = (0.7, 1.0, 1.4, 2.0)
_THUMBNAIL = (16, 16)
_COLOUR_MAPS = np.array([sign * np.eye(3)[::order] for sign in (1, -1) for order in (1, -1)])
"""The colour maps: unchanged, red and blue swapped, inverted, and both."""
_CUT = 12.0, 0.3
"""Frames are unrelated if they differ by this many grey levels, and correlate less than this."""
_STRONGEST_TINT = 48.0
_CLEARLY = 1.4
"""Another map must fit this many times better than the plain one."""


@functools.cache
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
    return frame if frame.shape[:2] == size else cv2.resize(frame, size[::-1])


def prepared(frame: Array) -> Array:
    """`frame[H,W,3]` at its working size, with the grain smoothed."""
    return cv2.GaussianBlur(resized(frame, working_size(frame.shape)), (3, 3), _SMOOTHING)


def in_look_of(initial: Array, firsts: Sequence[Array]) -> Array:
    """The true `initial[H,W,3]` frame in the colours and blur of a model's first frames.

    A model's look would otherwise read as motion in its first step. It is taken from the frame
    that has changed least.
    """
    first = min(firsts, key=lambda frame: cv2.norm(frame, initial, cv2.NORM_L1))
    initial = cv2.transform(initial, _colour_map(initial, first))
    choices = [initial, *(cv2.GaussianBlur(initial, (0, 0), sigma) for sigma in _BLURS)]
    return min(choices, key=lambda frame: cv2.norm(frame, first, cv2.NORM_L1))


def is_cut(before: Array, after: Array) -> bool:
    """Whether a frame has nothing to do with the one before it."""
    if cv2.norm(before, after, cv2.NORM_L1) < _CUT[0] * before.size:
        return False
    return _fit(_thumbnail(before), _thumbnail(after))[0] < _CUT[1]


def _thumbnail(frame: Array) -> Array:
    """Colours [pixels,3]."""
    return resized(frame, _THUMBNAIL).reshape(-1, 3).astype(np.float64)


def _colour_map(initial: Array, following: Array) -> Array:
    """[3,4], from thumbnails, in which a step's motion hardly shows."""
    before, after = _thumbnail(initial), _thumbnail(following)
    mapped = (before - 127.5) @ _COLOUR_MAPS + 127.5
    # Sorted colours do not show motion at all, but neither do they show where a colour is.
    sorted_before, sorted_after = np.sort(mapped, axis=1), np.sort(after, axis=0)
    errors = _miss(after - mapped) + 3 * _miss(sorted_after - sorted_before)
    best = int((errors * (1, _CLEARLY, _CLEARLY, _CLEARLY)).argmin())
    alike, _ = _fit(mapped[best], after)
    sorted_alike, slope = _fit(sorted_before[best], sorted_after)
    # A thing that has gone lowers the contrast too.
    is_rescaled = alike > 0.8 and sorted_alike > 0.98
    matrix = _COLOUR_MAPS[best] * (slope if is_rescaled else 1.0)
    tint = np.median(after - before @ matrix, axis=0)
    # Without a limit, a black frame would be a tint of any scene.
    plain = 127.5 * (1 - matrix.sum(axis=1))
    limit = np.inf if is_rescaled else _STRONGEST_TINT
    return np.column_stack([matrix, tint.clip(plain - limit, plain + limit)])


def _miss(misses: Array) -> Array:
    """The size [M] of `misses[M,pixels,3]`, in which a tint counts for little."""
    tint = misses.mean(axis=1, keepdims=True)
    return np.asarray((np.abs(misses - tint) + 0.1 * np.abs(tint)).mean(axis=(1, 2)))


def _fit(ours: Array, theirs: Array) -> tuple[float, float]:
    """The correlation of two sets of colours [pixels,3], and the slope of theirs on ours."""
    ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    product, own, their = (ours * theirs).sum(), (ours**2).sum(), (theirs**2).sum()
    return (product / math.sqrt(own * their), product / own) if product > 0 else (0.0, 1.0)
