"""Chooses where in an episode a context starts."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array

from ._episode import ReplayEpisode
from ._spaces import ActionSpace

_HELD_STEPS = 4
_DRAWS, _TRIES = 20, 6
"""The most starts that are drawn, and the number of action sequences tried from each."""
_SURVIVAL = 8
"""A start is doomed if every sequence tried ends the episode within this many steps."""
_HISTORY = 4
"""The steps that should lie before a start, so that a short history needs no padding."""


@attrs.frozen
class StartSampler:
    """Draws starts that lie `fewest` to `most` steps into an episode."""

    episode: ReplayEpisode
    actions: ActionSpace
    policy: Callable[[Any, np.random.Generator], Any] | None
    is_solved: Callable[[], bool]
    is_clipped: Callable[[], bool]
    """Whether the observation cuts off a part of the state, so that no model could be exact."""
    fewest: int
    most: int

    def draw(self, rng: np.random.Generator) -> tuple[int, list[Array]]:
        """A reset's seed, and the actions from there to a start that is not doomed or clipped.

        If every start is doomed, as in a game of three moves, the best one drawn is taken.
        """
        drawn, history = [], min(_HISTORY, self.most // 2)
        for _ in range(_DRAWS):
            seed = int(rng.integers(2**31))
            lead_in = self._lead_in(seed, rng)
            survival = 0 if self.is_clipped() else self._survival(rng)
            rank = survival == _SURVIVAL, min(len(lead_in), history), survival
            drawn.append((rank, seed, lead_in))
            if rank == (True, history, _SURVIVAL):
                break
        return max(drawn, key=lambda start: start[0])[1:]

    def _lead_in(self, seed: int, rng: np.random.Generator) -> list[Array]:
        """Step to a start and return the actions. If the episode ends, pick an earlier step."""
        self.episode.reset(seed, placed=True)
        taken, steps = [], int(rng.integers(self.fewest, self.most + 1))
        for action in itertools.islice(self._explore(rng), steps):
            taken.append(action)
            self.episode.step(self.actions.native(action))
            if self.episode.now.over or self.is_solved():
                del taken[rng.integers(len(taken)) :]
                self.episode.reset(seed, placed=True)
                for again in taken:
                    self.episode.step(self.actions.native(again))
                break
        return taken

    def _survival(self, rng: np.random.Generator) -> int:
        """The most steps, up to `_SURVIVAL`, for which a try keeps the episode going."""
        saved, longest = self.episode.save(), 0
        middle = self.actions.from_controls(np.zeros((1, _SURVIVAL, len(self.actions.low))))
        held = self.actions.sequences(rng, _TRIES - 2, _SURVIVAL, middle)
        for actions in (self._explore(rng), *middle, *held):
            for lasted, action in enumerate(actions):
                longest = max(longest, lasted)
                self.episode.step(self.actions.native(action))
                if self.episode.now.over:
                    break
                if lasted + 1 == _SURVIVAL:
                    return _SURVIVAL
            self.episode.restore(saved)
        return longest

    def _explore(self, rng: np.random.Generator) -> Iterator[Array]:
        """The policy's actions, or else random ones that are held for a few steps."""
        while self.policy:
            action = self.policy(self.episode.now.observation, rng)
            yield self.actions.checked(action, (), "the policy's action")
        while True:
            action = self.actions.from_controls(rng.uniform(-1, 1, len(self.actions.low)))
            yield from [action] * rng.integers(1, _HELD_STEPS + 1)
