"""`time-offset` for frames: each one shows the step before or after its own.

Frames are compared by how they differ from the mean over the branches, which removes the
background, and by cosine, which blur and noise lower at every step alike.
"""

import numpy as np

from wamprobe import Array, Case, Diagnosis, Finding, Trial
from wamprobe.plugin import estimate

from ._samples import CONTEXTS, frames_of, is_supported, thumbnails

_STEPS = 6
_SMALLEST_COSINE = 0.2
_STILL_START = 0.15
"""A late clip's first frame has at most this share of the second one's likeness to the first true
frame. A model that is merely slow has about half."""
_EARLY_SHARE = 0.75
"""Of 1 - cosine, that the shift must remove at the first step and overall. Nothing else tells an
early model from a fast one."""
_TIE = 0.98

_CHECK_NEXT = {
    "late": "Step 0 is after the first action. Look for a clip that starts with the conditioning "
    "frame, and drop that frame.",
    "early": "Step 0 is after the first action. Look for a first frame that is dropped although "
    "it is a prediction.",
}


def _effects(clips: Array) -> Array:
    """[C,S,K*pixels]"""
    frames = thumbnails(clips)[:, :, :_STEPS].swapaxes(1, 2).astype(np.float32, order="C")
    frames -= frames.mean(axis=2, keepdims=True)
    return np.asarray(frames.reshape(*frames.shape[:2], -1))


def _products(predicted: Array, true: Array) -> Array:
    """[1,2S,2S] among the predicted steps and then the true ones, for one context."""
    steps = np.hstack([_effects(predicted[None]), _effects(true[None])])
    return np.asarray(steps @ steps.swapaxes(1, 2), float)


def _measure(trial: Trial) -> dict[str, Array]:
    return {
        camera: np.vstack(list(map(_products, trial.predicted.frames[camera], true)))
        for camera, true in trial.true_frames.items()
    }


def _cosines(products: Array, lag: int, steps: Array) -> Array:
    """[...] of the predicted `steps` with the true ones `lag` before them."""
    true = products.shape[-1] // 2 + steps - lag
    shared, ours, theirs = (
        products[..., a, b].sum(axis=-1) for a, b in ((steps, true), (steps, steps), (true, true))
    )
    return np.asarray(shared / np.sqrt(np.maximum(ours * theirs, 1)))


def _finding(products: Array, frames: str, word: str) -> Finding | None:
    count, total = products.shape[-1] // 2, products.sum(axis=0)
    lag, steps = (1, np.arange(1, count)) if word == "late" else (-1, np.arange(count - 1))
    if _cosines(total, lag, steps) < _SMALLEST_COSINE:
        return None
    lengths = np.sqrt(np.maximum(total.diagonal()[count:], 1))
    likeness = total[steps, count:] / lengths
    if (likeness[np.arange(len(steps)), steps - lag] < _TIE * likeness.max(axis=1)).any():
        return None
    if word == "late" and not total[0, count] < _STILL_START * total[1, count]:
        return None
    for part in (steps[:1], steps) if word == "early" else ():
        if 1 - _cosines(total, lag, part) > (1 - _EARLY_SHARE) * (1 - _cosines(total, 0, part)):
            return None
    gain = estimate(_cosines(products, lag, steps) - _cosines(products, 0, steps))
    if not is_supported(gain):
        return None
    return Finding(
        "time-offset",
        f"Its {frames} are 1 step {word}.",
        {"gain in cosine with the true effects, once shifted": gain},
        _CHECK_NEXT[word],
        explains=("wrong-futures", "looks-right-moves-wrong"),
    )


def _judge(case: Case) -> list[Finding]:
    return [
        finding
        for camera, products in case.measured.items()
        for word in _CHECK_NEXT
        if (finding := _finding(products, frames_of(camera, len(case.measured)), word))
    ]


DIAGNOSIS = Diagnosis(_judge, _measure, requires=("frames",), contexts=CONTEXTS)
