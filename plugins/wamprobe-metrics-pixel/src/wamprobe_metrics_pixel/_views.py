"""Float thumbnails with the channels last."""

import numpy as np

from wamprobe_core import Array, Trial, View

from . import _thumbnails
from ._thumbnails import initial_frames as initial_frames

SIDE = 16


def thumbnails(clips: Array, side: int, samples: int = 4) -> Array:
    return np.moveaxis(_thumbnails.thumbnails(clips, side, samples), 3, 5).astype(np.float32, "C")


def small_predictions(trial: Trial, view: View) -> Array:
    return thumbnails(trial.predicted.frames[view.camera], SIDE)


def small_truth(trial: Trial, view: View) -> Array:
    chunk = trial.chunk
    future, initial = thumbnails(chunk.truth.frames[view], SIDE), initial_frames(chunk, view)
    start = np.float32("nan") if initial is None else thumbnails(initial[:, None, None], SIDE)
    return np.concatenate([np.broadcast_to(start, future[:, :, :1].shape), future], axis=2)
