"""`mixed-axes` and `reversed-effect`: the effects fit once their axes are reordered or negated.

Effects, not positions, are compared, so a mix-up shows whether it is in the actions or the states.
"""

import functools
import itertools

import attrs
import numpy as np

from wamprobe import Array, Finding, Setup, StateGroup, Trial
from wamprobe.plugin import Quantity

from .._accuracy import paths
from .._spaces import STATES, WHOLE, positions
from .support import Measured, listed, ratio

_WIDEST = 16
"""A wider group without declared axes is only tested for reversal."""
_WORTH = 0.01
"""A more complex wiring must gain this share of the best possible fit."""
MIXED = 0.7, 0.4
"""The cosine with the truth after rewiring, and the least that its interval may reach."""
REMOVED = 0.5, 0.25
"""The share of the squared error that rewiring must remove."""
_REVERSED = 0.5, 0.2
"""The cosine or the gain with the truth reversed. Noise lowers the one, and weakness the other."""
SYMPTOMS = ("wrong-futures", "looks-right-moves-wrong")


def _axes(group: StateGroup) -> tuple[str, ...]:
    if group.axes:
        return group.axes
    return tuple(f"column {i}" for i in group.indices) if len(group.indices) <= _WIDEST else ("",)


def centred(branches: Array) -> Array:
    """`branches[C,K,...]` less their mean; exactly 0 where they are all the same."""
    offsets = branches - branches[:, :1]
    return np.asarray(offsets - offsets.mean(axis=1, keepdims=True))


def measure(trial: Trial) -> dict[str, Array]:
    """Per group, the products [C,2n,2n] of the n predicted and the n true axes."""
    measured = {}
    for group in positions(trial.setup):
        suffix = group.name if STATES.has_parts(trial.setup) else WHOLE
        part, effects = paths(trial)[suffix], STATES.effects(trial)[suffix]
        shape = len(trial.chunk), -1, len(_axes(group))
        both = np.concatenate([centred(x).reshape(shape) for x in (part.predicted, part.true)], 2)
        measured[group.name] = (both.swapaxes(1, 2) @ both) * effects.separated[:, None, None]
    return measured


@functools.cache
def _wirings(size: int) -> Array:
    """Signed permutations [W,n,n], simplest first: none, a reversal, then by entries changed."""
    plain = np.eye(size)
    if size <= 3:
        signs = list(itertools.product((1, -1), repeat=size))
        orders = itertools.permutations(range(size))
        others = [plain[list(order)] * sign for order in orders for sign in signs]
    else:
        others = [plain * (1 - 2 * row) for row in plain]
        for first, second in itertools.combinations(plain, 2):
            others.append(plain - np.outer(first - second, first - second))
    others.sort(key=lambda wiring: ((wiring != plain).sum(), (wiring < 0).sum()))
    return np.array([plain, -plain, *others])


@attrs.frozen(eq=False)
class _Fit:
    """A group's best wiring: predicted axis a is `wiring[a] @ true`."""

    group: StateGroup
    wiring: Array
    cosine: Quantity
    gain: Quantity
    removed: Quantity

    @property
    def is_reversal(self) -> bool:
        return bool((self.wiring.diagonal() < 0).all())

    def describe(self) -> str:
        axes, sources = _axes(self.group), np.abs(self.wiring).argmax(axis=1)
        words = []
        for axis, source in enumerate(sources):
            sign = self.wiring[axis, source]
            if source == axis:
                words += [f"the sign of {axes[axis]} is flipped"] if sign < 0 else []
            elif sign > 0 and self.wiring[source, axis] > 0:
                words += [f"{axes[axis]} and {axes[source]} are swapped"] if axis < source else []
            else:
                minus = "minus " if sign < 0 else ""
                words.append(f"its {axes[axis]} follows {minus}the true {axes[source]}")
        return listed(words)


def _fit(group: StateGroup, products: Array) -> _Fit | None:
    size = products.shape[1] // 2
    cross = products[:, :size, size:]
    predicted = np.einsum("cii->c", products[:, :size, :size])
    true = np.einsum("cii->c", products[:, size:, size:])
    best_possible = np.sqrt(predicted.sum() * true.sum())
    fits = np.einsum("wab,ab->w", _wirings(size), cross.sum(axis=0))
    chosen = int(np.argmax(fits >= fits.max() - _WORTH * best_possible))
    if chosen == 0:
        return None
    wiring = _wirings(size)[chosen]
    before, after = np.einsum("cii->c", cross), np.einsum("ab,cab->c", wiring, cross)
    # Errors are taken at the model's own scale, so that a wrong gain hides no mix-up.
    scale = np.sqrt(predicted.sum() / true.sum())
    cosine = ratio(after, (predicted / scale + true * scale) / 2)
    error = np.where(true > 0, predicted + scale**2 * true - 2 * scale * before, 0)
    removed = ratio(2 * scale * (after - before), error)
    return _Fit(group, wiring, cosine, ratio(after, true), removed)


def judge(setup: Setup, measured: Measured) -> list[Finding]:
    fits = [fit for group in positions(setup) if (fit := _fit(group, measured[group.name]))]
    mixed = [
        fit
        for fit in fits
        if not fit.is_reversal and fit.cosine.above(*MIXED) and fit.removed.above(*REMOVED)
    ]
    if mixed:
        faults = "; ".join(f"in {fit.group.name!r}, {fit.describe()}" for fit in mixed)
        label = "share of squared error gone when the axes of {!r} are put right"
        return [
            Finding(
                "mixed-axes",
                f"Its axes are mixed up: {faults}.",
                {label.format(fit.group.name): fit.removed.estimate() for fit in mixed},
                check_next="Compare the order and signs of the action and state columns with "
                "those of the training data. Images count y downwards; simulators seldom do.",
                explains=SYMPTOMS,
            )
        ]
    opposite = [
        fit
        for fit in fits
        if fit.is_reversal and (fit.cosine.above(*_REVERSED) or fit.gain.above(*_REVERSED))
    ]
    if opposite:
        label = "gain on {!r}, with the true effects reversed"
        names = listed([repr(fit.group.name) for fit in opposite])
        return [
            Finding(
                "reversed-effect",
                f"It moves {names} the opposite way to the action's true effect.",
                {label.format(fit.group.name): fit.gain.estimate() for fit in opposite},
                check_next="Check the sign of the actions, and that a predicted change is added "
                "to the state and was trained as next minus current.",
                explains=SYMPTOMS,
            )
        ]
    return []
