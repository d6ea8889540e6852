"""`reads-action-name` and `reads-goal`: the answer changes with what should not matter.

Sampling noise moves a probe's answer as a leak does. So where a probe saw a change, the model is
asked once more, as a control.
"""

import numpy as np

from wamprobe import Array, Finding, Trial

from ..probes import answers, derangement, masked_actions, mean_moves, reorder
from ..spaces import WHOLE, Space
from .support import Measured, ratio

_SUSPECT = 0.05
"""A change below this share of the true separation needs no control."""
_LEAK = 0.2, 0.1
"""As a share of the true separation: the leak, and the least that its interval may reach."""
_OF_CHANGE = 1 / 3
"""The least share of the squared change that the leak, and not noise, must account for."""
_SYMPTOMS = ("ignores-actions", "wrong-futures", "weak-effect", "noop-drift")


def measure(trial: Trial, space: Space | None) -> dict[str, Array]:
    """[C,3] per leak, squared: the leak, the whole change and the true separation, or zeros."""
    measured = dict.fromkeys(("name", "goal"), np.zeros((len(trial.chunk), 3)))
    if space is not None:
        effects = space.effects(trial)[WHOLE]
        suspect = _SUSPECT * effects.true_separation.sum()
        for leak, change, size in (("name", "masked", _by_name), ("goal", "goal", _by_goal)):
            if change in answers(trial):
                sizes = np.stack([*size(trial, space, suspect), effects.true_separation**2], axis=1)
                measured[leak] = sizes * effects.separated[:, None]
    return measured


def _by_name(trial: Trial, space: Space, suspect: float) -> tuple[Array, Array]:
    """Of the spread under masked actions, the leak is what changes places with the names."""
    masked = space.finals(trial, answers(trial)["masked"])
    spread = space.compare(trial, masked, masked)[WHOLE]
    leak = np.zeros(len(trial.chunk))
    if spread.predicted_separation.sum() > suspect:
        sources = derangement(trial)
        names = reorder(trial.query.names, sources)
        renamed = space.finals(trial, trial.ask(actions=masked_actions(trial), names=names))
        expected = {name: reorder(part, sources) for name, part in masked.items()}
        followed = space.compare(trial, renamed, expected)[WHOLE]
        leak = np.nan_to_num(followed.gain()[0]) * spread.predicted_separation**2
    return leak, spread.predicted_separation**2


def _by_goal(trial: Trial, space: Space, suspect: float) -> tuple[Array, Array]:
    """Of the move under another goal, the leak is what exceeds that of simply asking again."""
    first = space.finals(trial, trial.predicted)
    move = mean_moves(first, space.finals(trial, answers(trial)["goal"]))[WHOLE]
    again = move
    if move.sum() > suspect:
        again = mean_moves(first, space.finals(trial, trial.ask()))[WHOLE]
    return move**2 - again**2, move**2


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
        leaked, changed, separation = sizes.T
        squared = ratio(leaked, separation)
        if leaked.sum() > _OF_CHANGE * changed.sum() and squared.above(*np.square(_LEAK)):
            name, text, label, advice = _FINDINGS[leak]
            size = squared.root()
            findings.append(
                Finding(name, text.format(size.value), {label: size}, advice, _SYMPTOMS)
            )
    return findings
