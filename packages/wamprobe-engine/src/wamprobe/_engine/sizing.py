"""Fits chunks to a model's latents, whose size is known only once it has been asked."""

from weakref import WeakKeyDictionary

import attrs
import numpy as np

from wamprobe_core import Chunk, Trial
from wamprobe_core.plugin import Predictor, Query

from .plan import Plan
from .session import Session

_LATENT_BYTES = 32 * 2**20
"""The limit for one answer on a chunk. The truth, probes and metrics take ten times more."""
_MEASURED: WeakKeyDictionary[Predictor, int] = WeakKeyDictionary()


def latent_bytes(model: Predictor, query: Query) -> int:
    """The size of the latents that a model predicts for one row. It is asked once for this."""
    if model.capabilities.latents and model not in _MEASURED:
        first = query.chunk.select(np.arange(1))
        # Stored predictions are read a whole context at a time.
        branches = slice(1 if model.setup.placement else None)
        one = attrs.evolve(
            query,
            chunk=Chunk(first.task, first.seed, first.indices, first.contexts, first.candidates),
            actions=query.actions[:1, branches],
            names=query.names[:1, branches],
            goal=query.goal[:1],
            seeds=query.seeds[:1],
        )
        latents = model.ask(one).latents
        assert latents is not None
        _MEASURED[model] = latents[0, 0].nbytes
    return _MEASURED.get(model, 0)


def fitted_plan(session: Session) -> Plan:
    """The session's plan, with chunks that are small enough. It costs one row per latent model."""
    plan, evaluation = session.plan, session.evaluation
    models = [e.predictor for e in session.entries if e.predictor.capabilities.latents]
    if not models or max(map(len, plan.spans)) == 1:
        return plan
    chunk = Chunk.make(session.task, evaluation.seed, range(1))
    rows = (latent_bytes(model, Trial(model, chunk, nfe=evaluation.nfe).query) for model in models)
    size = max(1, _LATENT_BYTES // (max(rows) * plan.task.branches))
    spans = [
        span[start : start + size] for span in plan.spans for start in range(0, len(span), size)
    ]
    return attrs.evolve(plan, spans=spans)
