"""Clips at 32×32 cells, which cost the same whatever the size of the frames.

A cell is about as wide as a Gaussian blur of 1% of the side. Axes: C contexts, K branches, S steps.
"""

import math

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Trial, View
from wamprobe_core.plugin import hold_last, is_same_view

from ._machine_code import run_kernel

SIDE = 32
MOVING = 20
"""A cell moves if the truth differs from the first frame by more than this many levels."""
LEAST_STILL = 0.25
"""With a smaller share of still cells, the camera is taken to move."""
_SAMPLES = 4
"""A cell is the mean of at most this many pixels along each side."""


def thumbnails(frames: Array, side: int = SIDE, samples: int = _SAMPLES) -> Array:
    """Shrink uint8 `frames[...,H,W,3]` to uint8 [...,3,side,side]."""
    assert frames.dtype == np.uint8 and frames.shape[-1] == 3  # The kernel checks nothing.
    # A frame that is only repeated by broadcasting is read once.
    distinct = frames[tuple(slice(None if stride else 1) for stride in frames.strides[:-3])]
    places = []
    for length in frames.shape[-3:-1]:
        count = side * min(samples, -(-length // side))
        places.append(
            ((np.arange(count) + 0.5) * length / count).astype(np.uintp).reshape(side, -1)
        )
    result = np.empty((*distinct.shape[:-3], 3, side, side), np.uint8)
    *outer, branches, steps = 1, 1, *distinct.shape[:-3]
    source, target = (
        array.reshape(math.prod(outer), branches, steps, *array.shape[-3:])
        for array in (distinct, result)
    )
    run_kernel(f"{__package__}._shrink_kernel", source, *places, target)
    return np.broadcast_to(result, (*frames.shape[:-3], 3, side, side))


def difference(first: Array, second: Array) -> Array:
    """The absolute difference of two uint8 arrays."""
    return np.asarray(np.maximum(first, second) - np.minimum(first, second))


def initial_frames(chunk: Chunk, view: View) -> Array | None:
    """The initial frames [C,H,W,3], unless the truth was recorded without them."""
    task = chunk.task.spec
    if task.recorded and "initial_frame" not in task.provides:
        return None
    return chunk.history_frames(view)[:, 0]


@attrs.frozen(eq=False)
class SmallTruth:
    """The thumbnails of one camera's true clips, and what moves in them."""

    clips: Array
    """[C,K,S,3,H,W], held at each branch's last scored step."""
    first: Array
    """[C,K,1,3,H,W]: the initial frame, or else each branch's first true frame."""
    has_start: bool
    scored: Array
    """[C,K,S]"""
    moving: Array
    """[C,K,S,H,W]"""
    still: Array
    """[C,H,W]: the cells that move in no branch and at no step."""
    has_still_scene: Array
    """[C]: false where the camera moves."""
    frozen_errors: Array
    """[C,K,S]: the `moving_sums` of a video that repeats the first frame."""


def moving_sums(differences: Array, moving: Array) -> Array:
    """The sums [...] of `differences[...,3,H,W]` over the cells `moving[...,H,W]`."""
    kept = differences * moving[..., None, :, :].view(np.uint8)
    return np.asarray(kept.reshape(*kept.shape[:-3], -1).sum(axis=-1, dtype=np.uint32), float)


def small_truth(trial: Trial, view: View) -> SmallTruth:
    """The true thumbnails, which all models of a run share."""
    return trial.chunk.shared(_small_truth, view, trial.scored)


def small_predictions(trial: Trial, view: View) -> Array:
    """The predicted thumbnails [C,K,S,3,H,W]."""
    return trial.shared(_small_predictions, view)


def _small_predictions(trial: Trial, view: View) -> Array:
    frames = trial.predicted.frames[view.camera]
    if is_same_view(frames, trial.true_frames[view.camera]):
        return small_truth(trial, view).clips
    return thumbnails(frames)


def _small_truth(chunk: Chunk, view: View, scored: Array) -> SmallTruth:
    clips = hold_last(thumbnails(chunk.truth.frames[view]), scored)
    initial = initial_frames(chunk, view)
    first = clips[:, :, :1] if initial is None else thumbnails(initial[:, None, None])
    first = np.broadcast_to(first, clips[:, :, :1].shape)
    changes = difference(clips, first)
    moving = (changes.max(axis=3) > MOVING) & scored[..., None, None]
    still = ~moving.any(axis=(1, 2))
    scene, frozen = still.mean(axis=(1, 2)) >= LEAST_STILL, moving_sums(changes, moving)
    return SmallTruth(clips, first, initial is not None, scored, moving, still, scene, frozen)
