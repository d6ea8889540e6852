"""Which values are black and white in an array of frames."""

from collections.abc import Callable

import attrs
import numpy as np

from wamprobe.plugin import PIXEL_OVERSHOOT
from wamprobe_core import Array, UsageError

from ._arrays import StoredArray
from ._frames import Camera

Cameras = dict[str, Camera]
PixelRange = tuple[float, float]
_UNIT, _SIGNED, _CENTRED, _BYTE = (0.0, 1.0), (-1.0, 1.0), (-0.5, 0.5), (0.0, 255.0)
_OUTLYING_SHARE = 0.01
_OVERSHOOT = 0.3
_FAR_OVERSHOOT = 0.75
_NEARLY_BLACK = 0.05


def with_pixel_range(
    cameras: Cameras, owner: str, notes: list[str], truth: Cameras | None = None
) -> tuple[Cameras, PixelRange | None]:
    """The cameras with their common pixel range set, and that range (None if all are uint8).

    Unless the options give the range, it is inferred, and a note on its `owner` says so.
    """
    scaled = {name: each for name, each in cameras.items() if each.frames.dtype != np.uint8}
    if not scaled:
        return cameras, None
    spans = np.array([_span(camera.frames, is_truth=not truth) for camera in scaled.values()])
    low, high = spans.min(), spans.max()
    first, camera = next(iter(scaled.items()))
    given, stored = camera.options.pixel_range, camera.frames.take(camera.rows[:1])[0, ..., :3]
    found = f"{camera.frames.label} holds {stored.dtype} values from {low:.4g} to {high:.4g}"

    def error(tried: PixelRange) -> float:
        assert truth
        true = truth[first].read([0])
        ours = attrs.evolve(camera, pixel_range=tried).read([0], np.arange(true.shape[1]))
        return float(np.nansum(np.abs(ours.astype(np.float32) - true)))

    can_compare = truth and np.isfinite(stored).all(axis=(2, 3, 4)).any()
    sample = np.nan_to_num(stored[0], posinf=0, neginf=0)
    chosen = given or _decide(low, high, sample, error if can_compare else None)
    if not chosen:
        how = "Pass --pixel-range" if truth else "Follow the truth's path with ,pixel_range"
        raise UsageError(
            f"{found}, which leaves it ambiguous what black and white are. "
            f"{how}=0..1, or -1..1, 0..255 or whatever it is"
        )
    slack = PIXEL_OVERSHOOT * (chosen[1] - chosen[0])
    if given and (low < given[0] - slack or high > given[1] + slack):
        raise UsageError(f"{found}, far outside the given pixel range {given[0]:g}..{given[1]:g}")
    if not given:
        notes.append(f"the pixel range of {owner} is taken to be {chosen[0]:g}..{chosen[1]:g}")
    return {name: attrs.evolve(each, pixel_range=chosen) for name, each in cameras.items()}, chosen


def _span(frames: StoredArray, is_truth: bool) -> PixelRange:
    """The lowest and the highest colour value, without a few outlying frames."""
    colours = (block[..., :3] for block in frames.blocks())
    by_block = [(each.min(axis=(3, 4, 5)), each.max(axis=(3, 4, 5))) for each in colours]
    extremes = np.concatenate(by_block, axis=1, dtype=float)  # [2,rows,K,T]
    is_finite = np.asarray(np.isfinite(extremes).all(axis=0))
    if is_truth and not is_finite.all():
        row = np.argwhere(~is_finite)[0, 0]
        raise UsageError(f"{frames.label} holds NaN or infinity in row {row}")
    lows, highs = np.sort(extremes[:, is_finite], axis=1)
    outliers = int(_OUTLYING_SHARE * len(lows))
    return (lows[outliers], highs[-1 - outliers]) if len(lows) else _UNIT


def _decide(
    low: float, high: float, sample: Array, error: Callable[[PixelRange], float] | None
) -> PixelRange | None:
    """The range of frames that span `low` to `high`, or None if that is ambiguous.

    A bright scene in -1..1 has the values of a darker one in 0..1. `error` gives a sample's
    distance from the truth under a range. It only confirms or rejects a range: choosing the one
    that fits best would flatter a model whose frames are too dark.
    """
    if sample.dtype.kind != "f":
        return _BYTE if low >= 0 and 1 < high <= 255 else None
    if low >= -40 and 8 < high <= 300:
        return _BYTE
    if low < -1 - _OVERSHOOT or high > 1 + _OVERSHOOT:
        return None
    if low <= -_FAR_OVERSHOOT:
        return None if error is not None and 2 * error(_UNIT) < error(_SIGNED) else _SIGNED
    if error is not None:  # An unclamped decoder in 0..1 can overshoot almost as far.
        likely, other = (_SIGNED, _UNIT) if low < -_OVERSHOOT else (_UNIT, _SIGNED)
        rivals = [other, _CENTRED] if high < _FAR_OVERSHOOT else [other]
        margin = 1 if low <= _NEARLY_BLACK else 2
        return likely if min(map(error, rivals)) > margin * error(likely) else None
    if low < -_OVERSHOOT:
        return None
    # Bytes scaled to 0..1 are multiples of 1/255, and scaled to -1..1 only the odd ones.
    levels = sample.astype(np.float32) * 255
    if np.abs(levels - levels.round()).max() < 0.1:
        return _UNIT if (levels.round() % 2 == 0).any() else None
    return _UNIT if abs(low) <= _NEARLY_BLACK else None
