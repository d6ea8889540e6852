"""What stored frames mean: which axis is which, what is black and white, and where time starts."""

from collections.abc import Callable, Iterable

import numpy as np

from wamprobe_core import Array

PixelRange = tuple[float, float]

UNIT, SIGNED, BYTE = (0.0, 1.0), (-1.0, 1.0), (0.0, 255.0)
_CENTRED = (-0.5, 0.5)
_CHANNEL_COUNTS = (1, 3, 4)
_CHANNEL_AXES = {"THWC": 3, "TCHW": 1, "CTHW": 0}
_OVERSHOOT = 0.3
_FAR_OVERSHOOT = 0.75
_NEARLY_BLACK = 0.05
_LATE = 0.2


def possible_layouts(clip_shape: tuple[int, ...]) -> list[str]:
    """The ways to read one clip of four axes, the most usual first."""
    fitting = [name for name, axis in _CHANNEL_AXES.items() if clip_shape[axis] in _CHANNEL_COUNTS]
    if "THWC" in fitting:
        return ["THWC"]
    return sorted(fitting, key=lambda name: clip_shape[_CHANNEL_AXES[name]] != 3)


def channels_last(clips: Array, layout: str) -> Array:
    """A view [...,T,H,W,channels]."""
    return np.moveaxis(clips, _CHANNEL_AXES[layout] - 4, -1)


def mean_error(frames: Array, reference: Array) -> float:
    return float(np.abs(frames.astype(np.int16) - reference).mean())


def decide_range(
    low: float, high: float, sample: Array, error: Callable[[PixelRange], float] | None
) -> PixelRange | None:
    """The range of frames that span `low` to `high`, or None if they leave it open.

    A bright scene in -1..1 has the values of a darker one in 0..1. `error` gives a sample's
    distance from the truth under a range. It only confirms or doubts: choosing the range that fits
    best would flatter a model whose frames are too dark.
    """
    if sample.dtype.kind != "f":
        return BYTE if low >= 0 and 1 < high <= 255 else None
    if low >= -40 and 8 < high <= 300:
        return BYTE
    if low < -1 - _OVERSHOOT or high > 1 + _OVERSHOOT:
        return None
    if low <= -_FAR_OVERSHOOT:
        return None if error is not None and 2 * error(UNIT) < error(SIGNED) else SIGNED
    if error is not None:  # An unclamped decoder in 0..1 can overshoot almost as far.
        likely, other = (SIGNED, UNIT) if low < -_OVERSHOOT else (UNIT, SIGNED)
        rivals = [other, _CENTRED] if high < _FAR_OVERSHOOT else [other]
        margin = 1 if low <= _NEARLY_BLACK else 2
        return likely if min(map(error, rivals)) > margin * error(likely) else None
    if low < -_OVERSHOOT:
        return None
    # Bytes scaled to 0..1 are multiples of 1/255, and scaled to -1..1 only the odd ones.
    levels = sample.astype(np.float32) * 255
    if np.abs(levels - levels.round()).max() < 0.1:
        return UNIT if (levels.round() % 2 == 0).any() else None
    return UNIT if abs(low) <= _NEARLY_BLACK else None


def starts_with_the_present(samples: Iterable[tuple[Array, Array, Array]]) -> bool:
    """From predicted and true clips [K,S,H,W,3] and the initial frame [H,W,3] of some contexts.

    Such clips part a step later than the true ones, which compression does not hide. Clips
    that never part, as those of a model that ignores actions, do not count.
    """
    spread, true_spread, distance = np.zeros((3, 2))
    for predicted, true, initial in samples:
        ours, theirs = predicted[:, :2].astype(np.float32), true[:, :2].astype(np.float32)
        spread += ours.var(axis=0).sum(axis=(1, 2, 3))
        true_spread += theirs.var(axis=0).sum(axis=(1, 2, 3))
        distance += [np.square(ours[:, 0] - other).sum() for other in (initial, theirs[:, 0])]
    parts_late = spread[0] * true_spread[1] < _LATE * spread[1] * true_spread[0]
    return bool(parts_late and distance[0] < distance[1])
