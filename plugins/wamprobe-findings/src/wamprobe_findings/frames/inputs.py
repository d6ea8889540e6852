"""Asks the model again with its input frames in another channel order or range."""

import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Trial
from wamprobe_metrics_pixel import moving_errors

from .._asking import FrameErrors, confirmed
from .._evidence import Cause
from .._proposals import Proposal
from .cards import CHANNELS_SWAPPED, PIXEL_RANGE
from .common import CONTEXTS, sampled


def _bgr(frames: Array) -> Array:
    return frames[..., ::-1]


def _wider(frames: Array) -> Array:
    """Glue that scales to 0..1 then gives -1..1. Darker values cannot be sent."""
    return (2 * frames.astype(np.int16) - 255).clip(0).astype(np.uint8)


def _narrower(frames: Array) -> Array:
    """Glue that scales to -1..1 then gives 0..1."""
    return np.asarray(frames // 2 + 128)


_CHANGES = (
    (CHANNELS_SWAPPED, "It expects its input frames in BGR.", _bgr, _bgr),
    (PIXEL_RANGE, "It expects input frames in 0..1, and gets -1..1.", _narrower, _wider),
    (PIXEL_RANGE, "It expects input frames in -1..1, and gets 0..1.", _wider, _narrower),
)
# Glue that is wrong on the way in is often wrong on the way out too.
_PROPOSALS = [
    Proposal(Cause(card, fault, remedy), np.asarray, frames_in=going_in, frames_out=going_out)
    for card, fault, going_in, undo in _CHANGES
    for remedy, going_out in (("Converting them", np.asarray), ("Converting in and out", undo))
]


def _measure(trial: Trial) -> dict[str, Array]:
    return {"errors": moving_errors(trial, trial.predicted)[0][sampled(trial)]}


def _judge(case: Case) -> list[Finding]:
    answers = {case.verdict[question].answer for question in ("accurate", "looks_right")}
    if case.setup.sees_truth or not answers & {"no", "partly", "unsure"}:
        return []
    found = confirmed(case, FrameErrors(case.measured["errors"]), _PROPOSALS)
    return [found] if found else []


DIAGNOSIS = Diagnosis(_judge, _measure, requires=("frames", "callable"), contexts=CONTEXTS)
