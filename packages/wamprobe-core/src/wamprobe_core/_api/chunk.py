"""A chunk of contexts with its candidates and its truth, computed once for all models."""

import functools
import hashlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import attrs
import numpy as np

from .._base.arrays import Array, read_only
from .._base.errors import ModelError, blame
from .._base.records import map_fields, select_rows
from .._base.seeds import derive_seeds, model_seeds
from .features import Borrowing, GoalRendering, History, Rendering, Scoring
from .memo import Memo
from .spec import View
from .task import Borrowed, Candidates, Contexts, Futures, Task, before_end, hold_last

Arrays = dict[str, Array]


class AnswerCache:
    """Caches costly work on a chunk. This base class stores nothing; the engine's does."""

    def remember(self, question: Hashable, compute: Callable[[], Arrays]) -> Arrays:
        """The arrays that an interrupted run saved for `question`, or else `compute()`.

        The `repr` of `question` must tell it from every other question about the chunk.
        """
        return compute()

    def fetch(
        self, settings: Any, inputs: Iterable[Array], compute: Callable[[], Arrays]
    ) -> Arrays:
        """`compute()`, or its result in any earlier run with these JSON `settings` and `inputs`."""
        return compute()

    def rollout(
        self, task: Task, contexts: Contexts, actions: Array, views: Sequence[View]
    ) -> Futures:
        """`task.rollout`, with frames from an earlier run if the task allows that."""
        return task.rollout(contexts, actions, views)

    def note(self, text: str) -> None:
        """Report the progress of slow work."""


_NO_CACHE = AnswerCache()


@attrs.define(slots=False, eq=False, repr=False)
class Chunk(Memo):
    """Contexts `indices[C]` of the run with `seed`. The truth is rendered in `views`."""

    task: Task
    seed: int
    indices: Array
    contexts: Contexts
    candidates: Candidates
    views: Sequence[View] = ()
    cache: AnswerCache = _NO_CACHE

    def __attrs_post_init__(self) -> None:
        super().__init__()
        self.spec = self.task.spec
        self.views = tuple(self.views)
        self.ids = self.task.context_ids(self.seed, self.indices)

    @classmethod
    def make(
        cls,
        task: Task,
        seed: int,
        span: range | Array,
        views: Sequence[View] = (),
        cache: AnswerCache = _NO_CACHE,
    ) -> "Chunk":
        """The contexts with the indices in `span`, and the task's candidates for them."""
        indices = np.asarray(span)
        with blame(f"task {task.spec.name!r}"):
            contexts = task.make_contexts(indices, derive_seeds(indices, "context", seed))
            return cls(task, seed, indices, contexts, task.candidates(contexts), views, cache)

    def __len__(self) -> int:
        return len(self.indices)

    def select(self, rows: Array) -> "Chunk":
        """The contexts at these positions, with their candidates."""
        names = np.broadcast_to(self.candidates.names, self.candidates.actions.shape[:2])
        candidates = select_rows(attrs.evolve(self.candidates, names=names), rows)
        indices, contexts = self.indices[rows], self.contexts.select(rows)
        return Chunk(self.task, self.seed, indices, contexts, candidates, self.views, self.cache)

    def at(self, contexts: Contexts, candidates: Candidates) -> "Chunk":
        """The same contexts, perhaps advanced, with other candidates and no views."""
        return Chunk(self.task, self.seed, self.indices, contexts, candidates, (), self.cache)

    @functools.cached_property
    def truth(self) -> Futures:
        """The true future of each candidate."""
        return self._rollout(self.candidates.actions, self.views)

    @functools.cached_property
    def borrowed(self) -> Borrowed:
        """Feature `borrowed`: actions from other contexts, which have no true future here."""
        with self._blame():
            return self.task.using(Borrowing).borrowed(self.contexts)

    def futures(self, actions: Array, views: Sequence[View] = ()) -> Futures:
        """The true futures of any `actions[C,K,T,A]`; reordered candidates are only looked up."""
        known = self.candidates.actions
        if set(views) <= set(self.views) and actions.shape[2:] == known.shape[2:]:
            if actions is known:
                return self.truth
            same = (actions[:, :, None] == known[:, None]).all(axis=(3, 4))
            if same.any(axis=2).all():
                found = np.arange(len(self))[:, None], same.argmax(axis=2)
                truth = attrs.evolve(self.truth, frames={v: self.truth.frames[v] for v in views})
                return map_fields(lambda array: array[found], truth)
        return self._rollout(actions, views)

    def history_frames(self, view: View, history: int = 1, apart: int = 1) -> Array:
        """The latest frames [C,history,H,W,3], `apart` actions apart, newest last."""
        spaced = attrs.evolve(view, stride=apart if history > 1 else 1)
        with self._blame():
            return self.shared(_history_frames, spaced, history)

    def goal_frames(self, view: View, goal: Array) -> Array:
        """Frames [C,H,W,3] that show `goal[C,G]` reached."""
        with self._blame():
            return self.shared(_goal_frames, attrs.evolve(view, stride=1), goal)

    def past(self, steps: int) -> tuple[Array, Array]:
        """Earlier observations [C,steps,O] and actions [C,steps,A]."""
        with self._blame():
            return self.shared(_past, steps)

    def query(self, sample: int = 0, nfe: int | None = None) -> "Query":
        """The query that asks for the future of each candidate."""
        return Query(
            chunk=self,
            actions=self.candidates.actions,
            names=np.broadcast_to(self.candidates.names, self.candidates.actions.shape[:2]),
            goal=self.contexts.goal,
            seeds=model_seeds(self.seed, self.indices, sample),
            nfe=nfe,
            sample=sample,
        )

    def _rollout(self, actions: Array, views: Sequence[View]) -> Futures:
        with self._blame():
            futures = self.cache.rollout(self.task, self.contexts, actions, views)
            if futures.terminated is not None:
                kept = before_end(futures.terminated)
                futures = attrs.evolve(futures, states=hold_last(futures.states, kept))
            if futures.returns is None and "scorer" in self.spec.provides:
                returns = self.task.using(Scoring).score(futures.states, self.contexts.goal)
                futures = attrs.evolve(futures, returns=returns)
        for name, array in (("states", futures.states), ("returns", futures.returns)):
            if array is not None and not np.isfinite(array).all():
                context = self.ids[np.argwhere(~np.isfinite(array))[0][0]]
                raise ModelError(
                    f"task {self.spec.name!r} gave {name} that are not finite in {context}"
                )
        return futures

    def _blame(self) -> AbstractContextManager[None]:
        return blame(f"task {self.spec.name!r}")


