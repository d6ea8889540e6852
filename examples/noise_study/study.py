"""A noisy walk as a Gymnasium environment, and models that have its law at several spreads."""

from collections.abc import Callable
from functools import partial

import gymnasium
import numpy as np

import wamprobe
from wamprobe import Array, Batch, ModelCapabilities, Prediction
from wamprobe_tasks_gym import GymTask

Noise = Callable[[np.random.Generator, tuple[int, ...]], Array]
NOISES: dict[str, Noise] = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, shape) / np.sqrt(3),
    "two-way": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
}
"""Each has a mean of 0 and a variance of 1."""
SPREADS = {"true-law": 1.0, "exact-mean": 0.0, "half": 0.5, "twice": 2.0}
STEP = 0.1
"""The largest move that an action makes, and the standard deviation of a step's noise."""


class Walk(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gymnasium.spaces.Box(-1, 1, (2,), np.float64)

    def __init__(self, noise: str) -> None:
        self.noise = noise

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 2)
        return self.place, {}

    def step(self, action: Array) -> tuple:
        self.place = self.place + STEP * (action + NOISES[self.noise](self.np_random, (2,)))
        return self.place, 0.0, False, False, {}


class Model:
    def __init__(self, name: str, noise: str) -> None:
        self.noise, self.spread = noise, SPREADS[name]
        self.capabilities = ModelCapabilities(
            name, states=True, stochastic=self.spread > 0, max_batch=4096
        )

    def predict(self, batch: Batch) -> Prediction:
        seeds, rows = np.unique(batch.seeds, return_inverse=True)
        draws = [NOISES[self.noise](np.random.default_rng(s), (batch.horizon, 2)) for s in seeds]
        moves = STEP * (batch.actions + self.spread * np.array(draws)[rows])
        return Prediction(states=batch.state[:, None] + moves.cumsum(axis=1))


def trial(noise: str, seed: int, contexts: int = 100, samples: int = 16) -> wamprobe.RunRecord:
    """One run of every spread, with the default metrics and findings."""
    task = GymTask(make=partial(Walk, noise), noop="zeros", positions=[0, 1], unit="m")
    models = [Model(name, noise) for name in SPREADS]
    return wamprobe.evaluate(models, task, contexts, samples=samples, seed=seed)
