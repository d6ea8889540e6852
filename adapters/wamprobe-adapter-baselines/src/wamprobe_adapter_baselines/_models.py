"""The six reference models. Axes: C contexts, K branches, T steps, D state columns."""

from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Futures, TaskSpec, UsageError, View
from wamprobe_core.plugin import Query, derive_seeds, normal

from ._reference import Displaced, Reference

MAX_STD = 1e6


class Oracle(Reference):
    name = "oracle"
    gives_rewards = True

    def imagine(self, query: Query, views: Sequence[View]) -> Futures:
        return query.chunk.futures(query.actions, views)


class AppearanceCorrupted(Oracle):
    name = "appearance-corrupted"

    def imagine(self, query: Query, views: Sequence[View]) -> Futures:
        truth = query.chunk.futures(query.actions, views)
        return attrs.evolve(truth, frames={view: ~truth.frames[view] for view in views})


class CopyLast(Reference):
    name = "copy-last"
    answers_borrowed = True

    def gives_states(self, task: TaskSpec) -> bool:
        return "initial_state" in task.provides

    def gives_frames(self, task: TaskSpec) -> bool:
        return not task.recorded or "initial_frame" in task.provides

    def imagine(self, query: Query, views: Sequence[View]) -> Futures:
        chunk = query.chunk
        contexts, branches, steps = query.actions.shape[:3]

        def hold(now: Array, steps: int) -> Array:
            return np.broadcast_to(now[:, None, None], (contexts, branches, steps, *now.shape[1:]))

        return Futures(
            states=hold(chunk.contexts.state, steps),
            frames={v: hold(chunk.history_frames(v)[:, -1], steps // v.stride) for v in views},
            returns=np.zeros((contexts, branches)),
        )


class ActionAgnostic(Reference):
    """The true future of the candidate that moves furthest, whatever is asked."""

    name = "action-agnostic"
    answers_borrowed = True

    def imagine(self, query: Query, views: Sequence[View]) -> Futures:
        chunk = query.chunk
        contexts, branches, steps = query.actions.shape[:3]
        actions = chunk.candidates.actions
        if steps != actions.shape[2]:
            actions = actions[:, :, np.minimum(np.arange(steps), actions.shape[2] - 1)]
        truth = chunk.futures(actions, views)
        chosen = np.arange(contexts), _motion(query, truth).argmax(axis=1)

        def spread(futures: Array) -> Array:
            shape = (contexts, branches, *futures.shape[2:])
            return np.broadcast_to(futures[chosen][:, None], shape)

        return Futures(
            states=spread(truth.states),
            frames={view: spread(truth.frames[view]) for view in views},
            returns=np.zeros((contexts, branches)),
        )


def _moves(query: Query, states: Array) -> Array:
    """`states[C,K,T,D]` less the start, or less their first step if the start is unknown."""
    known = "initial_state" in query.chunk.task.spec.provides
    start = query.chunk.contexts.state[:, None, None] if known else states[:, :, :1]
    return np.asarray(states - start)


def _motion(query: Query, truth: Futures) -> Array:
    """How much each branch changes, [C,K]: in the positions, any other columns, or the frames."""
    task = query.chunk.task.spec
    if task.state_groups:
        moves = np.abs(_moves(query, truth.states)[:, :, -1])
        if columns := task.columns():
            return np.asarray(np.linalg.norm(moves[..., columns], axis=-1))
        moves = moves[..., task.columns(task.state_groups)]
        return np.asarray((moves / moves.max(axis=1, keepdims=True).clip(min=1e-300)).sum(axis=-1))
    changes = (
        (clip[:, :, -1] != clip[:, :, 0]).sum(axis=(2, 3, 4)) for clip in truth.frames.values()
    )
    return np.asarray(sum(changes, np.zeros(truth.states.shape[:2])))


class WrongDirection(Displaced):
    name = "wrong-direction"

    def gives_states(self, task: TaskSpec) -> bool:
        return "initial_state" in task.provides

    def displace(self, query: Query, states: Array) -> Array:
        return np.asarray(query.chunk.contexts.state[:, None, None] - _moves(query, states))


class NoisyOracle(Displaced):
    """Independent Gaussian noise on each column and step.

    It is `std` times the task's typical motion in positions, and in any other column `std` times
    that column's own motion along the branch.
    """

    name = "noisy"
    stochastic = True

    def __init__(self, std: float = 0.1) -> None:
        if not 0 <= std <= MAX_STD:
            raise UsageError(f"model 'noisy': std must be between 0 and {MAX_STD:g}, not {std}")
        self.std = std

    def displace(self, query: Query, states: Array) -> Array:
        task = query.chunk.task.spec
        positions = task.columns()
        # Stored truth may hold no actions; its branches are then told apart by their futures.
        causes = query.actions if query.actions.size else states[..., positions or slice(None)]
        seeds = _digest(causes) ^ derive_seeds(query.seeds, "noisy")[:, None]
        own_motion = np.sqrt(np.square(_moves(query, states)).mean(axis=2, keepdims=True))
        noise = self.std * own_motion * normal(seeds, "other noise", states.shape[2:])
        shape = (states.shape[2], len(positions))
        noise[..., positions] = self.std * task.typical_motion * normal(seeds, "noise", shape)
        return np.asarray(states + noise)


def _digest(sequences: Array) -> Array:
    """One number [C,K] for each of `sequences[C,K,T,X]`, from every bit of it."""
    values = np.add(sequences, 0.0, dtype=np.float64)  # Makes -0.0 and 0.0 the same.
    bits = values.reshape(*sequences.shape[:2], -1).view(np.int64)
    places = derive_seeds(np.arange(bits.shape[-1]), "place")
    return np.asarray(np.bitwise_xor.reduce(derive_seeds(bits ^ places, "digest"), axis=-1))
