"""`ignores-actions` and `wrong-futures`: frames or latents match no better than chance."""

import numpy as np

from wamprobe_core import Array, Case, Estimate, Finding, Trial
from wamprobe_metrics_causal._dependence import ads_effect
from wamprobe_metrics_causal._effects import divide
from wamprobe_metrics_causal._probes import SHUFFLED, probe_moves
from wamprobe_metrics_causal._spaces import FRAMES, WHOLE, Space

from .._evidence import Quantity
from .support import judged, too_few, under

NO_SPREAD = 0.02, 0.05
"""The predicted spread over the true one, and the most that its interval may reach."""
_CHANCE = 0.55, 0.7
ASSOCIATED = 0.03, 0.0
_CONSISTENT = 0.3
"""Futures that follow shuffled actions to within this share of their spread read the actions."""
_NAMES = ("separated", "spread", "separation", "association", "identification", "strays")


def measure(space: Space, trial: Trial) -> dict[str, Array]:
    if space not in judged(trial):
        return dict.fromkeys(_NAMES, np.full(len(trial.chunk), np.nan))
    effects = space.effects(trial)[WHOLE]
    strays = probe_moves(trial, space).get(SHUFFLED, np.full(len(trial.chunk), np.nan))
    arrays = (
        effects.separated.astype(np.float64),
        effects.relative(effects.predicted_separation),
        effects.true_separation,
        ads_effect(space, trial, effects).values,
        effects.identification(trial.chunk.candidates.noop),
        divide(strays, effects.predicted_separation, effects.predicted_separation > 0),
    )
    return dict(zip(_NAMES, arrays, strict=True))


def judge(space: Space, case: Case) -> list[Finding]:
    measured, prefix = under(space.noun, case.measured), space.prefix
    spread = Quantity(measured["spread"], measured["separation"])
    association = Quantity(measured["association"])
    if spread.below(*NO_SPREAD):
        text = f"It predicts the same {space.noun} whatever the action."
        return [ignores(case, text, {f"{prefix}action_dependence_ratio": spread})]

    label = f"{prefix}branch_identification"
    match = Quantity(measured["identification"], is_share=True)
    if not match.count or match.above(_CHANCE[0], 0.5):
        return []
    if match.interval[1] >= _CHANCE[1]:
        text = f"These contexts cannot show whether its {space.noun} beat chance."
        return [too_few(text, _as_in_profile(case, {label: match}))]
    associated = association.above(*ASSOCIATED) or Quantity(measured["strays"]).value < _CONSISTENT

    evidence = {f"{prefix}action_dependence_ratio": spread, label: match}
    if association.count:
        evidence[f"{prefix}ads_effect"] = association
    if association.count and not associated:
        text = f"Its {space.noun} differ between branches, but in ways unrelated to the action."
        return [ignores(case, text, evidence)]
    advice = (
        f"The overlap of {space.noun} cannot tell a poor model from a miswired one. Positions can: "
        f"{'add --metrics motion or read' if space is FRAMES else '--all says why none were read'}."
    )
    if space is FRAMES:
        advice += " Look at the frames too: the right motion in inverted colours reads the same."
    return [
        Finding(
            "wrong-futures",
            f"Its {space.noun} change from branch to branch, but match the true branch no better "
            "than chance.",
            _as_in_profile(case, evidence),
            check_next=advice,
        )
    ]


def ignores(case: Case, text: str, evidence: dict[str, Quantity]) -> Finding:
    advice = (
        "Check that batch.actions reaches the network, in the scale that it was trained on, and "
        "that the training data holds different actions from like states."
        if case.setup.capabilities.action_conditioned
        else "It declares that it is not action-conditioned, so it cannot compare candidates."
    )
    if not case.setup.answers_again:
        advice += " In files, check too that contexts and branches are in the suite's order."
    return Finding("ignores-actions", text, _as_in_profile(case, evidence), check_next=advice)


def _as_in_profile(case: Case, evidence: dict[str, Quantity]) -> dict[str, Estimate]:
    """A report must not give two intervals under one metric's name."""
    profile = {name: metric for name, metric in case.metrics.items() if metric.n}
    return {name: profile.get(name) or quantity.estimate() for name, quantity in evidence.items()}
