"""Lets video and latent models plan: a reader finds their states, which the task then scores."""

from functools import partial

import attrs
import numpy as np

from wamprobe_core import Array, Candidates, Chunk, Metric, Reader, Registry, Setup, Trial, Values
from wamprobe_core.plugin import Result
from wamprobe_metrics_causal.plugin import decode, with_read_states, without_doubted

from ._moments import Moment


def state_reader(registry: Registry) -> Reader | None:
    """The installed reader that gives the task's own states."""
    return next((r for r in registry.readers.values() if r.unit == "position"), None)


def cannot_read(reader: Reader | None, setup: Setup) -> str | None:
    """Why the groups that the task judges by cannot be read from this model's output."""
    if reader is None:
        return "no reader of states is installed"
    return reader.skip(setup) or reader.cannot_score(setup)


def doubts(trial: Trial, reader: Reader) -> Array:
    """Why the reader cannot be trusted on this model in each context: texts [C], or empty ones."""
    chunk, candidates = trial.chunk, trial.chunk.candidates
    if candidates.noop is not None:  # The no-op is enough to test the reader on this model.
        idle = Moment.start(trial.query, pinned=True).idle()
        candidates = Candidates(idle.actions, idle.names, np.zeros(len(chunk), int))
    views = trial.setup.views
    shown = Chunk(
        chunk.task, chunk.seed, chunk.indices, chunk.contexts, candidates, views, chunk.cache
    )
    probe = Trial(trial.model, shown, trial.sample, trial.query.nfe)
    texts = decode(reader, probe).doubts_of(trial.task.scored_groups)
    probe.forget()
    return texts


def plans_by_reader(reader: Reader, setup: Setup) -> bool:
    """Whether the model ranks candidates through the reader."""
    return needs_reader(setup) and not cannot_read(reader, setup)


def needs_reader(setup: Setup) -> bool:
    """Whether the model could rank candidates only through a reader, and is no policy."""
    model = setup.capabilities
    cannot_rank = bool(setup.lacks(["ranking"])) and not (model.states or model.actions)
    return cannot_rank and "scorer" in setup.task.provides


def planning_through(reader: Reader, metric: Metric) -> Metric:
    """A closed-loop metric that also applies to the models that plan through the reader."""
    compute, skip = partial(_compute, reader, metric), partial(_skip, reader, metric)
    return attrs.evolve(metric, compute=compute, skip=skip)


def _skip(reader: Reader, metric: Metric, setup: Setup) -> str | None:
    if needs_reader(setup):
        if reason := cannot_read(reader, setup):
            return f"the model declares neither scores nor states, and {reason}"
        with_states = attrs.evolve(setup.capabilities, states=True, state_groups=())
        setup = attrs.evolve(setup, capabilities=with_states)
    return metric.skip_reason(setup)


def _with_states(trial: Trial, reader: Reader) -> Trial:
    return Trial(with_read_states(trial.model, reader), trial.chunk, trial.sample, trial.query.nfe)


def _compute(reader: Reader, metric: Metric, trial: Trial) -> Result:
    if not plans_by_reader(reader, trial.setup):
        return metric.compute(trial)
    values = metric.compute(trial.shared(_with_states, reader))
    assert isinstance(values, Values)
    noted = attrs.evolve(values, notes={**(values.notes or {}), "read_by": reader.name})
    return without_doubted(noted, trial.shared(doubts, reader))
