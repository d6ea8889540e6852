"""Keeps a simulator's truth in memory between runs on one task object, as between checkpoints."""

import operator
import weakref
from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Candidates, Chunk, Contexts, Futures, Task, View
from wamprobe_core._base.records import map_fields
from wamprobe_core.plugin import AnswerCache, digest

from .results import joined

MAX_BYTES = 2**29
"""The most that is kept for one task. Later chunks are simulated again."""
MAX_CONTEXTS = 2048
"""Later contexts are not kept, since only tasks that simulate quickly are run on more."""
_SNAPSHOT_BYTES = 4096
"""An allowance for each step that led to a context, as a simulator saves its state at each."""


@attrs.define
class KeptTruth:
    """Up to `limit` bytes of one suite. It holds no reference to the task, and so ends with it."""

    suite: str
    limit: int = MAX_BYTES
    contexts: dict[tuple[int, Sequence[View]], tuple[Contexts, Candidates, Futures]] = attrs.field(
        factory=dict
    )
    """By each context's index and the views of its frames."""
    size: int = 0

    def make(
        self, task: Task, seed: int, indices: range | Array, views: list[View], cache: AnswerCache
    ) -> Chunk:
        """As `Chunk.make`, with the truth already there if all these contexts were kept."""
        found = [self.contexts.get((int(index), tuple(views))) for index in indices]
        if not all(found):
            return Chunk.make(task, seed, indices, views, cache)
        contexts, candidates, truth = map(joined, map(list, zip(*found, strict=True)))
        chunk = Chunk(task, seed, np.asarray(indices), contexts, candidates, views, cache)
        chunk.truth = truth
        return chunk

    def keep(self, chunk: Chunk) -> None:
        if chunk.indices[-1] >= MAX_CONTEXTS:
            return
        if self.size >= self.limit or (int(chunk.indices[0]), chunk.views) in self.contexts:
            return
        size = sum(array.nbytes for array in _arrays(chunk.truth))
        if chunk.contexts.elapsed is not None:
            size += _SNAPSHOT_BYTES * int(chunk.contexts.elapsed.sum())
        self.size += size
        for row, index in enumerate(chunk.indices.tolist() if self.size <= self.limit else ()):
            one = chunk.select(np.array([row]))
            truth = map_fields(operator.itemgetter(slice(row, row + 1)), chunk.truth)
            self.contexts[index, chunk.views] = one.contexts, one.candidates, truth

    def still_holds(self, task: Task, seed: int) -> bool:
        """Whether the task still gives the first and the last of the kept contexts."""
        keys = list(self.contexts)
        for index, views in keys[:1] + keys[-1:]:
            fresh = Chunk.make(task, seed, range(index, index + 1), views)
            contexts, candidates, truth = self.contexts[index, views]
            now = [fresh.contexts.observation, fresh.candidates.actions, *_arrays(fresh.truth)]
            before = [contexts.observation, candidates.actions, *_arrays(truth)]
            if not all(map(np.array_equal, now, before)):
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
