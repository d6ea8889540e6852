"""Metrics of video that need no tracker: the moving cells, the still ones and the things shown."""

import functools
from typing import Any

import numpy as np

from wamprobe_core import Array, Chunk, Metric, MetricCard, Trial, View
from wamprobe_core.plugin import Outputs

from ._by_camera import by_camera
from ._thumbnails import (
    LEAST_STILL,
    MOVING,
    SIDE,
    SmallTruth,
    difference,
    moving_sums,
    small_predictions,
    small_truth,
    thumbnails,
)

CHANGED = 40
"""A still cell is changed if it is off by more than this many levels."""
_SOUGHT = 16
"""The number of moving cells per clip that are sought in the predicted frame."""


def moving_errors(trial: Trial, outputs: Outputs, at: Any = np.s_[:, :]) -> tuple[Array, Array]:
    """The error of any answer on the moving cells, and that of a frozen video, both [c,k].

    `outputs` holds the clips for the index `at` into the trial's [C,K]. The errors are summed over
    cameras and scored steps, so the ratio of their sums is the answer's `moving_error`.
    """
    errors, frozen = [], []
    for view in trial.setup.views:
        true = small_truth(trial, view)
        if trial.holds(_differences, view) and outputs is trial.predicted:
            differences = trial.shared(_differences, view)
        else:
            differences = difference(thumbnails(outputs.frames[view.camera]), true.clips[at])
        errors.append(moving_sums(differences, true.moving[at]))
        frozen.append(true.frozen_errors[at])
    return np.sum(errors, axis=(0, -1)), np.sum(frozen, axis=(0, -1))


def _differences(trial: Trial, view: View) -> Array:
    return difference(small_predictions(trial, view), small_truth(trial, view).clips)


def _moving_error(trial: Trial, view: View) -> tuple[Array, Array]:
    true = small_truth(trial, view)
    return moving_sums(trial.shared(_differences, view), true.moving), true.frozen_errors


def _background_change(trial: Trial, view: View) -> tuple[Array, Array]:
    true = small_truth(trial, view)
    changed = (trial.shared(_differences, view).max(axis=3) > CHANGED) & true.still[:, None, None]
    counts = changed.reshape(*changed.shape[:3], -1).view(np.uint8).sum(axis=-1, dtype=np.uint16)
    counted = true.scored & true.has_still_scene[:, None, None]
    return counts * counted, true.still.sum(axis=(1, 2))[:, None, None] * counted


def _looks(pictures: Array) -> Array:
    """Each cell's colour and that of its neighbourhood [...,6,cells], of `pictures[...,3,H,W]`."""
    near = (np.abs(np.subtract.outer(range(SIDE), range(SIDE))) <= 1).astype(np.float32)
    near /= near.sum(axis=1, keepdims=True)
    colours = pictures.astype(np.float32) - 128
    both = np.concatenate([colours, near @ colours @ near.T], axis=-3)
    return both.reshape(*both.shape[:-2], -1)


def _squared_distances(sought: Array, looks: Array) -> Array:
    """[...,N,cells] between `sought[...,N,6]` and `looks[...,6,cells]`, less |sought|²."""
    lengths = np.einsum("...fp,...fp->...p", looks, looks)[..., None, :]
    extended = np.concatenate([-2 * sought, np.ones_like(sought[..., :1])], axis=-1)
    return np.asarray(extended @ np.concatenate([looks, lengths], axis=-2))


def _nearest(sought: Array, squares: Array) -> Array:
    """The distances [...,N] in levels to the nearest of the `_squared_distances`."""
    least = squares.min(axis=-1) + np.square(sought).sum(axis=-1)
    return np.asarray(np.sqrt(least.clip(0) / sought.shape[-1]))


