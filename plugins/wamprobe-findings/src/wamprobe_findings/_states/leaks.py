"""`not-repeatable` and the three `reads-` findings: what should not matter does.

Noise moves a probe's answer as a leak does. So where a probe saw a change, the model is asked once
more, as a control.
"""

import numpy as np

from wamprobe_core import Array, Case, Finding, Setup, Trial
from wamprobe_metrics_causal._probes import (
    MASKED,
    OTHER_GOAL,
    derangement,
    masked_actions,
    mean_moves,
    probe_moves,
    reorder,
)
from wamprobe_metrics_causal._spaces import WHOLE, Space

from .._evidence import Quantity
from .support import Measured

_SUSPECT = 0.05
"""A change below this share of the true separation needs no control."""
_LEAK = 0.2, 0.1
"""As a share of the true separation: the leak, and the least that its interval may reach."""
_UNSTEADY = 0.05, 0.02
"""The same for the change between two answers to one question."""
_OF_CHANGE = 1 / 3
"""The least share of the squared change that the leak, and not noise, must account for."""
_SYMPTOMS = (
    *("ignores-actions", "wrong-futures", "inaccurate", "noop-drift", "frozen-group"),
    *("weak-effect", "strong-effect", "time-offset", "relative-actions", "wrong-order"),
)


def measure(trial: Trial, space: Space | None) -> dict[str, Array]:
    """[C,3] per leak, squared: the leak, the whole change and the true separation, or zeros."""
    measured = dict.fromkeys([*_FINDINGS, "noise"], np.zeros((len(trial.chunk), 3)))
    if space is None or not (moves := probe_moves(trial, space)):
        return measured
    true = space.true_finals(trial)
    effects = space.compare(trial, true, true)[WHOLE]
    suspect = _SUSPECT * effects.true_separation.sum()
    noise = np.zeros(len(trial.chunk))
    if max(move.sum() for move in moves.values()) > suspect:
        first, again = (space.finals(trial, answer) for answer in (trial.predicted, trial.ask()))
        noise = mean_moves(first, again)[WHOLE] ** 2
    changes = {"noise": (noise, noise)}
    if MASKED in moves:
        leaks, changed = _when_masked(trial, space, suspect)
        changes |= {leak: (leaked, changed) for leak, leaked in leaks.items()}
    if OTHER_GOAL in moves:
        changes["goal"] = moves[OTHER_GOAL] ** 2 - noise, moves[OTHER_GOAL] ** 2
    for leak, sizes in changes.items():
        table = np.stack([*sizes, effects.true_separation**2], axis=1)
        measured[leak] = table * effects.separated[:, None]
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


def _unsteady(case: Case, sizes: Array) -> list[Finding]:
    noise = Quantity.ratio(sizes[:, 0], sizes[:, 2], case.episodes)
    if not (case.setup.capabilities.deterministic_seed and noise.above(*np.square(_UNSTEADY))):
        return []
    size = noise.root()
    return [
        Finding(
            "not-repeatable",
            "It does not repeat itself: asked the same batch again, with the same seeds, its "
            f"futures move by {size.value:.0%} of the true separation.",
            {"move between two answers, over the true separation": size},
            check_next="Reset any hidden state or cache in each call, switch dropout off, and draw "
            "noise from batch.seeds. If it cannot be seeded, declare deterministic_seed=False.",
            explains=(*_SYMPTOMS, "reads-batch-position") * (noise.value > _LEAK[0] ** 2),
        )
    ]


def judge(case: Case, measured: Measured) -> list[Finding]:
    findings = _unsteady(case, measured["noise"])
    # What a model remembers of earlier calls differs from probe to probe, and passes for a leak.
    allowance = measured["noise"][:, 0] * len(findings)
    for leak, (name, text, label, advice) in _FINDINGS.items():
        leaked, changed, separation = measured[leak].T
        squared = Quantity.ratio(leaked - allowance, separation, case.episodes)
        if leaked.sum() > _OF_CHANGE * changed.sum() and squared.above(*np.square(_LEAK)):
            size = squared.root()
            symptoms = () if is_noise(case.setup, name) else _SYMPTOMS
            findings.append(Finding(name, text.format(size.value), {label: size}, advice, symptoms))
    return findings
