"""Which values are black and white in an array of frames."""

from collections.abc import Callable, Mapping

import attrs
import numpy as np

from wamprobe.plugin import PIXEL_OVERSHOOT
from wamprobe_core import Array, UsageError

from ._frames import ArrayFrames, PixelRange, StoredCamera

_UNIT, _SIGNED, _CENTRED, _BYTE = (0.0, 1.0), (-1.0, 1.0), (-0.5, 0.5), (0.0, 255.0)
_STRAY_FRAMES = 0.01
_OVERSHOOT = 0.3
_FAR_OVERSHOOT = 0.75
_NEARLY_BLACK = 0.05


def with_pixel_range(
    cameras: Mapping[str, StoredCamera],
    given: PixelRange | None,
    truth: Mapping[str, StoredCamera] | None,
) -> tuple[dict[str, StoredCamera], PixelRange | None]:
    """The cameras with their common pixel range set, and that range (None if all are uint8)."""
    scaled = {
        name: camera.frames
        for name, camera in cameras.items()
        if isinstance(camera.frames, ArrayFrames) and camera.frames.array.dtype != np.uint8
    }
    if not scaled:
        return dict(cameras), None
    extremes = {name: frames.extremes() for name, frames in scaled.items()}
    for name, values in extremes.items():
        diverged = np.asarray(~np.isfinite(values).all(axis=0))
        if diverged.any() and not truth:
            row = np.argwhere(diverged)[0, 0]
            raise UsageError(f"{scaled[name].label} holds NaN or infinity in row {row}")
        if diverged.any():
            scaled[name] = attrs.evolve(scaled[name], diverged=diverged)
    spans = np.array([_span(values) for values in extremes.values()])
    low, high = spans.min(), spans.max()
    first, frames = next(iter(scaled.items()))
    found = f"{frames.label} holds {frames.array.dtype} values from {low:.4g} to {high:.4g}"

    def under(name: str, chosen: PixelRange) -> StoredCamera:
        return attrs.evolve(cameras[name], frames=attrs.evolve(scaled[name], pixel_range=chosen))

    def error(chosen: PixelRange) -> float:
        assert truth
        ours = under(first, chosen).read([0]).astype(np.float32)
        return float(np.nansum(np.abs(ours - truth[first].read([0]))))

    can_compare = truth and not (
        frames.diverged is not None and frames.diverged[frames.rows[0]].all()
    )
    sample = np.nan_to_num(frames.raw(0)[0, ..., :3], posinf=0, neginf=0)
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
    return {**cameras, **{name: under(name, chosen) for name in scaled}}, chosen


def _span(extremes: Array) -> PixelRange:
    """The lowest and highest of the frames' `extremes[2,...]`, without a few outlying frames."""
    lows, highs = np.sort(extremes[:, np.isfinite(extremes).all(axis=0)], axis=1)
    strays = int(_STRAY_FRAMES * len(lows))
    return (lows[strays], highs[-1 - strays]) if len(lows) else _UNIT


def _decide(
    low: float, high: float, sample: Array, error: Callable[[PixelRange], float] | None
) -> PixelRange | None:
    """The range of frames that span `low` to `high`, or None if they leave it open.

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
