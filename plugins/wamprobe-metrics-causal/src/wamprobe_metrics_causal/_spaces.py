"""States, frames and latents as feature vectors, in named parts: groups or cameras."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np

from wamprobe_core import Array, Setup, Trial, Values
from wamprobe_core.plugin import Outputs

from ._effects import Effects, divide, length, pairs
from ._groups import (
    WHOLE,
    effect_groups,
    null_if_omitted,
    parts_of,
    predicted_of,
    resolution,
    true_columns,
    vectors,
)
from ._steps import last_steps

Parts = Mapping[str, Array]
"""Futures [C,K,D] at one step, by group or camera."""
LATENT_ROUNDING = 1e-5
"""Rounding as a share of a latent's length. A float32 rollout alone exceeds 1e-6."""
T = TypeVar("T")


class Space:
    """One kind of output. `noun` is also the capability that it requires."""

    noun: str
    prefix: str
    version = 1
    """The version of the definition of a distance in this space, and so of its metrics."""
    caveat = ""
    """How any causal metric can mislead in this space."""
    between = Effects.between_wide

    def parts(self, trial: Trial, outputs: Outputs, steps: Array) -> Parts:
        """An answer at one step per context, `steps[C]`."""
        futures = getattr(outputs, self.noun)
        named = futures if isinstance(futures, dict) else {self.noun: futures}
        return {name: _at(steps, each) for name, each in named.items()}

    def truth(self, trial: Trial) -> Outputs:
        return Outputs(**{self.noun: getattr(trial, f"true_{self.noun}")})

    def zero(self, trial: Trial, part: str) -> Array:
        """[C]: the longest length that counts as zero."""
        return np.zeros(len(trial.chunk))

    def scales(self, trial: Trial) -> Mapping[str, Array]:
        """By part, the factor [C] that makes it comparable to the others, if their units differ."""
        return {}

    def skip(self, setup: Setup) -> str | None:
        return setup.lacks(["branches"])

    def finals(self, trial: Trial, outputs: Outputs) -> Parts:
        """Any answer at the last step that all branches of its context reach, in common units."""
        parts = self.parts(trial, outputs, trial.shared(_ends)[:, 0])
        scales = trial.shared(self.scales)
        return {name: parts[name] * scale[:, None, None] for name, scale in scales.items()} or parts

    def true_finals(self, trial: Trial) -> Parts:
        return self.finals(trial, self.truth(trial))

    def compare(self, trial: Trial, predicted: Parts, true: Parts) -> dict[str, Effects]:
        """The effects between two sets of `finals`, over the `WHOLE` and on each part."""
        scales, parts = trial.shared(self.scales), {}
        for name in predicted:
            zero = self.zero(trial, name)
            zero = np.where(scales[name] > 0, zero * scales[name], np.inf) if scales else zero
            parts[name] = self.between(predicted[name], true[name], zero)
        return {WHOLE: Effects.joined(list(parts.values()))} | parts

    def effects(self, trial: Trial) -> dict[str, Effects]:
        """The `part_effects`, and those of the `WHOLE` in common units."""
        parts, scales = trial.shared(self.part_effects), trial.shared(self.scales)
        scaled = [part.scaled(scales[name]) if scales else part for name, part in parts.items()]
        return {WHOLE: Effects.joined(scaled)} | parts

    def aligned_effects(self, trial: Trial) -> dict[str, Effects]:
        """As `effects`, with all pairs at one step, for a measure of all branches together."""
        if trial.scored.all():
            return trial.shared(self.effects)
        return self.compare(trial, self.finals(trial, trial.predicted), self.true_finals(trial))

    def part_effects(self, trial: Trial) -> dict[str, Effects]:
        """The model's answer against the truth, each pair at the last step that both reach.

        At different steps, even a blind model's branches would differ as the true ones do.
        """

        def effects_at(steps: Array) -> dict[str, Effects]:
            sides = trial.predicted, self.truth(trial)
            predicted, true = (self.parts(trial, side, steps) for side in sides)
            return {n: self.between(predicted[n], true[n], self.zero(trial, n)) for n in predicted}

        ends, (first, second) = trial.shared(_ends)[:, :-1], pairs(trial.scored.shape[1])
        found = effects_at(steps := ends[:, 0])
        while (later := ends > steps[:, None]).any():
            steps = np.where(later, ends, ends[:, -1:]).min(axis=1)
            has_ended = last_steps(trial) < steps[:, None]
            kept = has_ended[:, first] | has_ended[:, second]
            found = {name: found[name].where(kept, new) for name, new in effects_at(steps).items()}
        return found

    def report(
        self, trial: Trial, parts: dict[str, T], measure: Callable[[T], Values], every: bool = False
    ) -> dict[str, Values]:
        """`measure` of the `WHOLE`, and of each part if there are several."""
        return {name: measure(parts[name]) for name in (parts if len(parts) > 2 else [WHOLE])}

    @property
    def alike(self) -> str:
        """Why a value is undefined where the true separation is zero."""
        return f"the true {self.noun} do not differ between the branches"

    def __reduce__(self) -> str:
        return self.noun.upper()  # A worker uses its own instance, which shared work is keyed by.


