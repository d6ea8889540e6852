"""`reads-action-name`, `reads-batch-position`, `reads-goal`: what should not matter does.

Sampling noise moves a probe's answer as a leak does. So where a probe saw a change, the model is
asked once more, as a control.
"""

import numpy as np

from wamprobe import Array, Finding, Setup, Trial

from .._probes import MASKED, OTHER_GOAL, derangement, masked_actions, mean_moves, reorder
from .._spaces import WHOLE, Space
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
    measured = dict.fromkeys(_FINDINGS, np.zeros((len(trial.chunk), 3)))
    if space is not None:
        effects = space.effects(trial)[WHOLE]
        suspect = _SUSPECT * effects.true_separation.sum()
        for probe, control in ((MASKED, _when_masked), (OTHER_GOAL, _by_goal)):
            if trial.has(probe):
                leaks, changed = control(trial, space, suspect)
                for leak, leaked in leaks.items():
                    sizes = np.stack([leaked, changed, effects.true_separation**2], axis=1)
                    measured[leak] = sizes * effects.separated[:, None]
    return measured


def _when_masked(trial: Trial, space: Space, suspect: float) -> tuple[Measured, Array]:
    """Of the spread under masked actions, what moves with the names, and what stays in its row."""
    masked = space.finals(trial, MASKED(trial))
    spread = space.compare(trial, masked, masked)[WHOLE]
    leaks = dict.fromkeys(("name", "position"), np.zeros(len(trial.chunk)))
    if spread.predicted_separation.sum() > suspect:
        sources = derangement(trial)
        names = reorder(trial.query.names, sources)
        renamed = space.finals(trial, trial.ask(actions=masked_actions(trial), names=names))
        moved = {name: reorder(part, sources) for name, part in masked.items()}
        for leak, expected in (("name", moved), ("position", masked)):
            followed = space.compare(trial, renamed, expected)[WHOLE]
            leaks[leak] = np.nan_to_num(followed.gain()[0]) * spread.predicted_separation**2
    return leaks, spread.predicted_separation**2


def _by_goal(trial: Trial, space: Space, suspect: float) -> tuple[Measured, Array]:
    """Of the move under another goal, the leak is what exceeds that of simply asking again."""
    first = space.finals(trial, trial.predicted)
    move = mean_moves(first, space.finals(trial, OTHER_GOAL(trial)))[WHOLE]
    again = move
    if move.sum() > suspect:
        again = mean_moves(first, space.finals(trial, trial.ask()))[WHOLE]
    return {"goal": move**2 - again**2}, move**2


_FINDINGS = {
    "name": (
        "reads-action-name",
        "It answers from the action's name: with the same actions in every branch, the names alone "
        "spread its futures by {:.0%} of the true separation.",
        "spread that follows the names, over the true separation",
        "Keep batch.action_names out of the model's input. A planner's candidates have no names.",
    ),
    "position": (
        "reads-batch-position",
        "Its answer depends on the row's place in the batch: with the same actions in every "
        "branch, the place alone spreads its futures by {:.0%} of the true separation.",
        "spread that stays with the rows, over the true separation",
        "Run `wamprobe check` on it. Look for sorting or reshaping of rows, a row index used as an "
        "input, or one noise stream for the whole batch in place of one per entry of batch.seeds.",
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


def is_noise(setup: Setup, finding: str) -> bool:
    """A sampler that reads its position draws noise once per batch, which explains nothing else."""
    return finding == "reads-batch-position" and setup.capabilities.stochastic


def judge(setup: Setup, measured: Measured) -> list[Finding]:
    findings = []
    for leak, sizes in measured.items():
        leaked, changed, separation = sizes.T
        squared = ratio(leaked, separation)
        if leaked.sum() > _OF_CHANGE * changed.sum() and squared.above(*np.square(_LEAK)):
            name, text, label, advice = _FINDINGS[leak]
            size = squared.root()
            symptoms = () if is_noise(setup, name) else _SYMPTOMS
            findings.append(Finding(name, text.format(size.value), {label: size}, advice, symptoms))
    return findings
