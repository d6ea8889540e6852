"""Whether the clips can be believed: blank frames, a broken truth, and copies of the truth."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Finding, FindingCard, Setup, Trial, View
from wamprobe_core.plugin import LIMITS, MIN_SAMPLES
from wamprobe_metrics_pixel.plugin import CHANGED, MOVING, SIDE, small_truth, thumbnails

from .._cards import BLANK_FRAMES, BROKEN_TRUTH, PIXEL_RANGE, SYMPTOMS, TRUTH_LEAK, WIRING
from .._evidence import in_contexts, mean, name_contexts, shown
from .common import CameraCase, by_camera, sampled_clips, vectors

_MANY = 0.1
"""With bad clips in this share of the contexts, other findings on frames cannot be trusted."""
_FLAT = 4
"""A blank frame's levels span at most this much, and a black one's reach no higher."""
_STILL = 0.02
"""A step shows no motion if its mean squared change is below this share of another's."""
_CUT = 6
"""A cut changes the picture this many times more than other steps do, in squared levels."""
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


def _bad_clips(camera: CameraCase, card: FindingCard, words: str, bad: Array) -> Finding:
    """The finding about the contexts `bad[C]`. If they are few, it hides and limits nothing."""
    card = card if bad.mean() >= _MANY else attrs.evolve(card, hides=(), limits={})
    return in_contexts(camera.case, card, words, bad)


def _are_flat(frames: Array) -> Array:
    return np.asarray(np.ptp(thumbnails(frames), axis=(2, 3)).max(axis=1) <= _FLAT)


def _measure_blank(trial: Trial, view: View) -> dict[str, Array]:
    """Each context's share [C] of blank frames, and of black ones."""
    clips, true = trial.predicted.frames[view.camera], trial.true_frames[view.camera]
    ours, theirs = (
        thumbnails(frames, 4, samples=1).reshape(*clips.shape[:3], 3, -1).astype(np.int16)
        for frames in (clips, true)
    )
    black = (ours.max(axis=(3, 4)) <= _FLAT) & (theirs.max(axis=3).mean(axis=-1) > 3 * _FLAT)
    # A flat frame in the colour of the true background has merely lost its objects.
    blank = black | (np.abs(ours - theirs).max(axis=3).min(axis=-1) > CHANGED)
    blank &= np.ptp(ours, axis=-1).max(axis=-1) <= _FLAT
    for row in np.flatnonzero(blank.any(axis=(1, 2))):  # Only these get a closer look.
        at = blank[row].copy()
        blank[row, at] = _are_flat(clips[row, at]) & ~_are_flat(true[row, at])
    return {"blank": blank.mean(axis=(1, 2)), "black": (blank & black).mean(axis=(1, 2))}


def _judge_blank(camera: CameraCase) -> Iterator[Finding]:
    blank, black = camera["blank"], camera["black"]
    if black.mean() > 0.99:
        text = f"Its {camera.frames} are nearly black, as when values in 0..1 are read as 0..255."
        yield attrs.evolve(_bad_clips(camera, PIXEL_RANGE, "", blank > 0), text=text)
    elif blank.any():
        colour = "black" if np.array_equal(blank, black) else "of one flat colour"
        words = f"Some of its {camera.frames} are {colour},"
        yield _bad_clips(camera, BLANK_FRAMES, words, blank > 0)


def _measure_changes(trial: Trial, view: View) -> dict[str, Array]:
    """The mean squared change [C,K,S] of each step of a recorded truth."""
    if not trial.task.recorded:
        return {}
    true = small_truth(trial, view)
    changes = np.diff(vectors(np.concatenate([true.first, true.clips], axis=2)), axis=2)
    return {"changes": np.square(changes).mean(axis=-1) * true.scored}


def _judge_changes(camera: CameraCase) -> Iterator[Finding]:
    if not camera.case.setup.task.recorded or (changes := camera["changes"]).shape[2] < 3:
        return
    second, later = np.sort(changes, axis=2)[..., -2], changes[..., 1:]
    usual = np.maximum(second, np.quantile(second.max(axis=1), 0.95))
    cuts = (later.max(axis=2) > _CUT * usual.clip(min=1)).any(axis=1)
    repeats = (later == 0).all(axis=(1, 2)) & (changes[..., 0] > 1).any(axis=1)
    halves = later[..., ::2], later[..., 1::2]
    quiet, loud = np.sort([half.max(axis=2) for half in halves], axis=0)
    lively = np.max([half.min(axis=2) for half in halves], axis=0) > 1
    stutters = ((quiet < _STILL * loud) & lively).any(axis=1) & (changes.shape[2] >= 5)
    card = attrs.evolve(BROKEN_TRUTH, hides=(*SYMPTOMS, *WIRING))
    for words, broken, least_share in (
        ("cut to another scene between two steps, as after a reset", cuts, 0),
        ("repeat one picture at every step, as when a recorder keeps one buffer", repeats, 0.5),
        ("show every picture twice, as when they were saved at too high a rate", stutters, 0.5),
    ):
        if broken.mean() > least_share:
            yield _bad_clips(camera, card, f"The true {camera.frames} {words},", broken)


def _could_leak(setup: Setup) -> bool:
    """A live task's truth is out of a model's reach, and a formula can be matched exactly."""
    return setup.task.recorded and not (setup.sees_truth or setup.task.analytic)


def _measure_copies(trial: Trial, view: View) -> dict[str, Array]:
    """The share [C,parts] of the truly changing frames that are predicted exactly."""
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


def _judge_copies(camera: CameraCase) -> Iterator[Finding]:
    case = camera.case
    if not _could_leak(case.setup):
        return
    for words, copies in zip(_PARTS, camera["copies"].T, strict=True):
        whole = copies == 1
        is_enough = shown(case, np.where(whole, 1, np.nan)).n >= MIN_SAMPLES
        if is_enough and (not words or mean(copies) > 0.9):
            some = f", in {name_contexts(case, whole)}" if (copies < 1).any() else ""
            text = f"Its {camera.frames} are identical to the true future{words}{some}."
            evidence = {"share of moving frames that are exact": shown(case, copies, share=True)}
            yield Finding(TRUTH_LEAK, text, evidence)
            return


BLANK = by_camera(_measure_blank, _judge_blank, LIMITS["contexts"])
TRUTH = by_camera(_measure_changes, _judge_changes, contexts=256)
LEAK = by_camera(_measure_copies, _judge_copies)
