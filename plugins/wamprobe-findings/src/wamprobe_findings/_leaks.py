"""`not-repeatable` and the three `reads-` findings: irrelevant inputs change the answer.

Noise moves a probe's answer as a leak does. So where a probe saw a change, the model is asked once
more, as a control.
"""

import attrs
import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Trial
from wamprobe_core.plugin import PREDICTION, Need
from wamprobe_metrics_causal import plugin as causal
from wamprobe_metrics_causal.plugin import MASKED, OTHER_GOAL, WHOLE, Space, reorder

from . import _cards as cards
from ._evidence import exceeds, mean, ratios, shown

_UNSTEADY = 0.05
"""The least change that counts, as a share of the true separation between branches."""
_LEAK = 0.2
"""The least change that counts as a leak, as the same share."""
_LEAKS = {
    "name": (
        cards.READS_ACTION_NAME,
        "It answers from the action's name: with the same actions in every branch, the names alone "
        "spread its futures",
    ),
    "position": (
        cards.READS_BATCH_POSITION,
        "Its answer depends on the row's place in the batch: with the same actions in every "
        "branch, the place alone spreads its futures",
    ),
    "goal": (
        cards.READS_GOAL,
        "It answers from the goal: with the same state and actions, another goal moves its future",
    ),
}


def _probed(trial: Trial) -> Space | None:
    """The output in which leaks are sought. Frames and latents need a truth that was rendered."""
    setup = trial.setup
    is_rendered = set(setup.views) <= set(trial.chunk.views)
    spaces = (s for s in causal.SPACES if not (setup.lacks([s.noun]) or s.skip(setup)))
    return next((space for space in spaces if space is causal.STATES or is_rendered), None)


def _probe(trial: Trial) -> None:
    """A leak can look like other faults, so the probes run whichever metrics were chosen."""
    if _probed(trial):
        causal.ask_all(trial)


def _sees_change(trial: Trial) -> bool:
    return bool(_probed(trial)) and trial.shared(causal.sees_change)


def _measure(trial: Trial) -> dict[str, Array]:
    """[C]: the squared true separation, and the squared change that each leak or noise makes."""
    measured = dict.fromkeys([*_LEAKS, "noise", "separation"], np.zeros(len(trial.chunk)))
    if not ((space := _probed(trial)) and (moves := causal.probe_moves(trial, space))):
        return measured
    true = space.true_finals(trial)
    effects = space.compare(trial, true, true)[WHOLE]
    measured["separation"] = effects.true_separation**2 * effects.separated
    least = _UNSTEADY * effects.true_separation.sum()
    if max(move.sum() for move in moves.values()) > least:
        first, again = (space.finals(trial, answer) for answer in (trial.answer, trial.ask()))
        measured["noise"] = causal.mean_moves(first, again)[WHOLE] ** 2
    if OTHER_GOAL in moves:
        measured["goal"] = moves[OTHER_GOAL] ** 2
    if MASKED in moves:
        measured |= _when_masked(trial, space, least)
    return measured


def _when_masked(trial: Trial, space: Space, least: float) -> dict[str, Array]:
    """Split the spread under masked actions into the parts due to names and to row position."""
    masked = space.finals(trial, MASKED(trial))
    spread = space.compare(trial, masked, masked)[WHOLE].predicted_separation
    if spread.sum() <= least:
        return {}
    sources = causal.derangement(trial)
    names = reorder(trial.query.names, sources)
    renamed = space.finals(trial, trial.ask(actions=causal.masked_actions(trial), names=names))
    moved = {name: reorder(part, sources) for name, part in masked.items()}
    return {
        leak: np.nan_to_num(space.compare(trial, renamed, expected)[WHOLE].gain()[0]) * spread**2
        for leak, expected in (("name", moved), ("position", masked))
    }


def _judge(case: Case) -> list[Finding]:
    model, noise, findings = case.setup.capabilities, case.measured["noise"], []
    unsteady = cards.NOT_REPEATABLE
    if mean(*ratios(noise, case.measured["separation"])) > _LEAK**2:
        unsteady = attrs.evolve(unsteady, hides=cards.READS_GOAL.hides)
    text = "It does not repeat itself: asked again with the same batch and seeds, its futures move"
    tests = [(unsteady, text, noise, _UNSTEADY)] if model.deterministic_seed else []
    for leak, (card, text) in _LEAKS.items():
        if leak == "position" and model.stochastic:  # It only draws its noise once per batch.
            card = attrs.evolve(card, hides=(), limits={})
        # Two noisy answers differ as much as a probe's does, so a leak must exceed that twice.
        tests.append((card, text, case.measured[leak] - 2 * noise, _LEAK))
    for card, text, squares, limit in tests:
        values, weights = ratios(squares, case.measured["separation"])
        if exceeds(case, limit**2, values, weights):
            size = f"{mean(values, weights) ** 0.5:.0%} of the true separation between branches"
            evidence = {"that share, squared": shown(case, values, weights)}
            findings.append(Finding(card, f"{text} by {size}.", evidence))
    return findings


DIAGNOSIS = Diagnosis(
    _judge,
    _measure,
    requires=("action_conditioned", "callable", "branches"),
    needs=(PREDICTION, Need(_probe, probe=True, sees_change=_sees_change)),
    contexts=256,
)
