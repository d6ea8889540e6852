"""`channels-swapped` and `pixel-range`: the frames show the scene in the wrong colours."""

from collections.abc import Callable, Iterator

import attrs
import numpy as np

from wamprobe_core import Array, Finding

from .._cards import CHANNELS_SWAPPED, PIXEL_RANGE
from .._evidence import Cause
from .common import AS_GOOD, FIRST, CameraCase

_TINT = 0.06
"""Colours that are off by up to this share of their range count as a tint, and not as a fault."""
_MAPS: dict[str, Callable[[Array], Array]] = {
    "values in 0..1 are read as -1..1": lambda levels: levels / 2 + 127.5,
    "values in -1..1 are read as 0..1": lambda levels: levels * 2 - 255,
    "values in -0.5..0.5 are read as -1..1": lambda levels: levels / 2 + 63.75,
    "values in -0.5..0.5 are read as 0..1": lambda levels: levels - 127.5,
    "linear light is read as sRGB": lambda levels: 255 * (levels / 255) ** 2.2,
    "sRGB is read as linear light": lambda levels: 255 * (levels / 255) ** (1 / 2.2),
    "the picture is a negative": lambda levels: 255 - levels,
}


def colour_faults(camera: CameraCase, predicted: Array, true: Array) -> Iterator[Finding]:
    """Compare the first and last pictures [C,2,3,H,W], which show the same places."""
    predicted, true = (each.reshape(*each.shape[:3], -1) for each in (predicted, true))
    if finding := _channels(camera, predicted[:, 0], true[:, 0]):
        yield finding
        true = true[:, :, ::-1]
    if finding := _brightness(camera, predicted, true):
        yield finding


def _centred(pictures: Array) -> Array:
    return np.asarray(pictures - pictures.mean(axis=-1, keepdims=True))


def _shows(predicted: Array, expected: Array) -> bool:
    """Whether pictures [C,3,pixels] share most of their variance, as a flat one never does."""
    ours, theirs = _centred(predicted), _centred(expected)
    return bool(np.vdot(ours, theirs) ** 2 > np.vdot(ours, ours) * np.vdot(theirs, theirs) / 2 + 1)


def _channels(camera: CameraCase, predicted: Array, true: Array) -> Finding | None:
    """BGR negates red minus blue, and leaves the brightness as it is."""
    ours, theirs = _centred(predicted), _centred(true)
    grey = ours.mean(axis=1)
    sign = -1 if np.vdot(grey, theirs.mean(axis=1)) < 0 else 1  # A negative has the opposite hue.
    hue, true_hue = ours[:, 0] - ours[:, 2], sign * (theirs[:, 0] - theirs[:, 2])
    # A wrong range or a blur scales the hue, which must not hide its sign.
    true_hue *= hue.std() / max(true_hue.std(), 1e-6)
    floor = (2 * _TINT) ** 2 * grey.var(axis=1) + hue.var(axis=1) / 2 + 0.25
    before, after = (np.square(hue - way * true_hue).mean(axis=1) + floor for way in (1, -1))
    swap = camera.try_correction(before, {"BGR": after})
    if not (swap.works and _shows(predicted, true[:, ::-1])):
        return None
    cause = Cause(CHANNELS_SWAPPED, f"Its {camera.frames} are in BGR.", "Swapping red and blue")
    return swap.finding(cause, of=f"{FIRST}'s hue")


def _brightness(camera: CameraCase, predicted: Array, true: Array) -> Finding | None:
    """Try one map from true to predicted levels, the same for every channel and context."""
    tint = (255 * _TINT) ** 2

    def errors(expected: Array, step: int = 0) -> Array:
        misses = predicted[:, step] - expected[:, step].clip(0, 255)
        return np.asarray(np.square(misses).mean(axis=(1, 2)) + tint / 16)

    def fit(rows: Array) -> tuple[Array, Array]:
        design = np.stack([true[rows, 0].ravel(), np.ones(true[rows, 0].size)], axis=1)
        line = np.linalg.lstsq(design, predicted[rows, 0].ravel(), rcond=None)[0]
        return line, errors(np.polyval(line, true))

    before = errors(true)
    known = camera.try_correction(before, {words: errors(f(true)) for words, f in _MAPS.items()})
    line = camera.try_correction(before, fit)
    # A known map may change most pixels little. Any other must do more than a model's own tint.
    best = attrs.evolve(line, before=before + tint, after=line.after + tint, baseline=before + tint)
    best = known if known.after.sum() <= AS_GOOD * line.after.sum() else best
    if not best.works:
        return None
    expected = _MAPS[known.choice](true) if best is known else np.polyval(line.choice, true)
    # A wrong range holds at every step, unlike a flash at the start.
    lasts = errors(expected, -1).sum() < errors(true, -1).sum()
    if not (lasts and _shows(predicted[:, 0], expected[:, 0].clip(0, 255))):
        return None
    levels = np.quantile(true, [0, 1])
    cause = "as the true levels {:.0f} and {:.0f} come out near {:.0f} and {:.0f}".format(
        *levels, *np.polyval(line.choice, levels).clip(0, 255)
    )
    cause = f"as when {known.choice}" if best is known else cause
    fault = f"Its {camera.frames} have the wrong brightness, {cause}."
    return best.finding(Cause(PIXEL_RANGE, fault, "Undoing this"), of=FIRST)
