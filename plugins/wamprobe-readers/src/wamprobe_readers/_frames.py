"""Prepares frames for tracking: resizes them, and matches the first's colours to the rest."""

import functools
import math
from collections.abc import Sequence

import attrs
import cv2
import numpy as np

from wamprobe_core import Array

_FEWEST_PIXELS, _MOST_PIXELS = 64 * 64, 160 * 96
_SHORTEST_SIDE = 32
"""OpenCV's flow needs a few patches across."""
_SMOOTHING = 1.2
_SURROUNDINGS = 21
_FLAT = 6.0, 0.85
"""A frame is flat if its local contrast is below the first number in over the second's share."""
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


def halved(frame: Array) -> Array:
    return cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def resized(frame: Array, size: tuple[int, int]) -> Array:
    """`frame[H,W,3]` at `size`, without aliasing."""
    # OpenCV averages areas quickly only by whole factors.
    while frame.shape[0] >= 2 * size[0] and frame.shape[1] >= 2 * size[1]:
        frame = halved(frame)
    return frame if frame.shape[:2] == size else cv2.resize(frame, size[::-1])


def prepared(frame: Array) -> Array:
    """`frame[H,W,3]` at its working size, with the grain smoothed."""
    return cv2.GaussianBlur(resized(frame, working_size(frame.shape)), (3, 3), _SMOOTHING)


@attrs.frozen(eq=False, slots=False)
class Start:
    """An initial frame [H,W,3] at its working size."""

    frame: Array
    ground: Array
    """The background: the frame with its small things filtered out."""

    @classmethod
    def of(cls, initial: Array) -> "Start":
        frame = prepared(initial)
        return cls(frame, cv2.medianBlur(frame, _SURROUNDINGS))

    @functools.cached_property
    def contrast(self) -> Array:
        """The local contrast [H,W]: how far each pixel is from the ground, in grey levels."""
        squares = np.square(cv2.absdiff(self.frame, self.ground), dtype=np.float32)
        return np.sqrt(cv2.transform(squares, np.full((1, 3), 1 / 3)))

    @property
    def is_flat(self) -> bool:
        """Whether it is mostly of flat colour, with few things on it."""
        return bool((self.contrast < _FLAT[0]).mean() > _FLAT[1])

    def in_look_of(self, firsts: Sequence[Array]) -> "Start":
        """This start in the colours and blur of a model's first frames.

        A model's look would otherwise read as motion in its first step. It is taken from the frame
        that has changed least.
        """
        first = min(firsts, key=lambda frame: cv2.norm(frame, self.frame, cv2.NORM_L1))
        colours = _colour_map(self.frame, first)
        frame = sharp = cv2.transform(self.frame, colours)
        for sigma in _BLURS:
            blurred = cv2.GaussianBlur(sharp, (0, 0), sigma)
            if cv2.norm(blurred, first, cv2.NORM_L1) >= cv2.norm(frame, first, cv2.NORM_L1):
                break
            frame = blurred
        return Start(frame, cv2.transform(self.ground, colours))


def is_cut(before: Array, after: Array) -> bool:
    """Whether a frame has nothing to do with the one before it."""
    if cv2.norm(before, after, cv2.NORM_L1) < _CUT[0] * before.size:
        return False
    return _fit(_thumbnail(before), _thumbnail(after))[0] < _CUT[1]


def _thumbnail(frame: Array) -> Array:
    """Colours [3,pixels]."""
    return resized(frame, _THUMBNAIL).reshape(-1, 3).T.astype(np.float64, "C")


def _colour_map(initial: Array, following: Array) -> Array:
    """[3,4], from thumbnails, in which a step's motion hardly shows."""
    before, after = _thumbnail(initial), _thumbnail(following)
    mapped = _COLOUR_MAPS @ (before - 127.5) + 127.5
    # Sorted colours do not show motion at all, but neither do they show where a colour is.
    sorted_before, sorted_after = np.sort(mapped), np.sort(after)
    errors = _miss(after - mapped) + 3 * _miss(sorted_after - sorted_before)
    best = int((errors * (1, _CLEARLY, _CLEARLY, _CLEARLY)).argmin())
    alike, _ = _fit(mapped[best], after)
    sorted_alike, slope = _fit(sorted_before[best], sorted_after)
    # A thing that has gone lowers the contrast too.
    is_rescaled = alike > 0.8 and sorted_alike > 0.98
    matrix = _COLOUR_MAPS[best] * (slope if is_rescaled else 1.0)
    tint = np.sort(after - matrix @ before)[:, after.shape[1] // 2]  # The median.
    # Without a limit, a black frame would be a tint of any scene.
    plain = 127.5 * (1 - matrix.sum(axis=1))
    limit = np.inf if is_rescaled else _STRONGEST_TINT
    return np.column_stack([matrix, tint.clip(plain - limit, plain + limit)])


def _miss(misses: Array) -> Array:
    """The size [M] of `misses[M,3,pixels]`, in which a tint counts for little."""
    tint = misses.mean(axis=2, keepdims=True)
    return np.asarray((np.abs(misses - tint) + 0.1 * np.abs(tint)).mean(axis=(1, 2)))


def _fit(ours: Array, theirs: Array) -> tuple[float, float]:
    """The correlation of two sets of colours [3,pixels], and the slope of theirs on ours."""
    ours, theirs = (colours - colours.mean(axis=1, keepdims=True) for colours in (ours, theirs))
    product, own, their = np.vdot(ours, theirs), np.vdot(ours, ours), np.vdot(theirs, theirs)
    return (product / math.sqrt(own * their), product / own) if product > 0 else (0.0, 1.0)
