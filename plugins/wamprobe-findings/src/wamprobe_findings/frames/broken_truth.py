"""`broken-truth`: recorded frames that no model could have predicted."""

from collections.abc import Iterator

import attrs
import numpy as np

from wamprobe_core import Array, Finding, Trial, View
from wamprobe_metrics_pixel.plugin import small_truth

from .._cards import BROKEN_TRUTH, SYMPTOMS, WIRING
from .._evidence import name_contexts
from .common import CameraCase, by_camera, vectors

_CARD = attrs.evolve(BROKEN_TRUTH, hides=(*SYMPTOMS, *WIRING))
_CONTEXTS = 256
_STILL = 0.02
"""A step with a smaller mean squared change shows no motion."""
_CUT = 6
"""A cut changes the picture this many times more than other steps do, in squared levels."""


def _measure(trial: Trial, view: View) -> dict[str, Array]:
    """The mean squared change [C,K,S] of each step."""
    if not trial.task.recorded:
        return {}
    true = small_truth(trial, view)
    changes = np.diff(vectors(np.concatenate([true.first, true.clips], axis=2)), axis=2)
    return {"changes": np.square(changes).mean(axis=-1) * true.scored}


def _cuts(changes: Array) -> Array:
    """Mark the contexts [C] where one step changes far more than the steps of any clip do."""
    ranked = np.sort(changes, axis=2)
    usual = np.maximum(ranked[..., -2], np.quantile(ranked[..., -2].max(axis=1), 0.95))
    later = changes[..., 1:].max(axis=2)
    return np.asarray((later > _CUT * usual.clip(min=1)).any(axis=1))


def _repeats(changes: Array) -> Array:
    """Mark the contexts [C] whose clips each show one picture, and not the initial one."""
    return np.asarray((changes[..., 1:] == 0).all(axis=(1, 2)) & (changes[..., 0] > 1).any(axis=1))


def _stutters(changes: Array) -> Array:
    """Mark the contexts [C] where every other frame repeats the last, while the rest move."""
    halves = np.sort([changes[..., start::2].max(axis=2) for start in (1, 2)], axis=0)
    lively = np.max([changes[..., start::2].min(axis=2) for start in (1, 2)], axis=0) > 1
    return np.asarray(((halves[0] < _STILL * halves[1]) & lively).any(axis=1))


# The fewest steps that show each fault, and the share of the contexts that must have it.
_FAULTS = {
    "cut to another scene between two steps, as after a reset": (_cuts, 3, 0),
    "repeat one picture at every step, as when a recorder keeps one buffer": (_repeats, 3, 0.5),
    "show every picture twice, as when they were saved at too high a rate": (_stutters, 5, 0.5),
}


def _judge(camera: CameraCase) -> Iterator[Finding]:
    if not camera.case.setup.task.recorded:
        return
    changes = camera["changes"]
    for words, (test, steps, share) in _FAULTS.items():
        if changes.shape[2] >= steps and (broken := test(changes)).mean() > share:
            text = f"The true {camera.frames} {words}, in {name_contexts(camera.case, broken)}."
            yield camera.bad_clips(_CARD, text, broken)


DIAGNOSIS = by_camera(_measure, _judge, _CONTEXTS)
