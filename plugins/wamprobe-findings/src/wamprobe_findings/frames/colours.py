"""`channels-swapped` and `pixel-range`: the frames show the scene in the wrong colours."""

from collections.abc import Iterator

import numpy as np

from wamprobe_core import Array, Finding

from .common import Camera, named
from .corrections import simplest

_SHOWN, _CLEARLY_SHOWN = 0.5, 0.85
"""The share of the pictures' variance that a correction must explain; more for a small one."""
_TINT = 0.12
"""A difference between red and blue of this share of the brightness is a model's own look."""
_LOOK = 20
"""So is a change of brightness of less than this many grey levels."""
_RICH = 40
"""With this standard deviation, a scene has darks and lights enough to show a smaller change."""
_NOISE = 2

_LEVELS = np.arange(256.0)
_KNOTS = np.linspace(0, 255, 18)
_MAPS = {
    "values in 0..1 are read as -1..1": _LEVELS / 2 + 127.5,
    "values in -1..1 are read as 0..1": _LEVELS * 2 - 255,
    "values in -0.5..0.5 are read as -1..1": _LEVELS / 2 + 63.75,
    "values in -0.5..0.5 are read as 0..1": _LEVELS - 127.5,
    "video levels of 16..235 are read as 0..255": _LEVELS * 219 / 255 + 16,
    "levels of 0..255 are read as video's 16..235": (_LEVELS - 16) * 255 / 219,
    "linear light is read as sRGB": 255 * (_LEVELS / 255) ** 2.2,
    "sRGB is read as linear light": 255 * (_LEVELS / 255) ** (1 / 2.2),
    "the picture is a negative": 255 - _LEVELS,
}
CHECK_RANGE = (
    "Print the smallest and largest value that the model returns, and compare them with its "
    "pixel_range, or with --pixel-range for files. Undo any normalisation, and scale to 0..255 "
    "before converting to uint8."
)
_CHECK_CHANNELS = (
    "Frames go in and come out as RGB. Look for OpenCV, which reads and writes BGR, between the "
    "model and its output."
)


def find_colour_faults(camera: Camera, predicted: Array, true: Array) -> Iterator[Finding]:
    """Compare pictures [C,H,W,3] that show the same places."""
    predicted, true = (pictures.reshape(len(true), -1, 3) for pictures in (predicted, true))
    if finding := _channels(camera, predicted, true):
        yield finding
        true = true[..., ::-1]
    if finding := _brightness(camera, predicted, true):
        yield finding


def _centred(pictures: Array) -> Array:
    return np.asarray(pictures - pictures.mean(axis=1, keepdims=True))


def _shown(predicted: Array, expected: Array) -> float:
    """Return the r² of pictures [C,pixels,3], apart from their mean colours."""
    ours, theirs = _centred(predicted), _centred(expected)
    variances = float(np.vdot(ours, ours)) * float(np.vdot(theirs, theirs))
    return float(np.vdot(ours, theirs)) ** 2 / max(variances, 1)


def _channels(camera: Camera, predicted: Array, true: Array) -> Finding | None:
    """BGR negates red minus blue, and leaves the brightness as it is."""
    ours, theirs = _centred(predicted), _centred(true)
    grey, true_grey = ours.mean(axis=-1), theirs.mean(axis=-1)
    sign = -1 if np.vdot(grey, true_grey) < 0 else 1  # A negative has the opposite hue too.
    hue, true_hue = ours @ (1, 0, -1), sign * theirs @ (1, 0, -1)
    # A wrong range or a blur scales the hue, which must not hide its sign.
    true_hue *= hue.std() / max(true_hue.std(), 1e-6)
    floor = _TINT**2 * grey.var(axis=1) + 0.5 * hue.var(axis=1) + 0.25
    before, after = (np.square(hue - way * true_hue).mean(axis=1) + floor for way in (1, -1))
    swap = camera.try_correction(before, {"BGR": after})
    if not (swap.works and _shown(predicted, true[..., ::-1]) >= _SHOWN):
        return None
    text = f"It fits the truth far better when its {camera.frames} are read as BGR."
    return named("channels-swapped", text, swap, _CHECK_CHANNELS)


def _brightness(camera: Camera, predicted: Array, true: Array) -> Finding | None:
    """Try one map from true to predicted levels, the same for every channel and context."""
    levels = true.round().astype(np.intp).clip(0, 255)

    def errors(table: Array) -> Array:
        return np.asarray(np.square(predicted - table[levels]).mean(axis=(1, 2)) + _NOISE**2)

    def fit(rows: Array) -> tuple[Array, Array]:
        seen, shown = levels[rows].ravel(), predicted[rows].ravel()
        counts, sums = (np.bincount(seen, weights, 256) for weights in (None, shown))
        basis = (1 - np.abs(_LEVELS[:, None] - _KNOTS) / _KNOTS[1]).clip(min=0)
        bends = np.diff(np.eye(len(_KNOTS)), 2, axis=0)  # It runs straight over unseen levels.
        normal = basis.T @ (counts[:, None] * basis) + bends.T @ bends
        table = basis @ np.linalg.lstsq(normal, basis.T @ sums, rcond=None)[0]
        table = table.clip(0, 255)
        return table, errors(table)

    before = errors(_LEVELS)
    if before.mean() < 4 * _NOISE**2:
        return None
    tables = {words: table.clip(0, 255) for words, table in _MAPS.items()}
    known = camera.try_correction(before, {words: errors(table) for words, table in tables.items()})
    if (best := simplest([known, camera.try_correction(before, fit)])) is None:
        return None
    table = tables[best.choice] if best is known else best.choice
    expected, spread = table[levels], _centred(true).std()
    contrast, change = _centred(expected).std() / max(spread, 1e-6), np.abs(expected - levels)
    # A model that loses dark or light things also lowers the contrast, but in those pixels alone.
    large = (np.median(change) if contrast < 1 else np.sqrt(np.square(change).mean())) >= _LOOK
    # A known map may move most pixels little. It then needs a rich scene, or a telling contrast.
    telling = spread >= _RICH or not 0.6 < contrast < 1.5
    telling &= known.removed.value >= 0.75 and (best is known or spread < _RICH)
    if _shown(predicted, expected) < (_SHOWN if large else _CLEARLY_SHOWN if telling else np.inf):
        return None
    dark, light = np.quantile(levels, [0.005, 0.995], method="nearest")
    cause = (
        f"as when {best.choice}"
        if best is known
        else f"as the true levels {dark} and {light} come out near {table[dark]:.0f} and "
        f"{table[light]:.0f}"
    )
    text = f"Its {camera.frames} fit the truth far better after one change of brightness, {cause}."
    return named("pixel-range", text, best, CHECK_RANGE)
