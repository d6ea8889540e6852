"""Settles what the values in arrays of frames mean: their range, and the order of their axes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe.plugin import PIXEL_OVERSHOOT
from wamprobe_core import Array, UsageError

from ._frames import ArrayFrames, Footage
from ._pixels import PixelRange, decide_range, mean_error


def settle(
    footage: Mapping[str, Footage],
    reference: Callable[[str], Array | None],
    given: PixelRange | None,
    row_ids: Sequence[str],
    is_truth: bool,
) -> tuple[dict[str, Footage], PixelRange | None]:
    """Each camera's footage in the one pixel range of the set, and that range if there is one.

    `reference(camera)` gives frames [1,K,S,H,W,3] that the first context should resemble.
    """
    arrays = {c: f.frames for c, f in footage.items() if isinstance(f.frames, ArrayFrames)}
    scaled = {camera: frames for camera, frames in arrays.items() if frames.array.dtype != np.uint8}
    settled, pixel_range = dict(footage), None
    if scaled:
        extents = np.array([frames.extent(row_ids) for frames in scaled.values()])
        camera, frames = next(iter(scaled.items()))
        low, high = extents.min(), extents.max()
        found = f"{frames.label} holds {frames.array.dtype} values from {low:.4g} to {high:.4g}"
        if given:
            _check_given(given, low, high, found)
        # The truth's own initial frame is too loose a guide to confirm a range.
        true = None if given or is_truth else reference(camera)
        error = None if true is None else _error_under(footage[camera], true, "pixel_range")
        pixel_range = given or decide_range(low, high, frames.raw(0)[0, ..., :3], error)
        if not pixel_range:
            raise UsageError(
                f"{found}, which leaves it ambiguous what black and white are. "
                f"{_how('pixel_range', '0..1', is_truth)}, or -1..1, 0..255 or whatever it is"
            )
        settled |= {name: _changed(footage[name], pixel_range=pixel_range) for name in scaled}
    for camera, frames in arrays.items():
        if frames.rival_layout and (true := reference(camera)) is not None:
            error = _error_under(settled[camera], true, "layout")
            if error(frames.rival_layout) < error(frames.layout):
                raise UsageError(
                    f"{frames.label} has as many steps as channels, and it is unclear which come "
                    f"first. {_how('layout', 'TCHW', is_truth)} for steps first, or CTHW for "
                    "channels first"
                )
    return settled, pixel_range


def _changed(footage: Footage, **changes: Any) -> Footage:
    assert isinstance(footage.frames, ArrayFrames)
    return attrs.evolve(footage, frames=attrs.evolve(footage.frames, **changes))


def _error_under(footage: Footage, reference: Array, field: str) -> Callable[[Any], float]:
    """The first context's distance from `reference`, as a function of one field of the frames."""
    return lambda value: mean_error(_changed(footage, **{field: value}).read([0]), reference)


def _check_given(given: PixelRange, low: float, high: float, found: str) -> None:
    black, white = given
    slack = PIXEL_OVERSHOOT * (white - black)
    if low < black - slack or high > white + slack:
        raise UsageError(f"{found}, far outside the given pixel range {black:g}..{white:g}")


def _how(option: str, value: str, is_truth: bool) -> str:
    if is_truth:
        return f"Follow the truth's path with ,{option}={value}"
    return f"Pass --{option.replace('_', '-')}={value}"
