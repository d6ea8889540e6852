"""`weak-effect`, `strong-effect` and `frozen-group`: how far each group moves.

A low gain from effects of full length is no weakness, but `wrong-futures`.
"""

import attrs
import numpy as np

from wamprobe import Array, Estimate, Finding, Setup, Trial
from wamprobe.plugin import Quantity, format_number

from .._accuracy import Paths, paths
from .._effects import dot, length
from .._spaces import STATES, WHOLE, positions, resolution
from .axes import centred
from .support import NOISE, Measured, listed, ratio, too_few

_WEAK = 0.8, 0.9
"""The gain, and the most that its interval may reach."""
_STRONG = 1.25, 1.1
_PLAUSIBLE = 0.6, 1.6
"""A gain's interval must lie within this before silence means that the size is right."""
_FOLLOWS = 0.5, 0.25
_NO_GAIN = 0.1, 0.4
_STILL = 0.1
"""A still group's squared motion beyond noise, over the true one."""


def measure(trial: Trial) -> dict[str, Array]:
    """Per part, [C,4]: the sums of p·y, y·y and p·p over what truly moves, and room for noise.

    `effect` takes p and y between branches, and `move` from the start. `jitter` [C] is the part
    of an effect's p·p that changes from step to step as sampling noise does.
    """
    effects = STATES.effects(trial)
    measured = {}
    for suffix, part in paths(trial).items():
        noise = (NOISE * effects[WHOLE].true_separation) ** 2 * part.true.shape[-1]
        own = effects[suffix]
        products = own.dp_dy, own.dy_dy, own.dp_dp, 2 * noise[:, None]
        measured[f"effect/{suffix}"] = _sums(products, own.counted)
        measured[f"jitter/{suffix}"] = _jitter(part) * own.counted.sum(axis=1)
        if suffix and "initial_state" in trial.task.provides:
            start = part.start(trial)[:, None]
            p, y = part.predicted[:, :, -1] - start, part.true[:, :, -1] - start
            moves = length(y) > resolution(trial.chunk, part.groups)[:, None]
            products = dot(p, y), dot(y, y), dot(p, p), noise[:, None]
            measured[f"move/{suffix}"] = _sums(products, moves)
    return measured


def _jitter(part: Paths) -> Array:
    if part.true.shape[2] < 3:
        return np.zeros(len(part.true))
    bends = centred(np.diff(part.predicted[:, :, -3:], 2, axis=2))
    true_bends = centred(np.diff(part.true[:, :, -3:], 2, axis=2))
    excess = (bends**2 - true_bends**2).sum(axis=(1, 2, 3)) / (bends.shape[1] - 1)
    return np.asarray(excess / 3)  # A bend has 6 times the variance, and an effect twice.


def _sums(products: tuple[Array, ...], counted: Array) -> Array:
    return np.stack([(product * counted).sum(axis=1) for product in products], axis=1)


