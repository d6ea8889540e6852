"""A model's scores for candidates, over a window of their first steps."""

import attrs
import numpy as np

from wamprobe.plugin import latent_bytes
from wamprobe_core import Array, Candidates, ModelError, PredictionError
from wamprobe_core.plugin import Predictor, Query, tie_levels

from ._baselines import is_simulator
from ._moments import Moment

_FRAME_BYTES = 2**30
"""The most bytes of input and output frames in one query."""
_LATENT_BYTES = 2**27
"""The most bytes of latents in one answer. It is lower, as an answer is copied a few times."""


def score(model: Predictor, moment: Moment, candidates: Candidates, window: int) -> Array:
    """Scores [N,K] of the first `window` steps of each candidate."""
    query = moment.query(candidates)

    def compute() -> dict[str, Array]:
        return {"scores": _score_in_parts(model, query, window)}

    # Simulating is slow too, so scores are saved for a resumed run whatever the model.
    return query.chunk.cache.remember((model.id, "scores", query.key, window), compute)["scores"]


def best_first(scores: Array) -> Array:
    """The candidates' positions, best first along the last axis; tied ones keep their order."""
    return np.argsort(-tie_levels(scores), axis=-1, kind="stable")


def _score_in_parts(model: Predictor, query: Query, window: int) -> Array:
    latents = max(1, len(query.chunk) * latent_bytes(model, query))
    count = max(1, min(_FRAME_BYTES // _frame_bytes(model, query), _LATENT_BYTES // latents))
    parts = [
        attrs.evolve(query, actions=query.actions[:, part], names=query.names[:, part])
        for part in (slice(k, k + count) for k in range(0, query.names.shape[1], count))
    ]
    return np.hstack([_score(model, part, window) for part in parts])


def _score(model: Predictor, query: Query, window: int) -> Array:
    if window == query.actions.shape[2]:
        return model.scores(query, model.ask(query, one_batch=True))
    cut = attrs.evolve(query, actions=query.actions[:, :, :window])
    if is_simulator(model):
        return model.scores(cut, model.ask(cut, one_batch=True))
    if model.capabilities.scores:
        return _own_scores(model, cut)
    # The whole horizon is predicted and then cut, so that a model with a fixed horizon works.
    outputs = model.ask(query, one_batch=True).first(window // model.capabilities.stride)
    return model.scores(cut, outputs)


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
    """The bytes of the frames in and out for one candidate, over all contexts."""
    capabilities = model.capabilities
    predicted = capabilities.frames * query.actions.shape[2] // capabilities.stride
    frames = capabilities.history + capabilities.wants_goal_frames + predicted
    pixels = sum(view.size[0] * view.size[1] for view in model.setup.views)
    return max(1, len(query.chunk) * frames * pixels * 3)
