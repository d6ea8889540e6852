"""`blank-frames`: frames of one colour, where the truth shows a scene."""

from collections.abc import Iterator

import numpy as np

from wamprobe_core import Array, Finding, Trial, View
from wamprobe_core.plugin import LIMITS
from wamprobe_metrics_pixel._views import thumbnails

from .colours import CHECK_RANGE
from .common import Camera, by_camera, of_bad_clips

_FLAT, _BLACK = 4, 3
"""A blank frame's levels span at most so much, and a black one's reach no higher."""
_ELSEWHERE = 40
"""A blank frame within this many levels of the true background has merely lost its objects."""


def _is_flat(frame: Array) -> bool:
    planes = thumbnails(frame[None, None, None], 32).reshape(-1, 3).T.copy()
    return bool(np.ptp(planes, axis=1).max() <= _FLAT)


def _measure(trial: Trial, view: View) -> dict[str, Array]:
    """Return each context's share [C] of blank frames, and of black ones."""
    clips, true = trial.predicted.frames[view.camera], trial.chunk.truth.frames[view]
    ours, theirs = (
        thumbnails(frames, 4, samples=1).reshape(*clips.shape[:3], -1, 3)
        for frames in (clips, true)
    )
    black = (ours.max(axis=(3, 4)) <= _BLACK) & (
        np.median(theirs, axis=3).max(axis=-1) > 4 * _BLACK
    )
    blank = black | (np.abs(ours - theirs).max(axis=-1).min(axis=-1) > _ELSEWHERE)
    blank &= (np.abs(ours - ours[:, :, :, :1]) <= _FLAT).all(axis=(3, 4))
    for at in zip(*np.nonzero(blank), strict=True):
        blank[at] = _is_flat(clips[at]) and not _is_flat(true[at])
    return {"blank": blank.mean(axis=(1, 2)), "black": (blank & black).mean(axis=(1, 2))}


def _judge(camera: Camera) -> Iterator[Finding]:
    blank, black = camera["blank"], camera["black"]
    if not blank.any():
        return
    bad = camera.share(blank > 0)
    if black.mean() > 0.99:
        text = (
            f"Its {camera.frames} are nearly black, as when values in 0..1 are read as 0..255, or "
            "dark ones in -1..1 are read as 0..1."
        )
        yield of_bad_clips("pixel-range", text, bad, CHECK_RANGE)
        return
    colour = "black" if np.array_equal(blank, black) else "of one flat colour"
    text = f"Some of its {camera.frames} are {colour}, in {camera.contexts(blank > 0)}."
    check = (
        "Look for NaN or infinity before the conversion to uint8, as float16 often gives, and for "
        "clips that were padded or never finished."
    )
    yield of_bad_clips("blank-frames", text, bad, check)


DIAGNOSIS = by_camera(_measure, _judge, LIMITS["contexts"])
