"""A model's opinion of candidates, over a window of their first steps."""

import attrs
import numpy as np

from wamprobe import Array, Candidates, Contexts, ModelError, PredictionError
from wamprobe.plugin import Predictor, Query, derive_seeds, tie_levels

_FRAME_BYTES = 2**30
"""Most bytes of frames in and out of one question."""


def query_at(first: Query, contexts: Contexts, candidates: Candidates) -> Query:
    """The episodes' `first` question, moved on to later contexts and other candidates.

    A context has one seed per round, so that a stochastic model's scores within it compare.
    """
    chunk = first.chunk.at(contexts, candidates)
    seeds = first.seeds
    if contexts.step:
        seeds = derive_seeds(seeds, "round", contexts.step) % 2**31
    return attrs.evolve(chunk.query(nfe=first.nfe), seeds=seeds)


def score(model: Predictor, query: Query, window: int) -> Array:
    """Scores [C,K] of the first `window` steps of each candidate."""

    def compute() -> dict[str, Array]:
        return {"scores": _score_in_parts(model, query, window)}

    # Simulating is slow too, so scores are saved for a resumed run whatever the model.
    return query.chunk.keeper.remember((model.id, "scores", query.key, window), compute)["scores"]


def _score_in_parts(model: Predictor, query: Query, window: int) -> Array:
    count = max(1, _FRAME_BYTES // _frame_bytes(model, query))
    parts = [
        attrs.evolve(query, actions=query.actions[:, part], names=query.names[:, part])
        for part in (slice(k, k + count) for k in range(0, query.names.shape[1], count))
    ]
    return np.hstack([_score(model, part, window) for part in parts])


def best_first(scores: Array) -> Array:
    """The candidates' positions, best first along the last axis; tied ones keep their order."""
    return np.argsort(-tie_levels(scores), axis=-1, kind="stable")


def _score(model: Predictor, query: Query, window: int) -> Array:
    if window == query.actions.shape[2]:
        return model.scores(query, model.ask(query, one_batch=True))
    if model.capabilities.scores:
        return _own_scores(model, attrs.evolve(query, actions=query.actions[:, :, :window]))
    # Asked for its usual horizon, and cut afterwards, so a model with a fixed horizon works.
    outputs = model.ask(query, one_batch=True)
    assert outputs.states is not None
    states = outputs.states[:, :, : window // model.capabilities.stride]
    return model.scores(query, attrs.evolve(outputs, states=states))


def _own_scores(model: Predictor, query: Query) -> Array:
    try:
        return model.scores(query, model.ask(query, one_batch=True))
    except (ModelError, PredictionError) as error:
        error.args = (
            f"{error}. It was asked about the episode's last {query.actions.shape[2]} steps; "
            "if its horizon is fixed, pass --full-windows",
        )
        raise


def _frame_bytes(model: Predictor, query: Query) -> int:
    """Per candidate, over all contexts."""
    capabilities = model.capabilities
    predicted = capabilities.frames * query.actions.shape[2] // capabilities.stride
    frames = capabilities.history + capabilities.wants_goal_frames + predicted
    pixels = sum(view.size[0] * view.size[1] for view in model.setup.views)
    return max(1, len(query.chunk) * frames * pixels * 3)
