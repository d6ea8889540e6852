"""The planners. Each gives the best actions [C,T,A] it found, and which candidate [C] they were."""

from collections.abc import Callable

import numpy as np

from wamprobe_core import Array, Candidates, Contexts, Task
from wamprobe_core.plugin import Predictor, derive_seeds, normal

from ._contract import Contract
from ._moments import Moment
from ._playing import Controller, Move
from ._scoring import best_first, score

Rate = Callable[[Candidates], Array]
"""Scores [C,K] of candidates."""


def from_candidates(
    task: Task, contract: Contract, contexts: Contexts, rate: Rate
) -> tuple[Array, Array]:
    """The best of the task's own candidates, which are drawn anew for every step."""
    candidates = task.candidates(contexts, contract.candidates)
    chosen = best_first(rate(candidates))[:, 0]
    return candidates.actions[np.arange(len(contexts)), chosen], chosen


def cross_entropy(
    task: Task, contract: Contract, contexts: Contexts, rate: Rate
) -> tuple[Array, Array]:
    """The cross-entropy method, over controls that are constant within each segment.

    Each iteration's first candidate is its mean. Candidates are counted on through the iterations.
    """
    shape = (contract.candidates, contract.segments, task.spec.action_size)
    segment = np.arange(contract.horizon) * contract.segments // contract.horizon
    names = np.array([f"cem-{number}" for number in range(contract.candidates)])
    rows = np.arange(len(contexts))
    mean = np.zeros((len(contexts), 1, *shape[1:]))
    sigma = np.full_like(mean, contract.sigma)
    tried, scores = [], []
    for iteration in range(contract.iterations):
        noise = normal(derive_seeds(contexts.seeds, contexts.step, iteration), "cem", shape)
        noise[:, 0] = 0
        controls = (mean + sigma * noise).clip(-1, 1)
        tried.append(task.actions_from_controls(contexts, controls[:, :, segment]))
        scores.append(rate(Candidates(tried[-1], names)))
        elites = controls[rows[:, None], best_first(scores[-1])[:, : contract.elites]]
        mean, sigma = elites.mean(axis=1, keepdims=True), elites.std(axis=1, keepdims=True)
    chosen = best_first(np.hstack(scores))[:, 0]
    return np.hstack(tried)[rows, chosen], chosen


def plan_with(contract: Contract, model: Predictor) -> Controller:
    """The controller that executes the start of the plan that `model` scores highest."""
    planner = cross_entropy if contract.planner == "cem" else from_candidates
    rounds = {round_.step: round_ for round_ in contract.rounds}

    def move(moment: Moment) -> Move:
        round_ = rounds[moment.contexts.step]

        def rate(candidates: Candidates) -> Array:
            return score(model, moment, candidates, round_.window)

        actions, chosen = planner(moment.task, contract, moment.contexts, rate)
        return Move(actions[:, : round_.execute], chosen)

    return move
