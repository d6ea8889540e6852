"""Asks the model again with its input in another channel order or range."""

import functools

import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Trial
from wamprobe_metrics_pixel import moving_errors

from .._asking import FrameErrors, ask, confirmed
from .._cards import CHANNELS_SWAPPED, PIXEL_RANGE
from .._evidence import Cause, Correction, interval, ratios
from .._proposals import FAR, Proposal, normalisations
from .common import CONTEXTS, sampled


def _bgr(frames: Array) -> Array:
    return frames[..., ::-1]


def _wider(frames: Array) -> Array:
    """Make an adapter that scales to 0..1 yield -1..1. Values below 0 are clipped."""
    return (2 * frames.astype(np.int16) - 255).clip(0).astype(np.uint8)


def _narrower(frames: Array) -> Array:
    """Make an adapter that scales to -1..1 yield 0..1."""
    return np.asarray(frames // 2 + 128)


_CHANGES = (
    (CHANNELS_SWAPPED, "It expects its input frames in BGR.", _bgr, _bgr),
    (PIXEL_RANGE, "It expects input frames in 0..1, and gets -1..1.", _narrower, _wider),
    (PIXEL_RANGE, "It expects input frames in -1..1, and gets 0..1.", _wider, _narrower),
)
# An adapter that converts its input wrongly often converts its output wrongly too.
_PROPOSALS = [
    Proposal(Cause(card, fault, remedy), np.asarray, frames_in=going_in, frames_out=going_out)
    for card, fault, going_in, undo in _CHANGES
    for remedy, going_out in (("Converting them", np.asarray), ("Converting in and out", undo))
]


def _measure(trial: Trial) -> dict[str, Array]:
    return {"errors": moving_errors(trial, trial.predicted)[0][sampled(trial)]}


def _normalised(case: Case, errors: Array) -> list[Finding]:
    """Whether a model that draws garbage follows its actions once they are scaled to -1..1.

    It need not become good: a rightly wired model could not follow such small actions at all.
    """
    task, own = case.setup.task, case.metrics.get("moving_error")
    is_wide = np.subtract(task.action_high, task.action_low).min(initial=np.inf) > 2 * FAR**2
    is_garbage = own is not None and (own.value or 0) > 1
    proposal = next(normalisations(task), None)
    if not (proposal and is_wide and is_garbage and task.branches > 1):
        return []
    rows = np.arange(min(len(errors), CONTEXTS // 2))
    pairs = (rows[:, None] + (0, 1)) % errors.shape[1]
    after, crossed = case.measure_again(functools.partial(_paired, proposal, pairs), rows)
    before = errors[rows[:, None], pairs].sum(axis=1)
    if max(interval(case, *ratios(after, other))[1] for other in (before, crossed)) >= 1:
        return []
    tried = Correction(case, proposal.cause, before, after, before, squared=False)
    return [tried.finding(proposal.cause, "frames")]


def _paired(proposal: Proposal, pairs: Array, trial: Trial) -> list[Array]:
    """The errors [C] of the branches `pairs[C,2]` against their own truth, and each other's."""
    answer, rows = ask(trial, pairs, proposal), np.arange(len(pairs))[:, None]
    return [moving_errors(trial, answer, (rows, at))[0].sum(1) for at in (pairs, pairs[:, ::-1])]


def _judge(case: Case) -> list[Finding]:
    answers = {case.verdict[question].answer for question in ("accurate", "looks_right")}
    if case.setup.sees_truth or not answers & {"no", "partly", "unsure"}:
        return []
    errors = case.measured["errors"]
    return confirmed(case, FrameErrors(errors), _PROPOSALS) or _normalised(case, errors)


DIAGNOSIS = Diagnosis(_judge, _measure, requires=("frames", "callable"), contexts=CONTEXTS)