class States(Space):
    noun = "states"
    prefix = ""
    version = 2
    between = Effects.between

    def parts(self, trial: Trial, outputs: Outputs, steps: Array) -> Parts:
        assert outputs.states is not None
        states = _at(steps, outputs.states)
        groups = predicted_of(trial.setup, effect_groups(trial.task))
        return {group.name: vectors(states, group) for group in groups}

    def truth(self, trial: Trial) -> Outputs:
        return Outputs(states=trial.shared(true_columns))

    def zero(self, trial: Trial, part: str) -> Array:
        return resolution(trial.chunk, [trial.task.group(part)])

    def scales(self, trial: Trial) -> Mapping[str, Array]:
        """Each group counts in shares of its true range, and not at all where it has none."""
        groups, scales = effect_groups(trial.task), {}
        has_one_unit = len(groups) in (1, len(trial.task.position_groups))
        for group in () if has_one_unit else predicted_of(trial.setup, groups):
            extent = length(np.ptp(vectors(trial.shared(true_columns), group), axis=(1, 2)))
            effects = trial.shared(self.part_effects)[group.name]
            # Otherwise a small error in a group that nearly rests would drown all the others.
            unit = np.maximum(extent, effects.predicted_separation)
            scales[group.name] = divide(np.ones(len(unit)), unit, extent > effects.zero, 0.0)
        return scales

    def skip(self, setup: Setup) -> str | None:
        if predicted_of(setup, effect_groups(setup.task)):
            return super().skip(setup)
        return "the model predicts no position group"

    def report(
        self, trial: Trial, parts: dict[str, T], measure: Callable[[T], Values], every: bool = False
    ) -> dict[str, Values]:
        whole, *groups = parts_of(trial.setup, effect_groups(trial.task), every)
        values = null_if_omitted(trial, trial.task.position_groups) or measure(parts[whole])
        return {whole: values} | {name: measure(parts[name]) for name in groups}


class Frames(Space):
    noun = "frames"
    prefix = "pixel_"
    caveat = (
        "On frames, direction and gain measure overlap with the true change, not motion: a small "
        "object that overshoots has a low gain, and inverted colours have the direction -1. Only "
        "states can show that an effect is reversed or too weak."
    )


class Latents(Space):
    noun = "latents"
    prefix = "latent_"
    caveat = (
        "Latents are judged in the model's own space: an encoder that is blind to the object can "
        "score well, and values do not compare between encoders. Only states can show that an "
        "effect is reversed or too weak."
    )

    def zero(self, trial: Trial, part: str) -> Array:
        true = trial.true_latents[:, :, -1].reshape(*trial.scored.shape[:2], -1)
        squares = np.einsum("ckd,ckd->ck", true, true, dtype=np.float64)
        return np.asarray(LATENT_ROUNDING * np.sqrt(squares.max(axis=1)))

    def skip(self, setup: Setup) -> str | None:
        return lacks_true_latents(setup) or super().skip(setup)


STATES, FRAMES, LATENTS = SPACES = States(), Frames(), Latents()


def lacks_true_latents(setup: Setup) -> str | None:
    if setup.capabilities.matches_encoder:
        return None
    return "the model's latents need not match its encoder's, so they have no true value"


def _ends(trial: Trial) -> Array:
    """[C,K]: the last scored steps of each context's branches, ascending."""
    return np.sort(last_steps(trial), axis=1)


def _at(steps: Array, futures: Array) -> Array:
    """[C,K,D]: `futures[C,K,S,...]` at each context's step, or zeros where that is -1 for none."""
    picked = futures[:, :, -1]
    if (steps < futures.shape[2] - 1).any():
        picked = futures[np.arange(len(steps)), :, steps]
        picked[steps < 0] = 0
    return picked.reshape(*picked.shape[:2], -1)
