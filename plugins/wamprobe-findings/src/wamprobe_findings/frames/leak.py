"""`truth-leak`: the frames, or part of them, are the true future itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wamprobe_core import Array, Finding, Setup, Trial, View
from wamprobe_core.plugin import MIN_SAMPLES
from wamprobe_metrics_pixel.plugin import MOVING, SIDE

from .._cards import TRUTH_LEAK
from .._evidence import mean, name_contexts, shown
from .common import CameraCase, by_camera, sampled_clips

_FIRST, _SECOND = slice(SIDE // 2), slice(SIDE // 2, None)
# Indices into [C,K,S,H,W], from the largest part on.
_PARTS: dict[str, Any] = {
    "": np.s_[...],
    " in their left half": np.s_[..., _FIRST],
    " in their right half": np.s_[..., _SECOND],
    " in their top half": np.s_[..., _FIRST, :],
    " in their bottom half": np.s_[..., _SECOND, :],
    " at the first step": np.s_[:, :, :1],
}


def _could_leak(setup: Setup) -> bool:
    """A live task's truth is out of a model's reach, and a formula can be matched exactly."""
    return setup.task.recorded and not (setup.sees_truth or setup.task.analytic)


def _measure(trial: Trial, view: View) -> dict[str, Array]:
    """Return the share [C,parts] of the truly changing frames that are predicted exactly."""
    if not _could_leak(trial.setup):
        return {}
    predicted, true = sampled_clips(trial, view)
    differs = np.asarray((predicted != true[:, :, 1:]).any(axis=3))
    changes = np.abs(np.diff(true.astype(np.int16), axis=2)).max(axis=3) > MOVING
    shares = np.full((len(true), len(_PARTS)), np.nan)
    for share, part in zip(shares.T, _PARTS.values(), strict=True):
        news = changes[part].any(axis=(3, 4))
        copies, total = (news & ~differs[part].any(axis=(3, 4))).sum((1, 2)), news.sum((1, 2))
        np.divide(copies, total, out=share, where=total > 0)
    return {"copies": shares}


def _judge(camera: CameraCase) -> Iterator[Finding]:
    case = camera.case
    if not _could_leak(case.setup):
        return
    for words, copies in zip(_PARTS, camera["copies"].T, strict=True):
        whole = copies == 1
        if shown(case, np.where(whole, 1, np.nan)).n >= MIN_SAMPLES and (
            not words or mean(copies) > 0.9
        ):
            some = f", in {name_contexts(case, whole)}" if (copies < 1).any() else ""
            text = f"Its {camera.frames} are identical to the true future{words}{some}."
            evidence = {"share of moving frames that are exact": shown(case, copies, share=True)}
            yield Finding(TRUTH_LEAK, text, evidence, "frames")
            return


DIAGNOSIS = by_camera(_measure, _judge)
