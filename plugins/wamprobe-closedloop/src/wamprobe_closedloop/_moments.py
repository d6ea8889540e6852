"""Episodes at one step, and the queries that ask a model about them."""

from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Candidates, Chunk, Contexts, Reader, Task, Trial, View
from wamprobe_core.plugin import Query, blame, derive_seeds
from wamprobe_metrics_causal.plugin import decode


@attrs.frozen(eq=False)
class Moment:
    """N episodes that have all taken `contexts.step` actions in `task`."""

    first: Query
    """The open-loop query of the chunk that the episodes started from."""
    task: Task
    rows: Array
    """[N]: the position of each episode's start in that chunk."""
    contexts: Contexts
    pinned: bool = False
    """Whether the no-op and the goal frames stay those of the start. An imagined episode cannot
    update them, so the true episode that it is compared with must not either."""

    @classmethod
    def start(cls, first: Query, pinned: bool = False) -> "Moment":
        chunk = first.chunk
        return cls(first, chunk.task, np.arange(len(chunk)), chunk.contexts, pinned)

    def select(self, positions: Array) -> "Moment":
        """The episodes at these positions."""
        if np.array_equal(positions, np.arange(len(self.rows))):
            return self
        contexts = self.contexts.select(positions)
        return attrs.evolve(self, rows=self.rows[positions], contexts=contexts)

    def query(self, candidates: Candidates) -> Query:
        """The query about these candidates at the current step.

        A context has one seed per round, so that a stochastic model's scores are comparable.
        """
        seeds = self.first.seeds[self.rows]
        if self.contexts.step:
            seeds = derive_seeds(seeds, "round", self.contexts.step) % 2**31
        return attrs.evolve(_Later(self, candidates).query(), seeds=seeds, nfe=self.first.nfe)

    def idle(self) -> Candidates:
        """The no-op alone, or else the first candidate, since a batch always holds actions."""
        if self.pinned:
            candidates, rows = self.first.chunk.candidates, self.rows
        else:
            candidates, rows = self.task.candidates(self.contexts), np.arange(len(self.rows))
        branch = 0 if candidates.noop is None else candidates.noop[rows]
        names = np.broadcast_to(candidates.names, candidates.actions.shape[:2])
        return Candidates(candidates.actions[rows, branch][:, None], names[rows, branch][:, None])


def from_reset(trial: Trial) -> Trial:
    """The trial that episodes start from: at the reset, on a task that has `reset_contexts`."""
    if not trial.chunk.task.defines("reset_contexts"):
        return trial
    chunk = trial.chunk.shared(_reset_chunk)
    return Trial(trial.model, chunk, trial.sample, trial.query.nfe, trial.policies)


def _reset_chunk(chunk: Chunk) -> Chunk:
    task: Any = chunk.task
    with blame(f"task {task.spec.name!r}"):
        contexts = task.reset_contexts(chunk.contexts.seeds)
        candidates = task.candidates(contexts)
    return Chunk(task, chunk.seed, chunk.indices, contexts, candidates, chunk.views, chunk.cache)


def reader_doubts(trial: Trial, reader: Reader) -> Array:
    """Why the reader cannot be trusted on this model in each context: texts [C], or empty ones."""
    chunk, candidates = trial.chunk, trial.chunk.candidates
    if candidates.noop is not None:  # The no-op is enough to test the reader on this model.
        idle = Moment.start(trial.query, pinned=True).idle()
        candidates = attrs.evolve(idle, noop=np.zeros(len(chunk), int))
    shown = chunk.at(chunk.contexts, candidates)
    shown.views = trial.setup.views
    probe = Trial(trial.model, shown, trial.sample, trial.query.nfe)
    texts = decode(reader, probe).doubts_of(trial.task.scored_groups)
    probe.forget()
    return texts


class _Later(Chunk):
    """The chunk of a query that is asked at some step of the episodes."""

    def __init__(self, moment: Moment, candidates: Candidates) -> None:
        start, self._moment = moment.first.chunk, moment
        indices = start.indices[moment.rows]
        super().__init__(
            moment.task, start.seed, indices, moment.contexts, candidates, (), start.cache
        )

    def goal_frames(self, view: View, goal: Array) -> Array:
        if not self._moment.pinned:
            return super().goal_frames(view, goal)
        first = self._moment.first
        return np.asarray(first.chunk.goal_frames(view, first.goal)[self._moment.rows])
