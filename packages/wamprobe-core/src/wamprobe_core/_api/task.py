"""The task interface: contexts, candidates and true futures, a chunk at a time.

Axes: C contexts, K branches, T steps, D state, A action, O observation, P proprioception, G goal.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import attrs
import numpy as np

from .._base.arrays import (
    Array,
    floats,
    floats_or_none,
    read_only,
    read_only_clips,
    read_only_or_none,
)
from .._base.errors import UsageError
from .._base.records import select_rows
from .._base.seeds import derive_seeds, uniform
from .spec import TaskSpec, View

Feature = TypeVar("Feature")


@attrs.frozen(kw_only=True, eq=False)
class Contexts:
    """C saved simulator states. What a task lacks has width 0, which is the default."""

    seeds: Array = attrs.field(converter=read_only)
    """[C]; each of a task's random choices derives from these."""
    state: Array = attrs.field(converter=floats)
    """[C,D]"""
    observation: Array = attrs.field(converter=floats)
    """[C,O]; the state by default."""
    proprio: Array = attrs.field(converter=floats)
    """[C,P]"""
    goal: Array = attrs.field(converter=floats)
    """[C,G]"""
    instructions: tuple[str, ...] = attrs.field()
    snapshots: Any = None
    """The task's own, one entry per context: an array or a sequence."""
    step: int = 0
    """Actions executed since the contexts were made."""
    elapsed: Array | None = attrs.field(default=None, converter=read_only_or_none)
    """[C]: the steps since the episode's reset, if they are known."""

    @observation.default
    def _state(self) -> Array:
        return self.state

    @proprio.default
    @goal.default
    def _nothing(self) -> Array:
        return np.zeros((len(self.seeds), 0))

    @instructions.default
    def _no_instructions(self) -> tuple[str, ...]:
        return ("",) * len(self.seeds)

    def __len__(self) -> int:
        return len(self.seeds)

    def select(self, rows: Sequence[int] | Array) -> "Contexts":
        """The contexts at these positions."""
        return select_rows(self, rows)


@attrs.frozen(eq=False)
class Candidates:
    """`actions[C,K,T,A]`, their `names[C,K]` and the no-op's branch, `noop[C]`."""

    actions: Array = attrs.field(converter=floats)
    names: Array = attrs.field(converter=read_only)
    noop: Array | None = attrs.field(default=None, converter=read_only_or_none)


@attrs.frozen(eq=False)
class Borrowed:
    """Actions [C,B,T,A] that were taken in other contexts, so their futures here are unknown."""

    actions: Array = attrs.field(converter=floats)
    lenders: Array = attrs.field(converter=read_only)
    """[C,B]: the index of the context that each comes from, or -1 if there is none."""
    effects: Array | None = None
    """[C,B,D]: how each should change the final state, by a fit to the recording."""
    margins: Array | None = None
    """[C,D]: the half-width of the interval of those effects, as a share of their size."""
    explained: Array | None = None
    """[C,D]: the share of the motion that they explain, which is 0 where they are unknown."""

    @property
    def names(self) -> Array:
        """[C,B]"""
        names = [f"borrowed-{branch + 1}" for branch in range(self.lenders.shape[1])]
        return np.broadcast_to(names, self.lenders.shape)


@attrs.frozen(kw_only=True, eq=False)
class Futures:
    """What really follows each branch. Step 0 is after the first action."""

    states: Array = attrs.field(converter=floats)
    """[C,K,T,D]"""
    frames: dict[View, Array] = attrs.field(factory=dict, converter=read_only_clips)
    """[C,K,T/stride,H,W,3] per view, uint8 RGB, upright."""
    returns: Array | None = attrs.field(default=None, converter=floats_or_none)
    """[C,K]; if left out, the scorer supplies them."""
    success: Array | None = attrs.field(default=None, converter=read_only_or_none)
    """[C,K,T], bool."""
    latents: Array | None = attrs.field(default=None, converter=read_only_or_none)
    """[C,K,T,...]; only recorded truth has them."""
    observations: Array | None = attrs.field(default=None, converter=floats_or_none)
    """[C,K,T,O]"""
    rewards: Array | None = attrs.field(default=None, converter=floats_or_none)
    """[C,K,T], with the feature `rewards`."""
    terminated: Array | None = attrs.field(default=None, converter=read_only_or_none)
    """[C,K,T], with the feature `terminated`: true from the step that ends the episode on."""


