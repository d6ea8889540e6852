"""Models that are the simulator plus one fault plus noise.

Axes: C contexts, K branches, T steps, D state columns.
"""

from collections.abc import Callable
from typing import Literal

import attrs
import numpy as np

from wamprobe import (
    Array,
    Chunk,
    DirectModel,
    ModelCapabilities,
    Prediction,
    Setup,
    TaskSpec,
)
from wamprobe.plugin import Query

NOISE = 0.05
"""The standard deviation on each position coordinate and step, over the true separation."""
GREY_NOISE = 2
FRAME_SIZE = 32
LATENT_SIZE = 32

Alter = Callable[[Array, Query, np.random.Generator], Array]


def unaltered(futures: Array, query: Query, rng: np.random.Generator) -> Array:
    return futures


def by_action(query: Query, rng: np.random.Generator) -> Array:
    """[C,K]: the candidate whose actions each branch holds."""
    return _same_actions(query).argmax(axis=2)


def with_candidates(chunk: Chunk, actions: Array) -> Chunk:
    """The same contexts with other candidates [C,K,T,A], simulated once for all models."""
    return chunk.shared(_with_candidates, actions)


def _with_candidates(chunk: Chunk, actions: Array) -> Chunk:
    return chunk.at(chunk.contexts, attrs.evolve(chunk.candidates, actions=actions))


def _same_actions(query: Query) -> Array:
    """[C,K,K]: whether a branch holds a candidate's actions."""
    candidates = query.chunk.candidates.actions
    return (query.actions[:, :, None] == candidates[:, None]).all(axis=(3, 4))


@attrs.frozen
class Fault:
    label: str
    finding: str | None
    """What should be found; None for a healthy model."""
    alter: Alter = unaltered
    """Changes the candidates' futures [C,K,T,...]."""
    pick: Callable[[Query, np.random.Generator], Array] = by_action
    """Which candidate's future answers each branch."""
    output: Literal["states", "frames", "latents"] = "states"
    noise: Literal["white", "shared", "walk"] = "white"
    collapse: bool = False
    applies: Callable[[TaskSpec], bool] = lambda task: True


def position_columns(task: TaskSpec) -> list[int]:
    return [index for group in task.position_groups for index in group.indices]


def separation(chunk: Chunk) -> Array:
    """[C,1,1,1]: the mean distance between the true final positions."""
    finals = chunk.truth.states[:, :, -1][..., position_columns(chunk.task.spec)]
    first, second = np.triu_indices(finals.shape[1], 1)
    distances = np.linalg.norm(finals[:, first] - finals[:, second], axis=-1)
    return distances.mean(axis=1).reshape(-1, 1, 1, 1)


class Planted(DirectModel):
    """Its noise is new on every call, which is the hardest case for the probes."""

    def __init__(self, fault: Fault, model_id: str, seed: list[int]) -> None:
        self.fault, self.model_id, self.seed = fault, model_id, seed
        self.rng = np.random.default_rng(seed)

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities(self.model_id, states=True, deterministic_seed=False)

    def answer(self, query: Query, setup: Setup) -> Prediction:
        if not _same_actions(query).any(axis=2).all():
            query = attrs.evolve(query, chunk=with_candidates(query.chunk, query.actions))
        chunk = query.chunk
        states = self._futures(chunk.truth.states, query)
        columns = position_columns(chunk.task.spec)
        noise = self.rng.standard_normal(states[..., columns].shape)
        if self.fault.noise == "shared":
            noise = noise[:, :1]
        elif self.fault.noise == "walk":
            noise = noise.cumsum(axis=2) / np.sqrt(noise.shape[2])
        states[..., columns] += NOISE * separation(chunk) * noise
        return Prediction(states=states)

    def _futures(self, true: Array, query: Query) -> Array:
        # A fault makes the same choices on every call; only the noise is new.
        rng = np.random.default_rng([*self.seed, query.chunk.indices[0]])
        altered = self.fault.alter(true, query, rng)
        return altered[np.arange(len(true))[:, None], self.fault.pick(query, self.rng)]


class PlantedVideo(Planted):
    """Gives two frames of each future, as rendering is what takes the time."""

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities(
            self.model_id,
            frames=self.fault.output == "frames",
            latents=self.fault.output == "latents",
            frame_size=FRAME_SIZE,
            stride=task.horizon // 2,
            deterministic_seed=False,
        )

    def answer(self, query: Query, setup: Setup) -> Prediction:
        frames = self._futures(query.chunk.truth.frames[setup.views[0]], query)
        noise = self.rng.integers(-GREY_NOISE, GREY_NOISE + 1, frames.shape, dtype=np.int16)
        frames = (frames + noise).clip(0, 255).astype(np.uint8)
        if self.fault.output == "latents":
            return Prediction(latents=self.encode(frames))
        return Prediction(frames=frames)

    def encode(self, frames: Array) -> Array:
        """A fixed random projection of `frames[...,H,W,3]`."""
        pixels = frames.reshape(*frames.shape[:-3], -1).astype(np.float32)
        return 1 + pixels @ _PROJECTION * (1e-12 if self.fault.collapse else 1)


_PROJECTION = np.random.default_rng(0).standard_normal(
    (3 * FRAME_SIZE**2, LATENT_SIZE), dtype=np.float32
)


def plant(fault: Fault, model_id: str, seed: list[int]) -> Planted:
    return (Planted if fault.output == "states" else PlantedVideo)(fault, model_id, seed)
