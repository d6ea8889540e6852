"""States, frames and latents as feature vectors, in named parts: groups or cameras."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

import numpy as np

from wamprobe_core import Array, Setup, StateGroup, Trial, Values
from wamprobe_core.plugin import Outputs

from ._effects import Effects, divide, length, pairs
from ._groups import effect_groups, gives_parts, predicted_of, resolution, vectors
from ._steps import last_steps

Parts = Mapping[str, Array]
"""Futures [C,K,D] at one step, by group or camera."""
Pick = Callable[[Array], Array]
"""Takes one step [C,K,...] out of futures [C,K,S,...]."""
WHOLE = ""
"""The suffix of a value over all parts."""
LATENT_ROUNDING = 1e-5
"""Rounding as a share of a latent's length. A float32 rollout alone exceeds 1e-6."""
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
    def parts(self, trial: Trial, outputs: Outputs, pick: Pick) -> Parts: ...

    @abstractmethod
    def truth(self, trial: Trial) -> Outputs: ...

    @abstractmethod
    def zero(self, trial: Trial, part: str) -> Array:
        """[C]: the longest length that counts as zero."""

    def scales(self, trial: Trial) -> Mapping[str, Array]:
        """By part, the factor [C] that makes it comparable to the others, if their units differ."""
        return {}

    def skip(self, setup: Setup) -> str | None:
        return setup.lacks(["branches"])

    def has_parts(self, setup: Setup) -> bool:
        return False

    def finals(self, trial: Trial, outputs: Outputs) -> Parts:
        """Any answer at the last step that all branches of its context reach, in common units."""
        parts = self.parts(trial, outputs, partial(_at, last_steps(trial).min(axis=1)))
        return {n: parts[n] * s[:, None, None] for n, s in self.scales(trial).items()} or parts

    def true_finals(self, trial: Trial) -> Parts:
        return self.finals(trial, self.truth(trial))

    def compare(self, trial: Trial, predicted: Parts, true: Parts) -> dict[str, Effects]:
        """The effects between two sets of `finals`, over the `WHOLE` and on each part."""
        scales, parts = self.scales(trial), {}
        for name in predicted:
            zero = self.zero(trial, name)
            zero = np.where(scales[name] > 0, zero * scales[name], np.inf) if scales else zero
            parts[name] = self._between(predicted[name], true[name], zero)
        return self._with_whole(trial, parts, Effects.joined(list(parts.values())))

    def effects(self, trial: Trial) -> dict[str, Effects]:
        """The model's answer against the truth, each pair at the last step that both reach."""
        return trial.shared(self._effects)

    def aligned_effects(self, trial: Trial) -> dict[str, Effects]:
        """As `effects`, with all pairs at one step, for a measure of all branches together."""
        return self.effects(trial) if trial.scored.all() else trial.shared(self._aligned_effects)

    def part_effects(self, trial: Trial) -> dict[str, Effects]:
        """As `effects`, for each part alone and in its own unit."""
        return trial.shared(self._part_effects)

    def report(
        self,
        trial: Trial,
        parts: Mapping[str, T],
        measure: Callable[[T], Values],
        every: bool = False,
    ) -> dict[str, Values]:
        """`measure` of the `WHOLE` and of each part. `every` keeps the parts even if many."""
        return {suffix: measure(part) for suffix, part in parts.items()}

    @property
    def alike(self) -> str:
        """Why a value is undefined where the true separation is zero."""
        return f"the true {self.noun} do not differ between the branches"

    def _effects(self, trial: Trial) -> dict[str, Effects]:
        parts, scales = self.part_effects(trial), self.scales(trial)
        scaled = [part.scaled(scales[name]) if scales else part for name, part in parts.items()]
        return self._with_whole(trial, parts, Effects.joined(scaled))

    def _aligned_effects(self, trial: Trial) -> dict[str, Effects]:
        return self.compare(trial, self.finals(trial, trial.predicted), self.true_finals(trial))

    def _part_effects(self, trial: Trial) -> dict[str, Effects]:
        # At different steps, even a blind model's branches would differ as the true ones do.
        last, (first, second) = last_steps(trial), pairs(trial.scored.shape[1])
        steps = np.minimum(last[:, first], last[:, second])
        ascending = np.sort(steps, axis=1)
        found: dict[str, Effects] = {}
        at = ascending[:, 0]
        while True:
            sides = (trial.predicted, self.truth(trial))
            predicted, true = (self.parts(trial, side, partial(_at, at)) for side in sides)
            for name in predicted:
                here = self._between(predicted[name], true[name], self.zero(trial, name))
                found[name] = (
                    found[name].where(steps < at[:, None], here) if name in found else here
                )
            later = ascending > at[:, None]
            if not later.any():
                return found
            at = np.where(later, ascending, ascending[:, -1:]).min(axis=1)

    def _between(self, predicted: Array, true: Array, zero: Array) -> Effects:
        return Effects.between_wide(predicted, true, zero)

    def _with_whole(
        self, trial: Trial, parts: dict[str, Effects], whole: Effects
    ) -> dict[str, Effects]:
        return {WHOLE: whole} | (parts if self.has_parts(trial.setup) else {})

    def __reduce__(self) -> str:
        return self.noun.upper()  # A worker uses its own instance, which shared work is keyed by.