@attrs.frozen
class Sizes:
    setup: Setup
    measured: Measured

    @property
    def groups(self) -> list[str]:
        return [g.name for g in positions(self.setup)] if STATES.has_parts(self.setup) else []

    def gain(self, suffix: str, of: str = "effect") -> Quantity:
        return ratio(*self.measured[f"{of}/{suffix}"].T[:2])

    def _is_long_enough(self, suffix: str) -> bool:
        _, true, predicted, room = self.measured[f"effect/{suffix}"].sum(axis=0)
        noise = max(room, self.measured[f"jitter/{suffix}"].sum())
        return bool(predicted - noise > _WEAK[0] ** 2 * true)

    def _is_still(self, group: str, of: str) -> bool:
        if f"{of}/{group}" not in self.measured:
            return False
        _, true, predicted, noise = self.measured[f"{of}/{group}"].sum(axis=0)
        return predicted - noise < _STILL * true and self.gain(group, of).near(0, *_NO_GAIN)

    def _frozen_groups(self) -> dict[str, str]:
        return {
            group: of
            for group in self.groups
            for of in ("effect", "move")
            if self._is_still(group, of)
        }

    def frozen(self) -> list[Finding]:
        frozen = self._frozen_groups()
        following = [g for g in self.groups if frozen and self.gain(g).above(*_FOLLOWS)]
        if not following:
            return []
        evidence = {f"effect_gain/{group}": self.gain(group).estimate() for group in following}
        for group, of in frozen.items():
            label = "effect_gain" if of == "effect" else "predicted over true displacement"
            evidence[f"{label}/{group}"] = self.gain(group, of).estimate()
        never = "never moves" if set(frozen.values()) == {"move"} else "its actions hardly move"
        return [
            Finding(
                "frozen-group",
                f"It follows the action with {_named(following)}, but {never} "
                f"{_named(list(frozen))}.",
                evidence,
                check_next="Check that those columns are predicted, not copied from the input, "
                "that the loss weighs them, and that the training data holds contacts.",
                explains=("wrong-futures",),
            )
        ]

    def misjudged(self) -> list[Finding]:
        frozen = self._frozen_groups()
        gains = {g: self.gain(g) for g in self.groups or [WHOLE] if g not in frozen}
        if self.groups and not frozen:
            gains[WHOLE] = self.gain(WHOLE)
        # With no sure response at all, "too little" would claim more than is known.
        weak = {
            part: gain
            for part, gain in gains.items()
            if gain.below(*_WEAK) and (gain.above(0, 0) or gain.near(0, *_NO_GAIN))
        }
        astray = {part: weak.pop(part) for part in list(weak) if self._is_long_enough(part)}
        strong = {part: gain for part, gain in gains.items() if gain.above(*_STRONG)}
        return [
            *self._finding("weak-effect", "too little", weak, gains),
            *self._finding("strong-effect", "too much", strong, gains),
            *self._astray(astray),
        ]

    def _astray(self, gains: dict[str, Quantity]) -> list[Finding]:
        if not gains:
            return []
        where = "" if WHOLE in gains else f" on {_named(list(gains))}"
        return [
            Finding(
                "wrong-futures",
                f"Its effects{where} are large enough, but point the wrong way.",
                _evidence(gains),
                check_next="Check the order and signs of the action columns, and their frame of "
                "reference, against the training data.",
            )
        ]

    def _finding(
        self, name: str, how: str, wrong: dict[str, Quantity], gains: dict[str, Quantity]
    ) -> list[Finding]:
        if not wrong:
            return []
        groups = [part for part in wrong if part != WHOLE]
        right = [part for part, gain in gains.items() if abs(gain.value - 1) < 1 - _WEAK[1]]
        if WHOLE in wrong and not (groups and right):
            factor = f"its effects are {_factor(wrong[WHOLE])} times the true ones"
        else:
            each = [f"{_factor(wrong[g])} times the true one on {g!r}" for g in groups]
            factor = f"its effect is {listed(each)}"
        return [
            Finding(
                name,
                f"It responds {how}: {factor}.",
                _evidence(wrong),
                check_next="Check the scaling of actions and states, their units and the time "
                "step. If these are right, the network has not yet learnt the effect's size.",
                explains=("wrong-futures", *(["noop-drift"] if name == "strong-effect" else [])),
            )
        ]

    def unsettled(self) -> list[Finding]:
        gain = self.gain(WHOLE)
        found = gain.estimate()
        if found.ci and _PLAUSIBLE[0] < found.ci[0] and found.ci[1] < _PLAUSIBLE[1]:
            return []
        text = "These contexts cannot show whether it responds to the action by the right amount."
        return [too_few(text, {"effect_gain": found})]


def _evidence(gains: dict[str, Quantity]) -> dict[str, Estimate]:
    return {f"effect_gain/{part}".rstrip("/"): gain.estimate() for part, gain in gains.items()}


def _factor(gain: Quantity) -> str:
    return format_number(max(0.0, gain.value))


def _named(groups: list[str]) -> str:
    return listed([repr(group) for group in groups])
