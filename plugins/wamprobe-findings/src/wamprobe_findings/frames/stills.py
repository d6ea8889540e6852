"""Faults that one picture per context shows: a wrong camera, place, channel order or brightness.

The picture is the first predicted step, in which a model's own errors are smallest. Each fault is
sought with the earlier ones undone, by a measure that the later ones do not change.
"""

from collections.abc import Iterator

import numpy as np

from wamprobe_core import Array, Finding, Trial, View
from wamprobe_metrics_pixel._views import initial_frames, thumbnails

from .colours import find_colour_faults
from .common import Camera, by_camera, first_rows
from .placement import SIDE, find_placement

_CONTEXTS, _BRANCHES = 24, 8


def _measure(trial: Trial, view: View) -> dict[str, Array]:
    """Keep both sides' first step [C,SIDE,SIDE,3], and some grey pictures [C,n,SIDE,SIDE,1]."""
    predicted, true = trial.predicted.frames[view.camera], trial.chunk.truth.frames[view]
    initial, rows = initial_frames(trial.chunk, view), first_rows(trial, _CONTEXTS)

    def pictures(clips: Array) -> Array:
        return np.asarray(thumbnails(clips[rows, :_BRANCHES], SIDE).mean(axis=1))

    def greys(*clips: Array) -> Array:
        return np.asarray(np.hstack([pictures(each) for each in clips]).mean(-1, keepdims=True))

    start = true[:, :, :1] if initial is None else initial[:, None, None]
    return {
        "predicted": pictures(predicted[:, :, :1])[:, 0],
        "true": pictures(true[:, :, :1])[:, 0],
        "nearby": greys(start, true[:, :, 1:3]),
        "last": greys(predicted[:, :, -1:], true[:, :, -1:]),
    }


def _faults(camera: Camera) -> Iterator[Finding]:
    finding, predicted, true = find_placement(camera)
    if finding:
        yield finding
    yield from find_colour_faults(camera, predicted, true)


DIAGNOSIS = by_camera(_measure, _faults, _CONTEXTS)