class Task(ABC):
    """A source of contexts, candidate actions and true futures.

    Three methods are required. Each feature that `spec.provides` names may need one more, which
    a small protocol such as `Scoring` or `Drawing` describes.
    For a simulator that is stepped one action at a time, subclass `SimulatorTask`, and for truth
    that is read from files, `RecordedTask`.
    """

    spec: TaskSpec

    @abstractmethod
    def make_contexts(self, indices: Array, seeds: Array) -> Contexts:
        """Context c depends on `indices[c]` and `seeds[c]` alone."""

    @abstractmethod
    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        """`count` legal action sequences of `spec.horizon` steps, in any order, from `seeds[C]`."""

    @abstractmethod
    def rollout(self, contexts: Contexts, actions: Array, views: Sequence[View] = ()) -> Futures:
        """Run each of `actions[C,K,T,A]` from its context, for any K and T."""

    def candidates(self, contexts: Contexts, count: int | None = None) -> Candidates:
        """The proposals in a seeded random order, so that position says nothing."""
        seeds = derive_seeds(contexts.seeds, "candidates", contexts.step)
        proposed = self.propose(contexts, seeds, count or self.spec.branches)
        order = uniform(seeds, "order", proposed.actions.shape[1:2]).argsort(axis=1)
        rows = np.arange(len(contexts))[:, None]
        names = np.broadcast_to(proposed.names, order.shape)
        noop = None if proposed.noop is None else (order == proposed.noop[:, None]).argmax(axis=1)
        return Candidates(proposed.actions[rows, order], names[rows, order], noop)

    def context_ids(self, seed: int, indices: Array) -> tuple[str, ...]:
        """The name of each context in the record and in files."""
        return self.spec.context_ids(seed, indices.tolist())

    def episodes(self, indices: Array) -> tuple[str, ...] | None:
        """The recorded episode that each context is a window of, if contexts share episodes."""
        return None

    def reserve(self, count: int | None) -> None:  # noqa: B027
        """Called with the number of contexts wanted. A task that searches for them sets `spec`."""

    def fingerprint(self, seed: int) -> str:
        """Names the suite. Runs are compared only if it is the same."""
        return self.spec.fingerprint(seed)

    def state_from_observation(self, observations: Array) -> Array:
        """States [...,D] from observations [...,O]. Only `spec.observed_groups` are read."""
        return observations

    def uninterrupted(self, indices: Array, seeds: Array, actions: Array) -> Futures:
        """One branch, `actions[C,1,T,A]`, run straight on from making the contexts."""
        return self.rollout(self.make_contexts(indices, seeds), actions)

    def actions_from_controls(self, contexts: Contexts, controls: Array) -> Array:
        """Legal actions from a planner's `controls[C,K,T,A]` in -1..1, where 0 does little."""
        low, high = np.array(self.spec.action_low), np.array(self.spec.action_high)
        actions = low + (controls + 1) / 2 * (high - low)
        discrete = list(self.spec.discrete_actions)
        actions[..., discrete] = actions[..., discrete].round()
        return np.asarray(actions)

    def defines(self, method: str) -> bool:
        """Whether the task has an optional method, such as `succeeds`."""
        return callable(getattr(self, method, None))

    def using(self, feature: Callable[[], Feature]) -> Feature:
        """The task as one of the protocols of optional methods, such as `Scoring`."""
        for method in vars(feature):
            if not method.startswith("_") and not self.defines(method):
                raise UsageError(f"task {self.spec.name!r} has no method {method}()")
        return cast(Feature, self)

    def close(self) -> None:  # noqa: B027
        """Release the simulator."""


def checked_success(success: Any, states: Array) -> Array:
    """What a user's test of success gave for `states[C,K,T,D]`, as bools [C,K,T]."""
    success = np.asarray(success)
    if success.shape != states.shape[:3] or not np.isin(success, (0, 1)).all():
        raise UsageError(
            f"succeeds must give true or false at each step, {list(states.shape[:3])} for states "
            f"[C,K,T,D] of {list(states.shape)}, not {success.dtype} {list(success.shape)}"
        )
    return np.asarray(success, bool)


def before_end(terminated: Array) -> Array:
    """The steps [C,K,T] up to and including the first at which `terminated[C,K,T]` is true."""
    return np.asarray(terminated.cumsum(axis=2) <= terminated)


def hold_last(values: Array, kept: Array) -> Array:
    """`values[C,K,T,...]` with each branch's last `kept[C,K,T]` step repeated to the end."""
    if kept.all():
        return values
    contexts, branches, steps = np.ix_(*map(np.arange, kept.shape))
    last = np.maximum(kept.sum(axis=2, keepdims=True) - 1, 0)
    return read_only(values[contexts, branches, np.minimum(steps, last)])
