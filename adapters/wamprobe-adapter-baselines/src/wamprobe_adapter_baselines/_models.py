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
    needs_start = True

    def gives_frames(self, task: TaskSpec) -> bool:
        return not task.recorded or "initial_frame" in task.provides

    def imagine(self, query: Query, views: Sequence[View]) -> Futures:
        frames = {view: query.chunk.history_frames(view) for view in views}
        return _on_every_branch(query, query.chunk.contexts.state[:, None], frames)


class ActionAgnostic(Reference):
    """The true future of the candidate that moves furthest, whatever is asked."""

    name = "action-agnostic"
    answers_borrowed = True

    def imagine(self, query: Query, views: Sequence[View]) -> Futures:
        actions, steps = query.chunk.candidates.actions, query.actions.shape[2]
        if steps != actions.shape[2]:
            actions = actions[:, :, np.minimum(np.arange(steps), actions.shape[2] - 1)]
        truth = query.chunk.futures(actions, views)
        chosen = np.arange(len(actions)), _motion(query, truth).argmax(axis=1)
        frames = {view: truth.frames[view][chosen] for view in views}
        return _on_every_branch(query, truth.states[chosen], frames)


def _on_every_branch(query: Query, states: Array, frames: dict[View, Array]) -> Futures:
    """One future per context, `states[C,T,D]` and `frames[C,S,H,W,3]`. A single step is held."""
    contexts, branches, steps = query.actions.shape[:3]

    def repeated(future: Array, steps: int) -> Array:
        return np.broadcast_to(future[:, None], (contexts, branches, steps, *future.shape[2:]))

    frames = {view: repeated(clip, steps // view.stride) for view, clip in frames.items()}
    returns = np.zeros((contexts, branches))
    return Futures(states=repeated(states, steps), frames=frames, returns=returns)


def _moves(query: Query, states: Array) -> Array:
    """`states[C,K,T,D]` less the start, or less their first step if the start is unknown."""
    known = "initial_state" in query.chunk.task.spec.provides
    start = query.chunk.contexts.state[:, None, None] if known else states[:, :, :1]
    return np.asarray(states - start)


def _motion(query: Query, truth: Futures) -> Array:
    """How much each branch changes, [C,K]: in the positions, any other columns, or the frames."""
    task = query.chunk.task.spec
    if task.state_groups:
        moves = np.abs(_moves(query, truth.states[:, :, [0, -1]])[:, :, -1])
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
    needs_start = True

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
        noise = np.empty(states.shape)
        if len(positions) < states.shape[3]:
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
