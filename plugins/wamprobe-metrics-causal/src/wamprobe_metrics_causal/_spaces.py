"""States, frames and latents as final feature vectors, in named parts: groups or cameras."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from wamprobe_core import Array, Chunk, Setup, StateGroup, Trial, Values
from wamprobe_core.plugin import Outputs

from ._effects import ROUNDING, Effects

Parts = Mapping[str, Array]
"""Final futures [C,K,D] by group or camera."""
WHOLE = ""
"""The suffix of a value over all parts."""
LATENT_ROUNDING = 1e-5
"""Of a latent's length. A float32 rollout alone moves equal rows apart by over 1e-6 of it."""
T = TypeVar("T")


class Space(ABC):
    """One kind of output. `noun` is also the capability that it requires."""

    noun: str
    prefix: str
    version = 1
    """The version of the definition of a distance in this space, and so of its metrics."""
    caveat = ""
    """How any causal metric can mislead in this space."""

    @abstractmethod
    def finals(self, trial: Trial, outputs: Outputs) -> Parts: ...

    @abstractmethod
    def true_finals(self, trial: Trial) -> Parts: ...

    @abstractmethod
    def zero(self, trial: Trial, part: str) -> Array:
        """[C]: the longest length that counts as zero."""

    def skip(self, setup: Setup) -> str | None:
        return setup.lacks(["branches"])

    def compare(self, trial: Trial, predicted: Parts, true: Parts) -> dict[str, Effects]:
        """The effects over the `WHOLE` and on each part."""
        between = Effects.between if self is STATES else Effects.between_wide
        parts = {
            name: between(predicted[name], true[name], self.zero(trial, name)) for name in predicted
        }
        whole = {WHOLE: Effects.joined(list(parts.values()))}
        return whole | parts if self.has_parts(trial.setup) else whole

    def effects(self, trial: Trial) -> dict[str, Effects]:
        """The model's plain answer against the truth."""
        return trial.shared(_effects, self)

    def has_parts(self, setup: Setup) -> bool:
        return False

    def __reduce__(self) -> str:
        return self.noun.upper()  # A worker uses its own instance, which shared work is keyed by.

    def report(
        self, trial: Trial, parts: Mapping[str, T], measure: Callable[[T], Values]
    ) -> dict[str, Values]:
        """A metric's result, from what it measures on the `WHOLE` and on each part."""
        return {suffix: measure(part) for suffix, part in parts.items()}

    @property
    def alike(self) -> str:
        """Why a value is undefined where the true separation is zero."""
        return f"the true {self.noun} do not differ between the branches"


class States(Space):
    noun = "states"
    prefix = ""
    version = 2

    def finals(self, trial: Trial, outputs: Outputs) -> Parts:
        assert outputs.states is not None
        return self._split(trial, outputs.states)

    def true_finals(self, trial: Trial) -> Parts:
        return self._split(trial, trial.true_states)

    def zero(self, trial: Trial, part: str) -> Array:
        return resolution(trial.chunk, [trial.task.group(part)])

    def skip(self, setup: Setup) -> str | None:
        return lacks_positions(setup) or super().skip(setup)

    def has_parts(self, setup: Setup) -> bool:
        return len(setup.task.position_groups) > 1

    def report(
        self, trial: Trial, parts: Mapping[str, T], measure: Callable[[T], Values]
    ) -> dict[str, Values]:
        result = super().report(trial, parts, measure)
        # Otherwise a model would better its headline by leaving the hard group out.
        if missing := [g.name for g in trial.task.position_groups if g not in trial.setup.groups]:
            reason = f"the model does not predict the group {missing[0]!r}; see the other groups"
            result[WHOLE] = Values(np.full(len(trial.chunk), np.nan), reason)
        return result

    def _split(self, trial: Trial, states: Array) -> Parts:
        return {g.name: coordinates(states[:, :, -1], [g]) for g in positions(trial.setup)}


class Frames(Space):
    noun = "frames"
    prefix = "pixel_"
    caveat = (
        "On frames, direction and gain measure overlap with the true change, not motion: a small "
        "object that overshoots has a low gain, and inverted colours have the direction -1. Only "
        "states can show that an effect is reversed or too weak."
    )

    def finals(self, trial: Trial, outputs: Outputs) -> Parts:
        return {camera: _last(clip) for camera, clip in outputs.frames.items()}

    def true_finals(self, trial: Trial) -> Parts:
        return {camera: _last(clip) for camera, clip in trial.true_frames.items()}

    def zero(self, trial: Trial, part: str) -> Array:
        return np.zeros(len(trial.chunk))

    def has_parts(self, setup: Setup) -> bool:
        return len(setup.views) > 1


class Latents(Space):
    noun = "latents"
    prefix = "latent_"
    caveat = (
        "Latents are judged in the model's own space: an encoder that is blind to the object can "
        "score well, and values do not compare between encoders. Only states can show that an "
        "effect is reversed or too weak."
    )

    def finals(self, trial: Trial, outputs: Outputs) -> Parts:
        assert outputs.latents is not None
        return {self.noun: _last(outputs.latents)}

    def true_finals(self, trial: Trial) -> Parts:
        return {self.noun: _last(trial.true_latents)}

    def zero(self, trial: Trial, part: str) -> Array:
        true = _last(trial.true_latents)
        squares = np.einsum("ckd,ckd->ck", true, true, dtype=np.float64)
        return np.asarray(LATENT_ROUNDING * np.sqrt(squares.max(axis=1)))


STATES, FRAMES, LATENTS = SPACES = States(), Frames(), Latents()


def _effects(trial: Trial, space: Space) -> dict[str, Effects]:
    return space.compare(trial, space.finals(trial, trial.predicted), space.true_finals(trial))


def _last(steps: Array) -> Array:
    return steps[:, :, -1].reshape(*steps.shape[:2], -1)


def positions(setup: Setup) -> list[StateGroup]:
    """The position groups that the model predicts, in the task's order."""
    return [group for group in setup.task.position_groups if group in setup.groups]


def lacks_positions(setup: Setup) -> str | None:
    return None if positions(setup) else "the model predicts no position group"


def coordinates(states: Array, groups: Sequence[StateGroup]) -> Array:
    """The groups' columns [...,P] of `states[...,D]`, scaled for taking Euclidean distances.

    A group of several points then counts as their root mean square.
    """
    taken = states.take([index for group in groups for index in group.indices], axis=-1)
    if all(group.points == 1 for group in groups):
        return taken
    return np.asarray(taken / np.sqrt([group.points for group in groups for _ in group.indices]))


def resolution(chunk: Chunk, groups: Sequence[StateGroup]) -> Array:
    """[C]: the smallest effect that matters to any of the groups."""
    each = [
        chunk.shared(_undeclared_resolution)
        if group.resolution is None
        else np.full(len(chunk), group.resolution)
        for group in groups
    ]
    return np.asarray(np.min(each, axis=0))


def _undeclared_resolution(chunk: Chunk) -> Array:
    true = chunk.truth.states.take(chunk.task.spec.columns(), axis=-1)
    return np.asarray(ROUNDING * np.abs(true).reshape(len(chunk), -1).max(axis=1))
