"""The task interface on top of truth that was recorded: files, folders or a robot's logs."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from .._api.spec import TaskSpec, View
from .._api.task import Borrowed, Candidates, Contexts, Futures, Task
from .._base.arrays import Array
from .._base.errors import UsageError


class RecordedTask(Task):
    """A fixed list of contexts, each with one or more true futures.

    Write `read_futures`, and the other `read_` methods for what else was recorded. Each gets
    `rows[C]`, the positions of some contexts in `ids`.
    """

    def __init__(
        self,
        spec: TaskSpec,
        ids: Sequence[str],
        fingerprint: str,
        episodes: Sequence[str] | None = None,
    ) -> None:
        """`fingerprint` names the recorded truth, so that only runs on the same truth compare.

        `episodes` names the episode that each context is a window of. Windows of one episode are
        then one sample in intervals and comparisons.
        """
        if episodes is not None and len(episodes) != len(ids):
            raise UsageError(f"task {spec.name!r} needs one episode for each of its contexts")
        self.spec = attrs.evolve(spec, recorded=True, context_count=len(ids))
        self._ids = tuple(ids)
        self._fingerprint = fingerprint
        self._episodes = None if episodes is None else tuple(episodes)

    @abstractmethod
    def read_futures(self, rows: Array, views: Sequence[View]) -> Futures:
        """The true future of each branch, with frames in `views`."""

    def read_starts(self, rows: Array) -> Mapping[str, Any]:
        """The fields of `Contexts` that were recorded, such as `state[C,D]` and `goal[C,G]`."""
        return {}

    def read_candidates(self, rows: Array) -> Candidates:
        """The recorded actions, in the order of the futures. By default there are none."""
        spec = self.spec
        actions = np.zeros((len(rows), spec.branches, spec.horizon, 0))
        return Candidates(actions, np.arange(spec.branches).astype(str))

    def read_borrowed(self, rows: Array) -> Borrowed:
        """Feature `borrowed`: the actions of other contexts, as they would be given in these."""
        raise UsageError(f"task {self.spec.name!r} borrows no actions")

    def read_history(self, rows: Array, view: View, history: int) -> Array:
        """Feature `initial_frame`: the latest frames [C,history,H,W,3], newest last."""
        raise UsageError(f"task {self.spec.name!r} holds no initial frame of {view.camera!r}")

    def read_past(self, rows: Array, steps: int) -> tuple[Array, Array]:
        """Earlier observations [C,steps,O], and the action [C,steps,A] taken at each."""
        raise UsageError(f"task {self.spec.name!r} holds nothing from before its contexts")

    def rows(self, contexts: Contexts) -> Array:
        """The position [C] of each of these contexts in `ids`."""
        return np.asarray(contexts.snapshots)

    def context_ids(self, seed: int, indices: Array) -> tuple[str, ...]:
        return tuple(self._ids[index] for index in indices.tolist())

    def episodes(self, indices: Array) -> tuple[str, ...] | None:
        return self._episodes and tuple(self._episodes[index] for index in indices.tolist())

    def origins(self, indices: Array) -> Mapping[str, Array]:
        """Arrays [C,...] that say where each context was recorded. An export lists them."""
        episodes = self.episodes(indices)
        return {} if episodes is None else {"episodes": np.array(episodes)}

    def fingerprint(self, seed: int) -> str:
        return self._fingerprint

    def make_contexts(self, indices: Array, seeds: Array) -> Contexts:
        fields = {"state": np.zeros((len(indices), 0)), **self.read_starts(indices)}
        return Contexts(seeds=seeds, snapshots=indices, **fields)

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        return self.candidates(contexts, count)

    def candidates(self, contexts: Contexts, count: int | None = None) -> Candidates:
        """The recorded candidates. They are not shuffled, as stored predictions follow them."""
        return self.read_candidates(self.rows(contexts))

    def borrowed(self, contexts: Contexts) -> Borrowed:
        return self.read_borrowed(self.rows(contexts))

    def rollout(self, contexts: Contexts, actions: Array, views: Sequence[View] = ()) -> Futures:
        if not np.array_equal(actions, self.candidates(contexts).actions):
            raise UsageError(f"task {self.spec.name!r} holds the futures of its own actions only")
        return self.read_futures(self.rows(contexts), views)

    def history_frames(self, contexts: Contexts, view: View, history: int) -> Array:
        return self.read_history(self.rows(contexts), view, history)

    def past(self, contexts: Contexts, steps: int) -> tuple[Array, Array]:
        return self.read_past(self.rows(contexts), steps)
