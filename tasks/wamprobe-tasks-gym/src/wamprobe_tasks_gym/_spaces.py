"""Gymnasium's spaces as the flat vectors that models see."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from wamprobe_core import Array, UsageError

_ATTEMPTS = 24
_GOAL_KEY = "desired_goal"
_SMALLEST_IMAGE = 16 * 16
_MAX_OBSERVATION = 100_000
_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class ActionSpace:
    """An action space as A numbers. A discrete choice is its index."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        low: Any
        high: Any
        match space:
            case spaces.Box():
                low, high = space.low, space.high
            case spaces.Discrete():
                low, high = space.start, space.start + space.n - 1
            case spaces.MultiDiscrete():
                low, high = space.start, space.start + space.nvec - 1
            case spaces.MultiBinary():
                low, high = np.zeros(space.shape), np.ones(space.shape)
            case _:
                raise UsageError(
                    f"a {type(space).__name__} action space is not supported; give the "
                    "environment a Box with gymnasium.wrappers.TransformAction"
                )
        self.space = space
        self.low, self.high = (np.ravel(bound).astype(np.float64) for bound in (low, high))
        self.discrete = np.dtype(space.dtype).kind != "f"
        if not np.isfinite([self.low, self.high]).all():
            raise UsageError(
                "the action space is unbounded, so candidates have no scale; give it bounds with "
                "gymnasium.wrappers.TransformAction"
            )
        self.middle = self.from_controls(np.zeros(len(self.low)))

    def from_controls(self, controls: Array) -> Array:
        """Legal actions [...,A] from -1..1. Each discrete choice gets an equal share."""
        share = (np.clip(controls, -1, 1) + 1) / 2
        if self.discrete:
            index = np.floor(share * (self.high - self.low + 1))
            return np.asarray(np.minimum(self.low + index, self.high))
        return self._rounded(self.low + share * (self.high - self.low))

    def sequences(self, rng: np.random.Generator, count: int, steps: int, taken: Array) -> Array:
        """Random actions [count,steps,A], unlike each other and `taken[N,steps,A]` if possible."""
        chosen = list(taken)
        seen = {sequence.tobytes() for sequence in taken}
        for number in range(count):
            # A held action spreads the futures most. A discrete space has few such sequences, so
            # each retry lets the action change more often.
            for attempt in range(_ATTEMPTS):
                parts = min(steps, 1 + number % 2 + attempt // 2)
                controls = rng.uniform(-1, 1, (parts, len(self.low)))
                sequence = self.from_controls(controls[parts * np.arange(steps) // steps])
                if sequence.tobytes() not in seen:
                    break
            seen.add(sequence.tobytes())
            chosen.append(sequence)
        return np.reshape(chosen[len(taken) :], (count, steps, len(self.low)))

    def checked(self, actions: Any, leading: tuple[int, ...], what: str) -> Array:
        """A user's actions as [*leading,A], which must be legal."""
        try:
            given = np.array(actions, dtype=np.float64)
        except (TypeError, ValueError):
            raise UsageError(f"{what} must be numbers, not {actions!r:.60}") from None
        shape = (*leading, len(self.low))
        if given.shape[: len(leading)] != leading or given.size != np.prod(shape):
            raise UsageError(f"{what} must have the shape {shape}, not {given.shape}")
        given = given.reshape(shape)
        rounded = given.round() if self.discrete else self._rounded(given)
        inside = (self.low <= rounded) & (rounded <= self.high)
        if not inside.all() or (self.discrete and (rounded != given).any()):
            raise UsageError(f"{what} must lie in the action space, {self.space}")
        return rounded

    def native(self, action: Array) -> Any:
        """What `env.step` takes."""
        legal = np.clip(action.round() if self.discrete else action, self.low, self.high)
        if isinstance(self.space, spaces.Discrete):
            return int(legal[0])
        return legal.astype(self.space.dtype).reshape(self.space.shape)

    def _rounded(self, actions: Array) -> Array:
        """At the space's precision, so that a model is told exactly what is executed."""
        return actions.astype(self.space.dtype).astype(np.float64)


class ObservationPart:
    """One entry of a nested observation. `path` holds the keys that lead to it."""

    def __init__(self, path: tuple[Any, ...], space: spaces.Space[Any]) -> None:
        self.path, self.space, self.size = path, space, spaces.flatdim(space)
        self.name = ".".join(map(str, path)) or "observation"
        self.is_discrete = not isinstance(space, spaces.Box)
        shape = space.shape or ()
        self.is_image = space.dtype == np.uint8 and len(shape) > 1 and self.size >= _SMALLEST_IMAGE
        self.is_rgb = self.is_image and shape[2:] == (3,)

    def pick(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        return observation


class Observations:
    """An observation space, split into a vector, a goal and RGB images."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        parts = list(_parts(space, ()))
        self.goal = [part for part in parts if part.path[:1] == (_GOAL_KEY,) and not part.is_image]
        self.vector = [part for part in parts if not part.is_image and part not in self.goal]
        self.images = {part.name: part for part in parts if part.is_rgb}
        self.size = sum(part.size for part in self.vector)
        if self.size > _MAX_OBSERVATION:
            raise UsageError(
                f"the observation has {self.size:,} numbers, and the limit is "
                f"{_MAX_OBSERVATION:,}; images must be uint8"
            )


def flatten(parts: list[ObservationPart], observation: Any) -> Array:
    """A new vector of these parts. A discrete value is one-hot."""
    pieces = [np.zeros(0)]
    for part in parts:
        value = part.pick(observation)
        if part.is_discrete:  # Flattening a Box would round to its dtype.
            value = spaces.flatten(part.space, value)
        pieces.append(np.ravel(value))
    return np.concatenate(pieces)


def _parts(space: spaces.Space[Any], path: tuple[Any, ...]) -> Iterator[ObservationPart]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        entries = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, inner in entries:
            yield from _parts(inner, (*path, key))
    elif isinstance(space, _ARRAY_SPACES):
        yield ObservationPart(path, space)
    else:
        raise UsageError(
            f"a {type(space).__name__} observation is no vector; drop it with "
            "gymnasium.wrappers.FilterObservation"
        )
