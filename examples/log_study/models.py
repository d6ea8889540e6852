"""The study's models. Each runs unchanged on the logs and on the simulator's branches."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter

from wamprobe import Array, Batch, Contexts, ModelCapabilities, Prediction, Task, View

from .recording import SIZE, Recording, expert

Fault = Callable[[Array], Array]
"""Changes commands [N,T,A], which are actions less the action that would hold still."""


def _late(commands: Array) -> Array:
    return np.concatenate([0 * commands[:, :1], commands[:, :-1]], axis=1)


FAULTS: dict[str, Fault] = {
    "right": lambda commands: commands,
    "0.6 of each action": lambda commands: 0.6 * commands,
    "reversed": lambda commands: -commands,
    "x and y swapped": lambda commands: commands[..., [1, 0, *range(2, commands.shape[2])]],
    "one step late": _late,
    "blind": lambda commands: 0 * commands,
}


def _rest(task: Task, states: Array) -> Array:
    """The action [...,A] that commands nothing. Only PushT's is a target."""
    zeros = np.zeros((*states.shape[:-1], task.spec.action_size))
    return states[..., :2] if task.spec.name == "pusht" else zeros


def _with_fault(task: Task, fault: Fault, batch: Batch) -> Array:
    rest = _rest(task, batch.state)[:, None]
    return rest + fault(batch.actions - rest)


class Fitted:
    """Ridge regression for one step, on the expert's own episodes, with `width` random features."""

    def __init__(self, task: Task, training: Recording, width: int, fault: Fault) -> None:
        self.capabilities = ModelCapabilities("fitted", states=True)
        self._task, self._fault = task, fault
        states = training.states[:, :-1].reshape(-1, task.spec.state_size)
        actions = training.actions.reshape(len(states), -1)
        inputs = self._inputs(states, actions)
        self._mean, self._scale = inputs.mean(axis=0), inputs.std(axis=0) + 1e-3
        rng = np.random.default_rng(0)
        self._mix = rng.normal(size=(inputs.shape[1], width)) / np.sqrt(inputs.shape[1])
        features = self._features(states, actions)
        changes = np.diff(training.states, axis=1).reshape(states.shape)
        ridge = features.T @ features + np.eye(features.shape[1])
        self._weights = np.linalg.solve(ridge, features.T @ changes)

    def predict(self, batch: Batch) -> Prediction:
        states = [batch.state]
        for actions in _with_fault(self._task, self._fault, batch).swapaxes(0, 1):
            states.append(states[-1] + self._features(states[-1], actions) @ self._weights)
        return Prediction(states=np.stack(states[1:], axis=1))

    def _inputs(self, states: Array, actions: Array) -> Array:
        return np.hstack([states, actions - _rest(self._task, states)])

    def _features(self, states: Array, actions: Array) -> Array:
        inputs = (self._inputs(states, actions) - self._mean) / self._scale
        return np.hstack([inputs, np.tanh(inputs @ self._mix), np.ones((len(inputs), 1))])


class Simulated:
    """The simulator behind a fault, with the look of a generated video: blur, a tint and noise.

    Without a fault it plays the expert's move whatever is asked, and other actions add noise.
    """

    def __init__(
        self, task: Task, starts: Sequence[Contexts], fault: Fault | None, frames: bool
    ) -> None:
        self.capabilities = ModelCapabilities(
            "simulated", states=not frames, frames=frames, wants_state=True, frame_size=SIZE
        )
        self._task, self._fault = task, fault
        self._views = [View(next(iter(task.spec.cameras)), SIZE)] if frames else []
        self._starts = {s.tobytes(): (c, i) for c in starts for i, s in enumerate(c.state)}

    def predict(self, batch: Batch) -> Prediction:
        task, futures = self._task, []
        given = _with_fault(task, self._fault, batch) if self._fault else batch.actions
        for state, actions in zip(batch.state, given, strict=True):
            contexts, row = self._starts[state.tobytes()]
            start = contexts.select([row])
            rng = np.random.default_rng(np.frombuffer(actions.tobytes(), np.uint32))
            if not self._fault and not np.array_equal(actions, move := expert(task, start)[0]):
                spread = 0.2 * np.abs(move - _rest(task, state)).mean(axis=0)
                actions = move + spread * rng.normal(size=move.shape)
            legal = np.clip(actions, task.spec.action_low, task.spec.action_high)
            future = task.rollout(start, legal[None, None], self._views)
            clips = [_generated(clip[0, 0], rng) for clip in future.frames.values()]
            futures.append(clips[0] if clips else future.states[0, 0])
        return Prediction(**{"frames" if self._views else "states": np.array(futures)})


def _generated(clip: Array, rng: np.random.Generator) -> Array:
    blurred = gaussian_filter(clip.astype(np.float32), (0, 0.9, 0.9, 0))
    noisy = blurred * (0.97, 1, 1.02) + 2 * rng.standard_normal(clip.shape, np.float32)
    return noisy.round().clip(0, 255).astype(np.uint8)
