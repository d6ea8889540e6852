"""`blank-frames`: frames of one colour, where the truth shows a scene."""

from collections.abc import Iterator

import numpy as np

from wamprobe_core import Array, Finding, Trial, View
from wamprobe_core.plugin import LIMITS
from wamprobe_metrics_pixel.plugin import CHANGED, thumbnails

from .._evidence import name_contexts
from .cards import BLANK_FRAMES, PIXEL_RANGE
from .common import CameraCase, by_camera

_FLAT = 4
"""A blank frame's levels span at most this much, and a black one's reach no higher."""


def _is_flat(frame: Array) -> bool:
    return bool(np.ptp(thumbnails(frame), axis=(1, 2)).max() <= _FLAT)


def _measure(trial: Trial, view: View) -> dict[str, Array]:
    """Each context's share [C] of blank frames, and of black ones."""
    clips, true = trial.predicted.frames[view.camera], trial.true_frames[view.camera]
    ours, theirs = (
        thumbnails(frames, 4, samples=1).reshape(*clips.shape[:3], 3, -1).astype(np.int16)
        for frames in (clips, true)
    )
    black = (ours.max(axis=(3, 4)) <= _FLAT) & (theirs.max(axis=3).mean(axis=-1) > 3 * _FLAT)
    # A flat frame in the colour of the true ground has merely lost its objects.
    blank = black | (np.abs(ours - theirs).max(axis=3).min(axis=-1) > CHANGED)
    blank &= np.ptp(ours, axis=-1).max(axis=-1) <= _FLAT
    for at in zip(*np.nonzero(blank), strict=True):
        blank[at] = _is_flat(clips[at]) and not _is_flat(true[at])
    return {"blank": blank.mean(axis=(1, 2)), "black": (blank & black).mean(axis=(1, 2))}


def _judge(camera: CameraCase) -> Iterator[Finding]:
    blank, black = camera["blank"], camera["black"]
    if black.mean() > 0.99:
        text = f"Its {camera.frames} are nearly black, as when values in 0..1 are read as 0..255."
        yield camera.bad_clips(PIXEL_RANGE, text, blank > 0)
    elif blank.any():
        colour = "black" if np.array_equal(blank, black) else "of one flat colour"
        text = (
            f"Some of its {camera.frames} are {colour}, in {name_contexts(camera.case, blank > 0)}."
        )
        yield camera.bad_clips(BLANK_FRAMES, text, blank > 0)


DIAGNOSIS = by_camera(_measure, _judge, LIMITS["contexts"])
