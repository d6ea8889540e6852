"""A noisy walk, and models that have its law at several spreads."""

from collections.abc import Callable, Sequence

import numpy as np

import wamprobe
from wamprobe import Array, Batch, Candidates, Contexts, Futures, Prediction, View, uniform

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


def moves(noise: str, spread: float, actions: Array, seeds: Array) -> Array:
    """The way [N,K,T,2] that `actions[N,K,T,2]` lead. Rows with one seed have the same noise."""
    distinct, rows = np.unique(seeds, return_inverse=True)
    draws = [NOISES[noise](np.random.default_rng(seed), actions.shape[2:]) for seed in distinct]
    return STEP * (actions + spread * np.array(draws)[rows, None]).cumsum(axis=2)


class Walk(wamprobe.Task):
    def __init__(self, noise: str) -> None:
        self.noise = noise
        self.spec = wamprobe.TaskSpec(
            name="noisy-walk",
            options={"noise": noise},
            horizon=8,
            branches=4,
            action_low=(-1, -1),
            action_high=(1, 1),
            state_groups=(wamprobe.StateGroup("place", (0, 1), "m"),),
            provides=("initial_state", "noop", "simulator", "noise"),
        )

    def make_contexts(self, indices: Array, seeds: Array) -> Contexts:
        return Contexts(seeds=seeds, state=2 * uniform(seeds, "start", (2,)) - 1)

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        pushes = 2 * uniform(seeds, "pushes", (count, 1, 2)) - 1
        pushes[:, 0] = 0
        names = np.array(["noop", *(f"push-{branch}" for branch in range(1, count))])
        return Candidates(pushes.repeat(self.spec.horizon, 2), names, np.zeros(len(seeds), int))

    def rollout(self, contexts: Contexts, actions: Array, views: Sequence[View] = ()) -> Futures:
        return self.redrawn(contexts, actions, contexts.seeds)

    def redrawn(self, contexts: Contexts, actions: Array, seeds: Array) -> Futures:
        return Futures(states=contexts.state[:, None, None] + moves(self.noise, 1, actions, seeds))


class Model:
    def __init__(self, name: str, noise: str) -> None:
        self.noise, self.spread = noise, SPREADS[name]
        self.capabilities = wamprobe.ModelCapabilities(
            name, states=True, stochastic=self.spread > 0, max_batch=4096
        )

    def predict(self, batch: Batch) -> Prediction:
        way = moves(self.noise, self.spread, batch.actions[:, None], batch.seeds)
        return Prediction(states=batch.state[:, None] + way[:, 0])


def trial(noise: str, seed: int) -> wamprobe.RunRecord:
    """Every spread on 100 contexts and 16 samples, with the default metrics and findings."""
    models = [Model(name, noise) for name in SPREADS]
    return wamprobe.evaluate(models, Walk(noise), 100, samples=16, seed=seed)