@attrs.frozen(kw_only=True, eq=False)
class Query:
    """A question about a chunk. Probes change one field with `attrs.evolve`."""

    chunk: Chunk
    actions: Array
    """[C,K,T,A]"""
    names: Array
    """[C,K]"""
    goal: Array
    """[C,G]"""
    seeds: Array
    """[C]"""
    nfe: int | None = None
    sample: int = 0
    """Which of a model's samples is wanted. A model that draws them gets other `seeds` for each."""

    @functools.cached_property
    def key(self) -> str:
        """A digest that tells this question from others about the same run."""
        chunk = self.chunk
        starts = chunk.indices, chunk.contexts.state
        key = hashlib.sha256(repr((chunk.contexts.step, self.nfe, self.actions.shape)).encode())
        for array in (*starts, self.actions, self.names, self.goal, self.seeds):
            key.update((array.astype(str) if array.dtype == object else array).tobytes())
        return key.hexdigest()


def _history_frames(chunk: Chunk, view: View, history: int) -> Array:
    if spaced_history := getattr(chunk.task, "spaced_history", None):
        frames = spaced_history(chunk.contexts, view, history)
    else:
        steps, every_step = (history - 1) * view.stride + 1, attrs.evolve(view, stride=1)
        frames = chunk.task.using(Rendering).history_frames(chunk.contexts, every_step, steps)
        frames = frames[:, :: view.stride]
    return _of_length(history, read_only(frames))


def _goal_frames(chunk: Chunk, view: View, goal: Array) -> Array:
    contexts = attrs.evolve(chunk.contexts, goal=goal)
    return read_only(chunk.task.using(GoalRendering).goal_frames(contexts, view))


def _past(chunk: Chunk, steps: int) -> tuple[Array, Array]:
    observations, actions = chunk.task.using(History).past(chunk.contexts, steps)
    return _of_length(steps, observations), _of_length(steps, actions)


def _of_length(length: int, history: Array) -> Array:
    if history.shape[1] != length:
        raise ValueError(
            f"it gave a history of {history.shape[1]} in place of {length}; declare how many "
            "steps it keeps as max_history"
        )
    return history
