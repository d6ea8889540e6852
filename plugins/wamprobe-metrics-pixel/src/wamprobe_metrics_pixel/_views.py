"""These small views of clips cost the same whatever the size of the frames."""

import numpy as np

from wamprobe_core import Array, Chunk, Trial, View

SIDE = 16


def initial_frames(chunk: Chunk, view: View) -> Array | None:
    """Return the initial frames [C,H,W,3], unless the truth was recorded without them."""
    task = chunk.task.spec
    if task.recorded and "initial_frame" not in task.provides:
        return None
    return chunk.history_frames(view)[:, 0]


def thumbnails(clips: Array, side: int, samples: int = 4) -> Array:
    """Shrink clips to [C,K,S,side,side,3]. A cell is the mean of up to `samples`² pixels."""
    from ._machine_code import call

    assert clips.dtype == np.uint8 and clips.shape[5:] == (3,)  # The kernel checks nothing.
    frames = np.tensordot(clips.strides[:3], np.indices(clips.shape[:3]), 1).astype(np.intp, "C")
    places = []
    for length, stride in zip(clips.shape[3:5], clips.strides[3:5], strict=True):
        count = side * min(samples, -(-length // side))
        places.append(((np.arange(count) + 0.5) * length / count).astype(np.intp) * stride)
    sizes = frames.size, side, *(len(offsets) // side for offsets in places)
    result = np.empty((*clips.shape[:3], side, side, 3), np.float32)
    call("shrink", clips, frames, *places, clips.strides[5], *sizes, result)
    return result


def small_predictions(trial: Trial, view: View) -> Array:
    """Return the predicted clips as [C,K,S,SIDE,SIDE,3]."""
    return trial.shared(_small_predictions, view)


def small_truth(trial: Trial, view: View) -> Array:
    """Return the true clips as [C,K,1+S,SIDE,SIDE,3], after the initial frame or else NaN."""
    return trial.chunk.shared(_small_truth, view)


def _small_predictions(trial: Trial, view: View) -> Array:
    return thumbnails(trial.predicted.frames[view.camera], SIDE)


def _small_truth(chunk: Chunk, view: View) -> Array:
    future, initial = thumbnails(chunk.truth.frames[view], SIDE), initial_frames(chunk, view)
    start = np.float32("nan") if initial is None else thumbnails(initial[:, None, None], SIDE)
    return np.concatenate([np.broadcast_to(start, future[:, :, :1].shape), future], axis=2)
