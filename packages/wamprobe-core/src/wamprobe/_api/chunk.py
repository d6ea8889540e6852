"""A chunk of contexts with its candidates and its truth, computed once for all models."""

import functools
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self, TypeVar

import attrs
import numpy as np

from .._base.arrays import Array, read_only
from .._base.errors import ModelError, blame
from .._base.seeds import derive_seeds, model_seeds
from .spec import View
from .task import Candidates, Contexts, Futures, Task

T = TypeVar("T")


def context_seeds(seed: int, indices: Array) -> Array:
    """The seed [C] of each context of a run."""
    return derive_seeds(indices, "context", seed)


class Memo:
    """Lets metrics share what they would otherwise each compute."""

    def __init__(self) -> None:
        self._memo: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, which runs once per key."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]  # type: ignore[no-any-return]

    def forget(self) -> None:
        """Free what is held now; it may refer back to this object, which delays collection."""
        self._memo.clear()


class Chunk(Memo):
    """Contexts `indices[C]` of the run with `seed`. The truth is rendered in `views`."""

    def __init__(
        self,
        task: Task,
        seed: int,
        indices: Array,
        contexts: Contexts,
        candidates: Candidates,
        views: Sequence[View] = (),
    ) -> None:
        super().__init__()
        self.task = task
        self.seed = seed
        self.indices = indices
        self.contexts = contexts
        self.candidates = candidates
        self.views = tuple(views)
        self.ids = task.context_ids(seed, indices)

    @classmethod
    def make(cls, task: Task, seed: int, span: range, views: Sequence[View] = ()) -> Self:
        indices = np.asarray(span)
        with blame(f"task {task.spec.name!r}"):
            contexts = task.make_contexts(indices, context_seeds(seed, indices))
            return cls(task, seed, indices, contexts, task.candidates(contexts), views)

    def __len__(self) -> int:
        return len(self.indices)

    def select(self, rows: Array) -> "Chunk":
        """The contexts at these positions, with their candidates."""
        given = self.candidates
        names = np.broadcast_to(given.names, given.actions.shape[:2])
        noop = None if given.noop is None else given.noop[rows]
        candidates = Candidates(given.actions[rows], names[rows], noop)
        contexts = self.contexts.select(rows)
        return Chunk(self.task, self.seed, self.indices[rows], contexts, candidates, self.views)

    @functools.cached_property
    def truth(self) -> Futures:
        """The true future of each candidate."""
        return self._rollout(self.candidates.actions, self.views)

    def futures(self, actions: Array, views: Sequence[View] = ()) -> Futures:
        """The true futures of any `actions[C,K,T,A]`; reordered candidates are only looked up."""
        known = self.candidates.actions
        if set(views) <= set(self.views) and actions.shape[2:] == known.shape[2:]:
            if actions is known:
                return self.truth
            same = (actions[:, :, None] == known[:, None]).all(axis=(3, 4))
            if same.any(axis=2).all():
                return _pick(self.truth, same.argmax(axis=2), views)
        return self._rollout(actions, views)

    def history_frames(self, view: View, history: int = 1) -> Array:
        """[C,history,H,W,3], newest last."""
        with self._blame():
            return self.shared(
                ("history", view.camera, view.size, history),
                lambda: read_only(self.task.history_frames(self.contexts, view, history)),
            )

    def goal_frames(self, view: View, goal: Array) -> Array:
        """[C,H,W,3] of `goal[C,G]`."""
        contexts = attrs.evolve(self.contexts, goal=goal)
        with self._blame():
            return self.shared(
                ("goal", view.camera, view.size, goal.tobytes()),
                lambda: read_only(self.task.goal_frames(contexts, view)),
            )

    def past(self, steps: int) -> tuple[Array, Array]:
        """Observations [C,steps,O] and actions [C,steps,A]."""
        with self._blame():
            return self.shared(("past", steps), lambda: self.task.past(self.contexts, steps))

    def query(self, sample: int = 0, nfe: int | None = None) -> "Query":
        """The plain question: what follows each candidate?"""
        return Query(
            chunk=self,
            actions=self.candidates.actions,
            names=np.broadcast_to(self.candidates.names, self.candidates.actions.shape[:2]),
            goal=self.contexts.goal,
            seeds=model_seeds(self.seed, self.indices, sample),
            nfe=nfe,
        )

    def _rollout(self, actions: Array, views: Sequence[View]) -> Futures:
        with self._blame():
            futures = self.task.rollout(self.contexts, actions, views)
            if futures.returns is None and "scorer" in self.task.spec.provides:
                returns = self.task.score(futures.states, self.contexts.goal)
                futures = attrs.evolve(futures, returns=returns)
        for name, array in (("states", futures.states), ("returns", futures.returns)):
            if array is not None and not np.isfinite(array).all():
                context = self.ids[np.argwhere(~np.isfinite(array))[0][0]]
                raise ModelError(
                    f"task {self.task.spec.name!r} gave {name} that are not finite in {context}"
                )
        return futures

    def _blame(self) -> AbstractContextManager[None]:
        return blame(f"task {self.task.spec.name!r}")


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


def _pick(futures: Futures, branches: Array, views: Sequence[View]) -> Futures:
    rows = np.arange(len(branches))[:, None]
    fields = attrs.asdict(futures, recurse=False)
    picked = {name: a[rows, branches] for name, a in fields.items() if isinstance(a, np.ndarray)}
    return Futures(frames={view: futures.frames[view][rows, branches] for view in views}, **picked)
