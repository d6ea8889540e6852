"""The six reference models. Axes: C contexts, K branches, T steps, P position columns."""

from collections.abc import Sequence

import numpy as np

from wamprobe_core import Array, Futures, TaskSpec, UsageError, View
from wamprobe_core.plugin import Query, derive_seeds, normal

from ._reference import Displaced, Reference

MAX_STD = 1e6


class Oracle(Reference):
    name = "oracle"

    def imagine(self, query: Query, views: Sequence[View]) -> Futures:
        return query.chunk.futures(query.actions, views)


class AppearanceCorrupted(Reference):
    name = "appearance-corrupted"

    def imagine(self, query: Query, views: Sequence[View]) -> Futures:
        truth = query.chunk.futures(query.actions, views)
        frames = {view: ~truth.frames[view] for view in views}
        return Futures(states=truth.states, frames=frames, returns=truth.returns)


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


def _motion(query: Query, truth: Futures) -> Array:
    """How much each branch changes, [C,K]: in the positions, or in the frames if there are none."""
    task = query.chunk.task.spec
    if columns := task.columns():
        known = "initial_state" in task.provides
        start = query.chunk.contexts.state[:, None] if known else truth.states[:, :, 0]
        return np.asarray(np.linalg.norm((truth.states[:, :, -1] - start)[..., columns], axis=-1))
    changes = (
        (clip[:, :, -1] != clip[:, :, 0]).sum(axis=(2, 3, 4)) for clip in truth.frames.values()
    )
    return np.asarray(sum(changes, np.zeros(truth.states.shape[:2])))


class WrongDirection(Displaced):
    name = "wrong-direction"

    def gives_states(self, task: TaskSpec) -> bool:
        return super().gives_states(task) and "initial_state" in task.provides

    def displace(self, query: Query, positions: Array) -> Array:
        chunk = query.chunk
        start = chunk.contexts.state[:, None, None, chunk.task.spec.columns()]
        return np.asarray(start - (positions - start))


class Noisy(Displaced):
    """Independent Gaussian noise on each coordinate and step, `std` times the typical motion."""

    name = "noisy"
    stochastic = True

    def __init__(self, std: float = 0.1) -> None:
        if not 0 <= std <= MAX_STD:
            raise UsageError(f"model 'noisy': std must be between 0 and {MAX_STD:g}, not {std}")
        self.std = std

    def displace(self, query: Query, positions: Array) -> Array:
        # Stored truth may hold no actions; its branches are then told apart by their futures.
        causes = query.actions if query.actions.size else positions
        seeds = _digest(causes) ^ derive_seeds(query.seeds, "noisy")[:, None]
        scale = self.std * query.chunk.task.spec.typical_motion
        return np.asarray(positions + scale * normal(seeds, "noise", positions.shape[2:]))


def _digest(sequences: Array) -> Array:
    """One number [C,K] for each of `sequences[C,K,T,X]`, from every bit of it."""
    values = np.add(sequences, 0.0, dtype=np.float64)  # Makes -0.0 and 0.0 the same.
    bits = values.reshape(*sequences.shape[:2], -1).view(np.int64)
    places = derive_seeds(np.arange(bits.shape[-1]), "place")
    return np.asarray(np.bitwise_xor.reduce(derive_seeds(bits ^ places, "digest"), axis=-1))