def _things(_: Chunk, true: SmallTruth) -> list[tuple[Array, Array, Array] | None]:
    """For each context, the looks [K,N,6] of moving cells in the last true frames.

    With them come their distances [K,N] to the nearest look in the first frame, and how much
    farther the nearest in its still scene is. That is 0 for ground that a thing has uncovered.
    """
    things: list[tuple[Array, Array, Array] | None] = []
    for row, has_scene in enumerate(true.has_still_scene):
        first, last = true.first[row, :, 0], true.clips[row, :, -1]
        moving = (difference(last, first).max(axis=1) > MOVING).reshape(len(last), -1)
        counts = moving.sum(axis=1, keepdims=True)
        if not (has_scene and counts.any()):
            things.append(None)
            continue
        ranks = ((np.arange(_SOUGHT) + 0.5) * counts / _SOUGHT).astype(int)
        cells = np.take_along_axis(np.argsort(~moving, axis=1, kind="stable"), ranks, axis=1)
        sought = np.take_along_axis(_looks(last), cells[:, None], axis=2).swapaxes(1, 2)
        start = _looks(first[:1] if true.has_start else first)
        anywhere, in_scene = (
            _nearest(sought, _squared_distances(sought, looks))
            for looks in (start, start[..., true.still[row].ravel()])
        )
        margin = in_scene - anywhere
        things.append((sought, anywhere, margin * (margin > MOVING / 2) * (counts > 0)))
    return things


def _missing_content(trial: Trial, view: View) -> tuple[Array, Array]:
    true, predicted = small_truth(trial, view), small_predictions(trial, view)
    missing, shown = np.zeros((2, *predicted.shape[:2], 1))
    for row, things in enumerate(trial.chunk.shared(_things, true)):
        if things is None:
            continue
        sought, allowed, margin = things
        last, true_last = predicted[row, :, -1], true.clips[row, :, -1]
        shown[row, :, 0] = margin.sum(axis=1)
        if np.array_equal(last, true_last) or np.array_equal(last, true.first[row, :, 0]):
            continue
        # A tint over the whole picture hides nothing.
        tint = np.median((last.astype(np.float32) - true_last)[..., ::4, ::4], axis=(2, 3))
        tinted = sought + np.tile(tint, 2)[:, None]
        found = _nearest(tinted, _squared_distances(tinted, _looks(last)))
        missing[row, :, 0] = (found - allowed).clip(0, margin).sum(axis=1)
    return missing, shown


_CELLS = (
    f"Frames are averaged to {SIDE}×{SIDE} cells. A cell moves at a step if the truth differs from "
    f"the first frame by over {MOVING} levels in some channel."
)
_card = functools.partial(
    MetricCard,
    family="Frames",
    requires=("frames",),
    unit="",
    direction="lower",
    interval="unbounded",
)
_NO_SCENE = "the camera moves, so there is no still scene"

MOVING_ERROR = Metric(
    _card(
        name="moving_error",
        question="accurate",
        definition="The absolute error on the moving cells, as a share of a frozen video's. "
        + _CELLS,
        range=(0, None),
        misleads="A model that erases a moving thing earns about half, and a tint or blur counts "
        "as error. A thing that is wholly misplaced costs the same however far off it is.",
        reference_order=("oracle = 0", "copy-last = 1"),
        aggregation="ratio of sums over steps, branches, cameras and contexts",
        headline=True,
    ),
    by_camera(_moving_error, "nothing moves in the true frames", weighted=True),
    example_priority=36,
)
BACKGROUND_CHANGE = Metric(
    _card(
        name="background_change",
        question="looks_right",
        definition=f"The share of the still cells that the prediction gets wrong by over {CHANGED} "
        f"levels in some channel. {_CELLS} Still cells move in no branch and at no step. It is "
        f"null where they are under {LEAST_STILL:.0%} of the picture.",
        range=(0, 1),
        misleads="A frozen video gets 0. A large thing that is well drawn in the wrong place "
        "counts as a change.",
        reference_order=("oracle = 0", "copy-last = 0", "copy-last > appearance-corrupted"),
        aggregation="mean over frames, branches and cameras, then over contexts",
    ),
    by_camera(_background_change, _NO_SCENE),
)
MISSING_CONTENT = Metric(
    _card(
        name="missing_content",
        question="looks_right",
        definition="How much of the moving things is gone from the last predicted frame, wherever "
        f"they are drawn. Up to {_SOUGHT} moving cells of each last true frame are sought by their "
        "colour and that of their neighbours. A cell counts 0 if it is matched as well as in the "
        f"first frame, and 1 if no better than in the still scene. {_CELLS}",
        range=(0, 1),
        misleads="It sees only things that are in the first frame and whose colours the still "
        "scene lacks. A thing that is blurred, recoloured or moved out of the picture counts too.",
        reference_order=("oracle = 0", "copy-last = 0"),
        aggregation="ratio of sums over branches, cameras and contexts",
    ),
    by_camera(_missing_content, "no moving thing stands out from a still scene", weighted=True),
)
