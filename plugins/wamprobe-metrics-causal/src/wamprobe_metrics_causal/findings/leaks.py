"""`reads-action-name` and `reads-goal`: the answer changes with what should not matter.

Sampling noise moves a probe's answer as a leak does. So where a probe saw a change, the model is
asked once more, as a control.
"""

import numpy as np

from wamprobe import Array, Finding, Trial

from ..effects import Effects
from ..probes import answers, derangement, masked_actions, mean_moves, reorder
from ..spaces import WHOLE, Space
from .support import Measured, ratio

_SUSPECT = 0.05
"""A change below this share of the true separation needs no control."""
_LEAK = 0.2, 0.1
"""As a share of the true separation: the leak, and the least that its interval may reach."""
_SYMPTOMS = ("ignores-actions", "wrong-futures", "weak-effect", "noop-drift", "too-few-contexts")


def measure(trial: Trial, space: Space | None) -> dict[str, Array]:
    """[C,2] per leak: its squared size, and the squared true separation; 0 where not probed."""
    measured = dict.fromkeys(("name", "goal"), np.zeros((len(trial.chunk), 2)))
    if space is not None:
        effects = space.effects(trial)[WHOLE]
        for leak, change, size in (("name", "masked", _by_name), ("goal", "goal", _by_goal)):
            if change in answers(trial):
                both = np.stack([size(trial, space, effects), effects.true_separation**2], axis=1)
                measured[leak] = both * effects.separated[:, None]
    return measured


def _by_name(trial: Trial, space: Space, effects: Effects) -> Array:
    """The part of the spread under masked actions that changes places with the names."""
    masked = space.finals(trial, answers(trial)["masked"])
    spread = space.compare(trial, masked, masked)[WHOLE].predicted_separation
    if spread.sum() <= _SUSPECT * effects.true_separation.sum():
        return np.zeros(len(spread))
    sources = derangement(trial)
    renamed = trial.ask(actions=masked_actions(trial), names=reorder(trial.query.names, sources))
    expected = {name: reorder(part, sources) for name, part in masked.items()}
    return np.asarray(
        space.compare(trial, space.finals(trial, renamed), expected)[WHOLE].dp_dy.mean(axis=1)
    )


def _by_goal(trial: Trial, space: Space, effects: Effects) -> Array:
    """The move that another goal causes, beyond that of asking again."""
    first = space.finals(trial, trial.predicted)
    move = mean_moves(first, space.finals(trial, answers(trial)["goal"]))[WHOLE]
    if move.sum() <= _SUSPECT * effects.true_separation.sum():
        return np.zeros(len(move))
    return np.asarray(move**2 - mean_moves(first, space.finals(trial, trial.ask()))[WHOLE] ** 2)


_FINDINGS = {
    "name": (
        "reads-action-name",
        "It answers from the action's name: with the same actions in every branch, the names alone "
        "spread its futures by {:.0%} of the true separation.",
        "spread that follows the names, over the true separation",
        "Keep batch.action_names out of the model's input. A planner's candidates have no names.",
    ),
    "goal": (
        "reads-goal",
        "It answers from the goal: with the same state and actions, another goal moves its future "
        "by {:.0%} of the true separation.",
        "move that the goal causes, over the true separation",
        "A model trained on successful episodes alone can learn that every action reaches the "
        "goal. Keep the goal out of the dynamics, or train on failures too.",
    ),
}


def judge(measured: Measured) -> list[Finding]:
    findings = []
    for leak, sizes in measured.items():
        if (squared := ratio(*sizes.T)).above(*np.square(_LEAK)):
            name, text, label, advice = _FINDINGS[leak]
            size = squared.root()
            findings.append(
                Finding(name, text.format(size.value), {label: size}, advice, _SYMPTOMS)
            )
    return findings
