"""Fits chunks to a model's latents, whose size is known only once it has been asked."""

import attrs

from .._api.chunk import Chunk
from .._api.trial import Trial
from .plan import Plan
from .session import Session

_LATENT_BYTES = 32 * 2**20
"""Of one answer on a chunk. The truth, the probes and the metrics' work take ten times more."""


def fitted_plan(session: Session) -> Plan:
    """The session's plan, with chunks that are small enough. It costs one row per latent model."""
    plan, evaluation = session.plan, session.evaluation
    models = [e.predictor for e in session.entrants if e.predictor.capabilities.latents]
    if not models or evaluation.chunk_size or max(map(len, plan.spans)) == 1:
        return plan
    chunk = Chunk.make(session.task, evaluation.seed, range(1))
    largest = 1
    for model in models:
        query = Trial(model, chunk, nfe=evaluation.nfe).query
        if model.setup.placement:  # Stored predictions are read a whole context at a time.
            query = attrs.evolve(query, actions=query.actions[:, :1], names=query.names[:, :1])
        latents = model.ask(query).latents
        assert latents is not None
        largest = max(largest, latents[0, 0].nbytes * plan.task.branches)
    size = max(1, _LATENT_BYTES // largest)
    spans = [
        span[start : start + size] for span in plan.spans for start in range(0, len(span), size)
    ]
    return attrs.evolve(plan, spans=spans)
