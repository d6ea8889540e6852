"""Keeps a simulator's truth in memory between runs on one task object, as between checkpoints."""

import weakref
from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Candidates, Chunk, Contexts, Futures, Task, View
from wamprobe_core.plugin import AnswerCache, digest

MAX_BYTES = 2**29
"""The most that is kept for one task. Later chunks are simulated again."""
_SNAPSHOT_BYTES = 4096
"""An allowance for each step that led to a context, as a simulator saves its state at each."""


@attrs.frozen(eq=False)
class _Kept:
    contexts: Contexts
    candidates: Candidates
    truth: Futures


@attrs.define
class KeptTruth:
    """The chunks of one suite, up to `limit` bytes. It holds no reference to the task, and so ends with it."""

    suite: str
    limit: int = MAX_BYTES
    chunks: dict[tuple[range, tuple[View, ...]], _Kept] = attrs.field(factory=dict)
    size: int = 0

    def make(
        self, task: Task, seed: int, span: range, views: Sequence[View], cache: AnswerCache
    ) -> Chunk:
        """As `Chunk.make`, with the truth already there if it was kept."""
        if not (kept := self.chunks.get((span, tuple(views)))):
            return Chunk.make(task, seed, span, views, cache)
        chunk = Chunk(task, seed, np.asarray(span), kept.contexts, kept.candidates, views, cache)
        chunk.truth = kept.truth
        return chunk

    def keep(self, span: range, chunk: Chunk) -> None:
        if self.size >= self.limit:
            return
        size = sum(array.nbytes for array in _arrays(chunk.truth))
        if chunk.contexts.elapsed is not None:
            size += _SNAPSHOT_BYTES * int(chunk.contexts.elapsed.sum())
        if (span, chunk.views) not in self.chunks and self.size + size <= self.limit:
            self.chunks[span, chunk.views] = _Kept(chunk.contexts, chunk.candidates, chunk.truth)
            self.size += size

    def still_holds(self, task: Task, seed: int) -> bool:
        """Whether the task still gives the first and the last of the kept contexts."""
        ends = [(key, row) for key in self.chunks for row in (0, len(key[0]) - 1)]
        for (span, views), row in ends[:1] + ends[-1:]:
            fresh, kept = (
                Chunk.make(task, seed, span[row : row + 1], views),
                self.chunks[span, views],
            )
            pairs = zip(
                [fresh.contexts.observation, fresh.candidates.actions, *_arrays(fresh.truth)],
                [kept.contexts.observation, kept.candidates.actions, *_arrays(kept.truth)],
                strict=False,
            )
            if not all(np.array_equal(now[0], before[row]) for now, before in pairs):
                return False
        return True


_KEPT: dict[int, KeptTruth] = {}
"""By the id of each task, which need not be hashable."""


def kept_truth(task: Task, seed: int) -> KeptTruth:
    """What an earlier run on this task and seed left, unless the task has changed since."""
    suite = digest([attrs.asdict(task.spec), task.fingerprint(seed), seed])
    kept = _KEPT.get(id(task))
    if not (kept and kept.suite == suite and kept.still_holds(task, seed)):
        kept = _KEPT[id(task)] = KeptTruth(suite)
        weakref.finalize(task, _KEPT.pop, id(task), None)
    return kept


def _arrays(truth: Futures) -> list[Array]:
    fields = attrs.asdict(truth, recurse=False).values()
    return [*(field for field in fields if isinstance(field, np.ndarray)), *truth.frames.values()]
