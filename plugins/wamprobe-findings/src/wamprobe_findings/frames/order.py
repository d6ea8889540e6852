"""`wrong-order`: the clips are right, but belong to other branches or contexts."""

from collections.abc import Iterator

import numpy as np

from wamprobe_core import Array, Finding, Trial, View
from wamprobe_core.plugin import MIN_SAMPLES
from wamprobe_metrics_pixel.plugin import thumbnails

from .._cards import WRONG_ORDER
from .._evidence import Cause, try_branch_order
from .common import CameraCase, by_camera, sampled_clips, vectors

_MOST_CONTEXTS, _MOST_BRANCHES = 512, 64
_FLOOR = 0.05
"""No order gets credit for removing less of 1 - cosine than this."""
_SAME_SCENE = 0.3
"""Two pictures show one scene if 1 - cosine is below this."""


def _scenes(trial: Trial, view: View) -> dict[str, Array]:
    """Keep each side's grey scene at the first and the middle step, as [C,2,2,pixels]."""
    middle = max(1, trial.task.horizon // view.stride // 2)
    sides = [
        thumbnails(clips[:, 0, : middle + 1 : middle], 16)[:, [0, -1]].mean(axis=2)
        for clips in (trial.predicted.frames[view.camera], trial.true_frames[view.camera])
    ]
    return {"scenes": np.stack(sides, axis=1).reshape(len(trial.chunk), 2, 2, -1)}


def _likeness(trial: Trial, view: View) -> dict[str, Array]:
    """Compare each predicted effect with each true one, and each action with each, as [C,K,K]."""
    if not 2 < trial.task.branches <= _MOST_BRANCHES:
        return {}
    predicted, true = sampled_clips(trial, view, _MOST_BRANCHES)
    ours, theirs = _effects(vectors(predicted)), _effects(vectors(true[:, :, 1:]))
    actions = _effects(trial.chunk.candidates.actions[: len(ours)])
    return {"likeness": ours @ theirs.swapaxes(1, 2), "actions": actions @ actions.swapaxes(1, 2)}


def _effects(values: Array) -> Array:
    """How the branches [C,K,...] differ from their mean, as [C,K,D] of length 1 in all."""
    effects = (values - values.mean(axis=1, keepdims=True)).reshape(*values.shape[:2], -1)
    return np.asarray(effects / np.linalg.norm(effects, axis=(1, 2), keepdims=True).clip(min=1e-6))


def _contexts(camera: CameraCase) -> Iterator[Finding]:
    """The first step chooses a true context for each clip, and a later step checks it."""
    scenes = camera["scenes"] - camera["scenes"].mean(axis=0)
    scenes -= scenes.mean(axis=-1, keepdims=True)
    scenes /= np.linalg.norm(scenes, axis=-1, keepdims=True).clip(min=1)
    ours, theirs = scenes.transpose(1, 2, 0, 3)
    first, later = 1 + _FLOOR - ours @ theirs.swapaxes(1, 2)
    rows = np.arange(len(first))
    match = first.argmin(axis=1)
    moved = first[rows, match] < np.minimum(first.diagonal() / 2, _SAME_SCENE)
    # A poor model's clips may resemble true scenes by chance. In an order, they trade places.
    if len(np.intersect1d(match[moved], rows[moved])) < max(MIN_SAMPLES, 0.8 * moved.sum()):
        return
    before = np.where(moved, later.diagonal(), np.nan)
    order = camera.try_correction(before, {"matched": later[rows, match]})
    if not order.works:
        return
    row, ids = moved.argmax(), camera.case.ids
    text = (
        f"Its {camera.frames} belong to other contexts: {moved.sum()} of {len(rows)} "
        f"show another one's scene, as {ids[row]} shows that of {ids[match[row]]}."
    )
    yield order.finding(Cause(WRONG_ORDER, text, "Reordering them"))


def _branches(camera: CameraCase) -> Iterator[Finding]:
    """Try one order of the branches, the same in every context."""
    if not 2 < camera.case.setup.task.branches <= _MOST_BRANCHES:
        return
    likeness, actions = camera["likeness"], camera["actions"]
    costs = (1 + _FLOOR) / likeness.shape[1] - likeness
    before = np.where(likeness.any(axis=(1, 2)), costs.trace(axis1=1, axis2=2), np.nan)
    order = try_branch_order(camera.case, before, costs, baseline=before)
    # Where the order only mirrors or turns the actions, reversed or swapped axes fit as well.
    change = actions[:, order.choice][:, :, order.choice] - actions
    if not order.works or np.linalg.norm(change) < 0.3 * np.linalg.norm(actions):
        return
    text = (
        f"Its {camera.frames} belong to other branches: in its order, they show the true branches "
        f"{', '.join(map(str, order.choice))}."
    )
    yield order.finding(Cause(WRONG_ORDER, text, "Reordering them"))


OF_CONTEXTS = by_camera(_scenes, _contexts, _MOST_CONTEXTS)
OF_BRANCHES = by_camera(_likeness, _branches)
