"""Planning: a model scores candidates, and a planner searches for the best of them."""

from collections.abc import Callable

import attrs
import numpy as np

from wamprobe.plugin import latent_bytes
from wamprobe_core import Array, Candidates, Contexts, ModelError, PredictionError, Task, uniform
from wamprobe_core.plugin import Predictor, Query, derive_seeds, normal, tie_levels

from ._contract import Contract
from ._moments import Moment
from ._roles import is_simulator

_FRAME_BYTES = 2**30
"""The most bytes of input and output frames in one query."""
_LATENT_BYTES = 2**27
"""The most bytes of latents in one answer. It is lower, as an answer is copied a few times."""
_SMOOTHING = 0.25
"""The share of a category's probability that is kept at each refit, so that none dies out."""


def plan(contract: Contract, model: Predictor, moment: Moment) -> tuple[Array, Array]:
    """The start [C,T,A] of the plan that `model` scores highest, and its candidate's index [C]."""
    task, contexts = moment.task, moment.contexts

    def rate(candidates: Candidates) -> Array:
        return score(model, moment.query(candidates), contract.window(contexts.step))

    if contract.planner == "cem":
        tried, scores = _cross_entropy(task, contract, contexts, rate)
    else:
        candidates = task.candidates(contexts, contract.candidates)
        tried, scores = candidates.actions, rate(candidates)
    chosen = best_first(scores)[:, 0]
    return tried[np.arange(len(contexts)), chosen, : contract.rounds[contexts.step]], chosen


def best_first(scores: Array) -> Array:
    """The candidates' positions, best first along the last axis; tied ones keep their order."""
    return np.argsort(-tie_levels(scores), axis=-1, kind="stable")


def score(model: Predictor, query: Query, window: int) -> Array:
    """Scores [C,K] of the first `window` steps of each candidate."""

    def in_parts() -> dict[str, Array]:
        count, scores = _candidates_that_fit(model, query), []
        for part in (slice(k, k + count) for k in range(0, query.names.shape[1], count)):
            asked = attrs.evolve(query, actions=query.actions[:, part], names=query.names[:, part])
            scores.append(_score_window(model, asked, window))
        return {"scores": np.hstack(scores)}

    # Simulating is slow too, so scores are saved for a resumed run whatever the model.
    return query.chunk.cache.remember((model.id, "scores", query.key, window), in_parts)["scores"]


def _candidates_that_fit(model: Predictor, query: Query) -> int:
    wants = model.capabilities
    predicted = wants.frames * query.actions.shape[2] // wants.stride
    pixels = sum(view.size[0] * view.size[1] for view in model.setup.views)
    frame_bytes = 3 * pixels * (wants.history + wants.wants_goal_frames + predicted)
    rows = min(
        _FRAME_BYTES // (frame_bytes or 1), _LATENT_BYTES // (latent_bytes(model, query) or 1)
    )
    return max(1, rows // len(query.chunk))


def _score_window(model: Predictor, query: Query, window: int) -> Array:
    if window == query.actions.shape[2]:
        return model.scores(query, model.ask(query, one_batch=True))
    cut = attrs.evolve(query, actions=query.actions[:, :, :window])
    if not (model.capabilities.scores or is_simulator(model.setup)):
        # The whole horizon is predicted and then cut, so that a model with a fixed horizon works.
        outputs = model.ask(query, one_batch=True).first(window // model.capabilities.stride)
        return model.scores(cut, outputs)
    try:
        return model.scores(cut, model.ask(cut, one_batch=True))
    except (ModelError, PredictionError) as error:
        if not is_simulator(model.setup):
            advice = "if its horizon is fixed, pass --full-windows"
            error.args = (
                f"{error}. It was asked about the episode's last {window} steps; {advice}",
            )
        raise


def _cross_entropy(
    task: Task, contract: Contract, contexts: Contexts, rate: Callable[[Candidates], Array]
) -> tuple[Array, Array]:
    """The actions [C,K,T,A] and scores [C,K] of all that the cross-entropy method tries.

    Controls are constant within each segment. A discrete action has a probability for each category
    in place of a mean and a spread. Each iteration's first candidate is the likeliest.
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
        draws = uniform(seeds, "categories", (*shape[:2], len(discrete), 1))
        choices = (draws > chances.cumsum(axis=-1)).sum(axis=-1)
        choices[:, 0] = chances[:, 0].argmax(axis=-1)
        actions = np.array(task.actions_from_controls(contexts, controls[:, :, segment]))
        actions[..., discrete] = np.minimum(low + choices[:, :, segment], high)
        tried.append(actions)
        scores.append(rate(Candidates(actions, names)))
        elites = rows[:, None], best_first(scores[-1])[:, : contract.elites]
        mean, sigma = (fit(controls[elites], axis=1, keepdims=True) for fit in (np.mean, np.std))
        chosen = (choices[elites][..., None] == categories).mean(axis=1, keepdims=True)
        chances = _SMOOTHING * chances + (1 - _SMOOTHING) * chosen
    return np.hstack(tried), np.hstack(scores)
