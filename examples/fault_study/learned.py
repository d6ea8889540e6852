"""Smooth, imperfect and rightly wired: small regressions on a few episodes of the task."""

import numpy as np

from wamprobe import Array, Batch, Chunk, ModelCapabilities, Prediction


class Learned:
    """A one-step model: ridge regression on the state, the action and random gated features.

    The seed also draws its width, its penalty and its share of the data, so that the models range
    from nearly linear and badly underfitted to good.
    """

    def __init__(self, data: Chunk, model_id: str, seed: list[int]) -> None:
        self.capabilities = ModelCapabilities(model_id, states=True, max_batch=1024)
        rng = np.random.default_rng(seed)
        episodes = rng.permutation(len(data))[: rng.integers(len(data) // 5, len(data) + 1)]
        after = data.truth.states[episodes]
        start = np.broadcast_to(data.contexts.state[episodes, None, None], after[:, :, :1].shape)
        before = np.concatenate([start, after[:, :, :-1]], axis=2)
        inputs = np.concatenate([before, data.candidates.actions[episodes]], axis=-1)
        inputs = inputs.reshape(-1, inputs.shape[-1])
        self._centre, self._scale = inputs.mean(axis=0), inputs.std(axis=0) + 1e-3
        width = rng.choice([0, 16, 64, 256])
        self._weights = rng.standard_normal((2, inputs.shape[1], width)) / np.sqrt(inputs.shape[1])
        self._biases = rng.standard_normal((2, 1, width))
        features = self._features(inputs)
        penalty = 10 ** rng.uniform(-5, -1) * len(features) * np.eye(features.shape[1])
        changes = (after - before).reshape(len(features), -1)
        self._readout = np.linalg.solve(features.T @ features + penalty, features.T @ changes)

    def _features(self, inputs: Array) -> Array:
        scaled = ((inputs - self._centre) / self._scale).clip(-5, 5)
        hidden = np.tanh((scaled @ self._weights + self._biases) / 2).prod(axis=0)
        return np.concatenate([scaled, hidden, np.ones((len(inputs), 1))], axis=1)

    def predict(self, batch: Batch) -> Prediction:
        states = [batch.state]
        for action in batch.actions.swapaxes(0, 1):
            inputs = np.concatenate([states[-1], action], axis=1)
            states.append(states[-1] + self._features(inputs) @ self._readout)
        return Prediction(states=np.stack(states[1:], axis=1))


class LearnedLate(Learned):
    """The same, with the common slip of returning the initial state as step 0."""

    def predict(self, batch: Batch) -> Prediction:
        states = super().predict(batch).states
        return Prediction(states=np.concatenate([batch.state[:, None], states[:, :-1]], axis=1))
