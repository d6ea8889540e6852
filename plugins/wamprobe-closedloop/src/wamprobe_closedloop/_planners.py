"""The planners. Each gives the best actions [C,T,A] it found, and their candidate's index [C]."""

from collections.abc import Callable

import numpy as np

from wamprobe_core import Array, Candidates, Contexts, Task, uniform
from wamprobe_core.plugin import Predictor, derive_seeds, normal

from ._contract import Contract
from ._moments import Moment
from ._playing import Controller, Move
from ._scoring import best_first, score

_SMOOTHING = 0.25
"""The share of a category's probability that is kept at each refit, so that none dies out."""
Rate = Callable[[Candidates], Array]
"""Gives the scores [C,K] of candidates."""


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

    A discrete action has a probability for each category in place of a mean and a spread. Each
    iteration's first candidate is the likeliest. Candidates are numbered across all iterations.
    """
    shape = (contract.candidates, contract.segments, task.spec.action_size)
    segment = np.arange(contract.horizon) * contract.segments // contract.horizon
    names = np.array([f"cem-{number}" for number in range(contract.candidates)])
    rows = np.arange(len(contexts))
    mean = np.zeros((len(contexts), 1, *shape[1:]))
    sigma = np.full_like(mean, contract.sigma)
    discrete = list(task.spec.discrete_actions)
    low, high = np.take(task.spec.action_low, discrete), np.take(task.spec.action_high, discrete)
    categories = np.arange((high - low).max(initial=0) + 1)
    chances = (categories <= (high - low)[:, None]) / (high - low + 1)[:, None]
    chances = np.broadcast_to(chances, (*mean.shape[:3], *chances.shape))
    tried, scores = [], []
    for iteration in range(contract.iterations):
        seeds = derive_seeds(contexts.seeds, contexts.step, iteration)
        noise = normal(seeds, "cem", shape)
        noise[:, 0] = 0
        controls = (mean + sigma * noise).clip(-1, 1)
        choices = _draw_categories(chances, seeds, contract.candidates)
        actions = np.array(task.actions_from_controls(contexts, controls[:, :, segment]))
        actions[..., discrete] = np.minimum(low + choices[:, :, segment], high)
        tried.append(actions)
        scores.append(rate(Candidates(actions, names)))
        elites = rows[:, None], best_first(scores[-1])[:, : contract.elites]
        mean, sigma = (fit(controls[elites], axis=1, keepdims=True) for fit in (np.mean, np.std))
        chosen = (choices[elites][..., None] == categories).mean(axis=1, keepdims=True)
        chances = _SMOOTHING * chances + (1 - _SMOOTHING) * chosen
    chosen = best_first(np.hstack(scores))[:, 0]
    return np.hstack(tried)[rows, chosen], chosen


def _draw_categories(chances: Array, seeds: Array, count: int) -> Array:
    """Categories [C,count,segments,A] by `chances[C,1,segments,A,N]`. The first is likeliest."""
    draws = uniform(seeds, "categories", (count, *chances.shape[2:4], 1))
    choices = (draws > chances.cumsum(axis=-1)).sum(axis=-1)
    choices[:, 0] = chances[:, 0].argmax(axis=-1)
    return np.asarray(choices)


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
