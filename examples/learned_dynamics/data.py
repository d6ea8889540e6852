"""Training rollouts from any task. Axes: C contexts, N rollouts, T steps."""

import attrs
import numpy as np

from wamprobe import Array, Contexts, Task, View, uniform
from wamprobe.plugin import derive_seeds

ROUNDS = 3
"""Each context is branched so many times, each one horizon further into its episode."""


@attrs.frozen(eq=False)
class Rollouts:
    """Row t of `states[N,T+1,D]` and `frames[N,T+1,H,W,3]` is before `actions[N,T,A]`'s row t."""

    states: Array
    actions: Array
    frames: Array | None = None

    def first(self, count: int) -> "Rollouts":
        frames = None if self.frames is None else self.frames[:count]
        return Rollouts(self.states[:count], self.actions[:count], frames)

    def without_actions(self) -> "Rollouts":
        """The data of an action-blind twin."""
        return attrs.evolve(self, actions=np.zeros_like(self.actions))


def training_contexts(task: Task, count: int) -> Contexts:
    """Their seeds are a stream of their own, so no run probes them, whatever its `--seed`."""
    indices = np.arange(count)
    return task.make_contexts(indices, derive_seeds(indices, "training"))


def collect(task: Task, count: int, frame_size: int | None = None) -> Rollouts:
    """Rollouts of `count` contexts, one context after another. With a size, frames too."""
    views = [View(next(iter(task.spec.cameras)), (frame_size, frame_size))] if frame_size else []
    contexts = training_contexts(task, count)
    rounds: dict[str, list[Array]] = {"states": [], "actions": [], "frames": []}
    for number in range(ROUNDS):
        actions = _explore(task, contexts)
        futures = task.rollout(contexts, actions, views)
        rounds["actions"].append(actions)
        rounds["states"].append(_prepend(contexts.state, futures.states))
        for view in views:
            now = task.history_frames(contexts, view, 1)[:, 0]
            rounds["frames"].append(_prepend(now, futures.frames[view]))
        if number + 1 < ROUNDS:
            contexts = task.advance(contexts, actions[:, 0])
    return Rollouts(**{name: np.concatenate(np.hstack(r)) for name, r in rounds.items() if r})


def _explore(task: Task, contexts: Contexts) -> Array:
    """[C,4,T,A]: two of the task's candidates, which make contact, and two random sequences."""
    horizon, seeds = task.spec.horizon, derive_seeds(contexts.seeds, contexts.step)
    halves = 2 * uniform(seeds, "controls", (2, 2, task.spec.action_size)) - 1
    controls = halves[:, :, 2 * np.arange(horizon) // horizon]
    random = task.actions_from_controls(contexts, controls)
    return np.hstack([task.candidates(contexts).actions[:, :2], random])


def _prepend(now: Array, futures: Array) -> Array:
    """[C,K,T+1,...] from `now[C,...]` and `futures[C,K,T,...]`."""
    start = np.broadcast_to(now[:, None, None], futures[:, :, :1].shape)
    return np.concatenate([start, futures], axis=2)
