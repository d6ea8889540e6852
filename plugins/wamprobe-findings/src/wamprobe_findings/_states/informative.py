"""`uninformative-task` and `collapsed-latents`, which leave nothing to judge; `scores-reversed`."""

import numpy as np

from wamprobe_core import Array, Case, Finding, Trial
from wamprobe_core.plugin import MIN_SAMPLES
from wamprobe_metrics_causal._effects import Effects, divide, dot, length, masked_mean
from wamprobe_metrics_causal._ranking import Ranking, true_ranking
from wamprobe_metrics_causal.plugin import (
    FRAMES,
    LATENT_ROUNDING,
    LATENTS,
    WHOLE,
    Space,
    coordinates,
    resolution,
)

from .._corrections import try_correction
from .._evidence import Quantity
from .support import Measured, judged, too_few

_HARDLY = 0.2, 0.5
"""The share of contexts whose branches differ, and the most that its interval may reach."""
_ENOUGH = 30
"""So many contexts with differing branches allow a verdict, whatever their share."""
_ALIKE = 1e-4
"""Two latents are alike within this share of their length."""
_MOST = 0.5, 0.3


def measure_returns(trial: Trial) -> dict[str, Array]:
    """[C]: whether the true returns differ, and the rank correlation of the scores with them."""
    if trial.setup.lacks(["ranking", "branches"]):
        return {}
    true, scores = true_ranking(trial), Ranking.of(trial.scores)
    left, right = true.centred_ranks, scores.centred_ranks
    agreement = divide(dot(left, right), length(left) * length(right), true.varies & scores.varies)
    return {"varies": true.varies.astype(np.float64), "agreement": agreement}


def _hardly(share: Quantity) -> bool:
    return np.nansum(share.values) < _ENOUGH and share.below(*_HARDLY)


def _few(share: Quantity) -> str:
    return f"only {share.value:.0%}" if share.value else "none"


def _reversed(case: Case, agreement: Array) -> list[Finding]:
    # One less the correlation is the squared error of the ranks. Negating the scores negates it.
    negated = try_correction(1 - agreement, {"negated": 1 + agreement}, case.episodes)
    if not (case.setup.scores_itself and negated.works):
        return []
    return [
        Finding(
            "scores-reversed",
            "Its scores are reversed: it ranks the worse actions higher.",
            {"rank correlation with the true returns": Quantity(agreement).estimate()},
            check_next="A score or reward is better when higher, and a cost when lower. Return "
            "minus the cost as the score. If their sign is right, check that of the actions.",
        )
    ]


def judge_returns(case: Case, measured: Measured) -> list[Finding]:
    if not measured:
        return []
    if not _hardly(share := Quantity(measured["varies"], is_share=True)):
        return _reversed(case, measured["agreement"])
    return [
        Finding(
            "uninformative-task",
            "Its choice of action cannot be judged here: the branches differ in return in "
            f"{_few(share)} of the contexts.",
            {"share of contexts whose true returns differ": share.estimate()},
            check_next="Do not read a regret of 0 as skill. Use a denser return, a longer horizon "
            "or candidates that reach the object.",
        )
    ]


def judge_futures(space: Space, measured: Measured) -> list[Finding]:
    share = Quantity(measured["separated"], is_share=True)
    evidence = f"share of contexts whose true {space.noun} differ"
    if _hardly(share):
        return [
            Finding(
                "uninformative-task",
                f"It cannot be judged here: the true {space.noun} differ between the branches in "
                f"{_few(share)} of the contexts.",
                {evidence: share.estimate()},
                check_next="Check that each branch executes its own actions. Then use larger or "
                "more varied actions, or a longer horizon.",
            )
        ]
    if (count := round(float(np.nansum(share.values)))) < MIN_SAMPLES:
        text = f"A verdict needs {MIN_SAMPLES} contexts whose "
        f"true {space.noun} differ, and has {count}."
        return [too_few(text, {evidence: share.estimate()})]
    return []


def _truly_different(trial: Trial) -> Array | None:
    """[C,P]: the pairs that an encoder should tell apart, if anything but latents says so."""
    if trial.setup.encodes_frames and trial.setup.views:
        if FRAMES in judged(trial):
            return FRAMES.effects(trial)[WHOLE].counted
        frames = FRAMES.true_finals(trial)
        return FRAMES.compare(trial, frames, frames)[WHOLE].counted
    if groups := trial.task.position_groups:
        finals = coordinates(trial.true_states[:, :, -1], groups)
        return Effects.between(finals, finals, resolution(trial.chunk, groups)).counted
    return None


def measure_collapse(trial: Trial) -> dict[str, Array]:
    different = _truly_different(trial) if LATENTS in judged(trial) else None
    if different is None:
        return {"alike": np.full(len(trial.chunk), np.nan)}
    latents = LATENTS.effects(trial)[WHOLE]
    alike = latents.dy <= _ALIKE / LATENT_ROUNDING * latents.zero[:, None]
    return {"alike": masked_mean(alike.astype(np.float64), different)}


def judge_collapse(measured: Measured) -> list[Finding]:
    if not (alike := Quantity(measured["alike"], is_share=True)).above(*_MOST):
        return []
    return [
        Finding(
            "collapsed-latents",
            f"It encodes {alike.value:.0%} of the pairs of different true futures alike, so its "
            "latents cannot show what an action does.",
            {"share of different futures with the same latent": alike.estimate()},
            check_next="Look at the encoder's variance over a batch, its input scaling and its "
            "weights. A predictor scores a tiny loss on a collapsed encoder.",
        )
    ]
