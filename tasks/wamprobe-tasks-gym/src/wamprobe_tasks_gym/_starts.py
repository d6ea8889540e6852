"""Chooses where in an episode a context starts."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from wamprobe_core import Array

from ._episode import EpisodeTask
from ._joints import joint_values

_HELD_STEPS = 4
_DRAWS, _TRIES = 20, 6
"""The most starts that are drawn, and the number of action sequences tried from each."""
_SURVIVAL = 8
"""A start is lost if every sequence tried ends the episode within this many steps."""
_HISTORY = 4
"""The steps that should lie before a start, so that a short history needs no padding."""


class StartSampler:
    """Draws starts that lie `fewest` to `most` steps into an episode."""

    def __init__(self, task: EpisodeTask, policy: Any, fewest: int, most: int) -> None:
        self._task, self._policy, self._fewest, self._most = task, policy, fewest, most
        self.joint_columns: dict[int, int] = {}
        """The state's column for each of the `joint_values` that it holds, once they are known."""

    def draw(self, rng: np.random.Generator) -> tuple[int, list[Array]]:
        """A reset's seed, and the actions from there to a start that is not lost or clipped.

        If every start is lost, as in a game of three moves, the best one drawn is taken.
        """
        drawn, history = [], min(_HISTORY, self._most // 2)
        for _ in range(_DRAWS):
            seed = int(rng.integers(2**31))
            lead_in = self._lead_in(seed, rng)
            survival = 0 if self._is_clipped() else self._survival(rng)
            rank = survival == _SURVIVAL, min(len(lead_in), history), survival
            drawn.append((rank, seed, lead_in))
            if rank == (True, history, _SURVIVAL):
                break
        return max(drawn, key=lambda start: start[0])[1:]

    def _lead_in(self, seed: int, rng: np.random.Generator) -> list[Array]:
        """Step to a start and return the actions. If the episode ends, pick an earlier step."""
        task = self._task
        task.reset(seed, use_starts=True)
        taken, steps = [], int(rng.integers(self._fewest, self._most + 1))
        for action in itertools.islice(self._explore(rng), steps):
            taken.append(action)
            task.step(action)
            if task.now.over or (task.read() if task.defines("succeeds") else task.now).success:
                del taken[rng.integers(len(taken)) :]
                task.reset(seed, use_starts=True)
                for again in taken:
                    task.step(again)
                break
        return taken

    def _is_clipped(self) -> bool:
        """Whether the observation clips a joint's value, so that no model could be exact."""
        joints = joint_values(self._task.env)[list(self.joint_columns)]
        return not np.allclose(self._task.read().state[list(self.joint_columns.values())], joints)

    def _survival(self, rng: np.random.Generator) -> int:
        """The most steps, up to `_SURVIVAL`, for which a try keeps the episode going."""
        task = self._task
        saved, longest = task.save(), 0
        middle = np.tile(task.actions.middle, (1, _SURVIVAL, 1))
        held = task.actions.sequences(rng, _TRIES - 2, _SURVIVAL, middle)
        for actions in (self._explore(rng), *middle, *held):
            for lasted, action in enumerate(actions):
                longest = max(longest, lasted)
                task.step(action)
                if task.now.over:
                    break
                if lasted + 1 == _SURVIVAL:
                    return _SURVIVAL
            task.restore(saved)
        return longest

    def _explore(self, rng: np.random.Generator) -> Iterator[Array]:
        """The policy's actions, or else random ones that are held for a few steps."""
        space = self._task.actions
        while self._policy:
            action = self._policy(self._task.now.observation, rng)
            yield space.checked(action, (), "the policy's action")
        while True:
            action = space.from_controls(rng.uniform(-1, 1, len(space.low)))
            yield from [action] * rng.integers(1, _HELD_STEPS + 1)