class States(Space):
    noun = "states"
    prefix = ""
    version = 2

    def groups(self, setup: Setup) -> list[StateGroup]:
        """The groups that the model predicts, of those in which effects are measured."""
        return predicted_of(setup, effect_groups(setup.task))

    def parts(self, trial: Trial, outputs: Outputs, pick: Pick) -> Parts:
        assert outputs.states is not None
        states = pick(outputs.states)
        return {group.name: vectors(states, group) for group in self.groups(trial.setup)}

    def truth(self, trial: Trial) -> Outputs:
        return Outputs(states=trial.true_states)

    def zero(self, trial: Trial, part: str) -> Array:
        return resolution(trial.chunk, [trial.task.group(part)])

    def scales(self, trial: Trial) -> Mapping[str, Array]:
        groups = effect_groups(trial.task)
        has_one_unit = len(groups) == 1 or len(groups) == len(trial.task.position_groups)
        return {} if has_one_unit else trial.shared(self._scales)

    def _scales(self, trial: Trial) -> dict[str, Array]:
        """Each group counts in shares of its true range, and not at all where it has none."""
        scales = {}
        for group in self.groups(trial.setup):
            extent = length(np.ptp(vectors(trial.true_states, group), axis=(1, 2)))
            effects = self.part_effects(trial)[group.name]
            # Otherwise a small error in a group that nearly rests would drown all the others.
            unit = np.maximum(extent, effects.predicted_separation)
            scales[group.name] = divide(np.ones(len(unit)), unit, extent > effects.zero, 0.0)
        return scales

    def skip(self, setup: Setup) -> str | None:
        return super().skip(setup) if self.groups(setup) else "the model predicts no position group"

    def has_parts(self, setup: Setup) -> bool:
        return len(effect_groups(setup.task)) > 1

    def report(
        self,
        trial: Trial,
        parts: Mapping[str, T],
        measure: Callable[[T], Values],
        every: bool = False,
    ) -> dict[str, Values]:
        if not (every or gives_parts(trial.setup, effect_groups(trial.task))):
            parts = {WHOLE: parts[WHOLE]}
        result = super().report(trial, parts, measure)
        predicted = {group.name for group in trial.setup.groups}
        # Otherwise a model would better its headline by leaving the hard group out.
        if missing := [g.name for g in trial.task.position_groups if g.name not in predicted]:
            reason = f"the model does not predict the group {missing[0]!r}; see the other groups"
            result[WHOLE] = Values(np.full(len(trial.chunk), np.nan), reason)
        return result

    def _between(self, predicted: Array, true: Array, zero: Array) -> Effects:
        return Effects.between(predicted, true, zero)


class Frames(Space):
    noun = "frames"
    prefix = "pixel_"
    caveat = (
        "On frames, direction and gain measure overlap with the true change, not motion: a small "
        "object that overshoots has a low gain, and inverted colours have the direction -1. Only "
        "states can show that an effect is reversed or too weak."
    )

    def parts(self, trial: Trial, outputs: Outputs, pick: Pick) -> Parts:
        return {camera: _flat(pick(clip)) for camera, clip in outputs.frames.items()}

    def truth(self, trial: Trial) -> Outputs:
        return Outputs(frames=trial.true_frames)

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

    def parts(self, trial: Trial, outputs: Outputs, pick: Pick) -> Parts:
        assert outputs.latents is not None
        return {self.noun: _flat(pick(outputs.latents))}

    def truth(self, trial: Trial) -> Outputs:
        return Outputs(latents=trial.true_latents)

    def zero(self, trial: Trial, part: str) -> Array:
        true = _flat(trial.true_latents[:, :, -1])
        squares = np.einsum("ckd,ckd->ck", true, true, dtype=np.float64)
        return np.asarray(LATENT_ROUNDING * np.sqrt(squares.max(axis=1)))

    def skip(self, setup: Setup) -> str | None:
        return lacks_true_latents(setup) or super().skip(setup)


STATES, FRAMES, LATENTS = SPACES = States(), Frames(), Latents()


def lacks_true_latents(setup: Setup) -> str | None:
    if setup.capabilities.matches_encoder:
        return None
    return "the model's latents need not match its encoder's, so they have no true value"


def _at(steps: Array, futures: Array) -> Array:
    """`futures[C,K,S,...]` at each context's step; zeros where that is -1, which means none."""
    if (steps == futures.shape[2] - 1).all():
        return futures[:, :, -1]
    picked = futures[np.arange(len(steps)), :, steps]
    picked[steps < 0] = 0
    return np.asarray(picked)


def _flat(step: Array) -> Array:
    return step.reshape(*step.shape[:2], -1)
