"""Corrections of a model's predicted effects: their size, axes, timing and order.

They cost no call. Effects are compared and not positions, so a fault shows whether it is in the
actions or in the states.
"""

import functools
from collections.abc import Iterator

import attrs
import numpy as np

from wamprobe_core import Array, Case, Finding
from wamprobe_core.plugin import listed

from . import _cards as cards
from ._evidence import (
    NEGLIGIBLE,
    Cause,
    Correction,
    best_pairing,
    least,
    plural,
    simplest,
    try_branch_order,
    try_correction,
)
from ._paths import ComparedPaths, with_start

_LONGEST_SHIFT = 3
RESIZED = Cause(cards.WEAK_EFFECT, "", "Rescaling its effects")
"""Its text is empty, as the caller writes it with the verdict's number."""
Tried = Correction[Cause | None]
"""A choice of None explains the error without any fault, so that no other may be named."""


@attrs.frozen(eq=False)
class Fix:
    """A correction that works on some paths."""

    paths: ComparedPaths
    tried: Tried
    steps: str = ""
    """Words for the steps that it was judged on, unless those are all."""


def fixes(case: Case, paths: ComparedPaths) -> Iterator[Fix]:
    """A correction of the whole path, and one of the first steps that helps the whole path too."""
    if paths.share(paths.inner(paths.predicted_effects)) < NEGLIGIBLE**6:
        return  # It predicts no effect that could be corrected.
    whole, first = (list(_corrections(case, each)) for each in (paths, paths.first_steps))
    if found := simplest(whole):
        yield Fix(paths, found)
    if (found := simplest(first)) and whole[first.index(found)].removed > 0:
        yield Fix(paths, found, " of the first steps")


def _corrections(case: Case, paths: ComparedPaths) -> Iterator[Tried]:
    """The corrections, simplest first. Gain and timing compete, as each can look like the other."""
    attempt = functools.partial(try_correction, case, paths.error, baseline=paths.baseline)
    predicted, own = paths.predicted_effects, paths.inner(paths.predicted_effects)
    retimed = [(c, paths.inner(predicted, y), paths.inner(y)) for c, y in _retimed(case, paths)]
    along_truth = paths.inner(predicted, paths.true_effects)

    def errors(along: Array, size: Array, rows: Array | None) -> Array:
        """[C] against other true effects, given their products with the predicted ones and with
        themselves. With `rows`, the prediction is first divided by its gain in those contexts."""
        gain = 1 if rows is None else along[rows].sum() / (size[rows].sum() or np.inf)
        if gain <= 0 or not (share := paths.share(size)):
            return np.asarray(paths.error + paths.baseline)
        # Smaller true effects would make any error look smaller.
        scale = min(share, 1 if rows is None else np.inf)
        return np.asarray((own / gain**2 - 2 * along / gain + size).clip(0) / scale)

    unscaled = [(cause, errors(along, size, None)) for cause, along, size in retimed]

    def size_or_time(rows: Array) -> tuple[Cause | None, Array]:
        return least([(RESIZED, errors(along_truth, paths.baseline, rows)), *unscaled], rows)

    def size_and_time(rows: Array) -> tuple[Cause | None, Array]:
        # A poor model whose effects grow slowly is a small multiple of one that goes too far.
        members = [(c if paths.share(s) <= 1 else None, errors(a, s, rows)) for c, a, s in retimed]
        return least(members, rows)

    def offset(rows: Array) -> tuple[Cause | None, Array]:
        return None, paths.inner(paths.predicted - paths.shared_error(rows) - paths.true)

    if not paths.has_branches:  # Where all moves are alike, an offset passes for any other fault.
        yield attempt(offset)
    yield attempt(size_or_time)
    width = len(paths.axes) or 1
    weighted = predicted * (paths.scored * paths.step_weights)[..., None] / predicted.shape[1]
    points = (x.reshape(len(own), -1, width) for x in (weighted, paths.true_effects))
    cross = np.einsum("cna,cnb->cab", *points)

    def rewired(is_turn: bool, rows: Array) -> tuple[Cause | None, Array]:
        cause, wiring = (_turn if is_turn else _reordering)(paths, cross[rows].sum(axis=0))
        along = np.einsum("cab,ab->c", cross, wiring) * paths.counted
        return least([(cause, errors(along, paths.baseline, at)) for at in (None, rows)], rows)

    yield attempt(functools.partial(rewired, False))
    if width in (2, 3):
        yield attempt(functools.partial(rewired, True))
    if retimed:
        yield attempt(size_and_time)


def signed_order(matches: Array, price: Array | float) -> Array:
    """The signed permutation [n,n] with the largest sum of `matches`, less a price per change."""
    plain = np.eye(len(matches))
    positive, negative = matches + price * plain, -matches
    rows, columns = np.arange(len(plain)), best_pairing(np.maximum(positive, negative))
    return np.asarray(plain[columns] * np.where(positive >= negative, 1, -1)[rows, columns, None])


def _reordering(paths: ComparedPaths, cross: Array) -> tuple[Cause | None, Array]:
    """Predicted axis a is `wiring[a] @ true`. `cross` holds the products of both sides' axes."""
    price = NEGLIGIBLE * np.abs(cross).sum()
    wiring, axes, plain = signed_order(cross, price), paths.axes, np.eye(len(cross))
    if (wiring == plain).all():
        return None, wiring
    if ((wiring + plain) * cross).sum() <= 2 * price * len(plain):
        moves = f"moves {paths.name!r}" if paths.name else "moves"
        fault = f"It {moves} the opposite way to the action's true effect."
        return Cause(cards.REVERSED_EFFECT, fault, "Reversing its effects"), -plain
    words = []
    for axis, source in enumerate(np.abs(wiring).argmax(axis=1)):
        minus = wiring[axis, source] < 0
        if source == axis:
            words += [f"the sign of {axes[axis]} is flipped"] if minus else []
        elif not minus and wiring[source, axis] > 0:
            words += [f"{axes[axis]} and {axes[source]} are swapped"] if axis < source else []
        else:
            true = f"minus the true {axes[source]}" if minus else f"the true {axes[source]}"
            words.append(f"its {axes[axis]} follows {true}")
    fault = f"Its axes are mixed up{paths.named('in')}: {listed(words)}."
    return Cause(cards.MIXED_AXES, fault, "Putting them right"), wiring


def _turn(paths: ComparedPaths, cross: Array) -> tuple[Cause | None, Array]:
    axes = paths.axes
    # The small pull towards no turn settles an axis along which nothing moves.
    left, _, right = np.linalg.svd(cross + NEGLIGIBLE**2 * np.abs(cross).max() * np.eye(len(axes)))
    left[:, -1] *= np.linalg.det(left @ right)
    turn = left @ right
    degrees = np.degrees(np.arccos(np.clip((turn.trace() - len(axes) + 2) / 2, -1, 1)))
    towards, away = np.unravel_index((turn - turn.T).argmax(), turn.shape)
    plane = f"{'mostly from' if len(axes) > 2 else 'from'} {axes[away]} towards {axes[towards]}"
    fault = f"Its effects{paths.named('on')} are turned by {degrees:.0f}°, {plane}."
    return Cause(cards.ROTATED_FRAME, fault, "Turning them back"), turn


def _retimed(case: Case, paths: ComparedPaths) -> Iterator[tuple[Cause | None, Array]]:
    """The true effects as a model with each fault of timing would give them."""
    horizon, stride = paths.truth.shape[2], paths.stride
    if horizon == stride:
        return
    steps = np.arange(stride, horizon + 1, stride)
    moves = with_start(paths.truth, paths.start) - paths.start[:, None, None, :]

    def effects(moved: Array) -> Array:
        return paths.effects(moved + paths.start[:, None, None])

    def at(delay: int, goes_on: bool = True) -> Array:
        beyond = np.maximum(steps - delay - horizon, 0)[:, None] if goes_on else 0
        onward = beyond * (moves[:, :, -1:] - moves[:, :, -2:-1])
        return effects(moves[:, :, (steps - delay).clip(0, horizon)] + onward)

    # A poor model often lags a little, or runs a little ahead, which is no shift by whole steps.
    for sign in 1, -1:
        yield None, (at(0) + at(sign)) / 2
    for lag in range(1, _LONGEST_SHIFT):
        ages = steps[:, None] - np.arange(horizon + 1)
        yield None, effects((ages >= 0) * (lag / (1 + lag)) ** abs(ages) / (1 + lag) @ moves)
    # A late model waits before it moves, and one that is only slow does not.
    waits = attrs.evolve(paths, step_weights=steps == stride).gain < paths.gain / 4
    for size in sorted({*range(1, _LONGEST_SHIFT + 1), stride}):
        for delay, word in (size, "late"), (-size, "early"):
            is_in_view = size < horizon and (steps - delay <= horizon).sum() >= 2
            if is_in_view and (delay < stride or waits):
                fault = f"It is {size} {plural('step', size)} {word}."
                cause = Cause(cards.TIME_OFFSET, fault, "Shifting it")
                # Past the horizon, an early model goes on or repeats its last step.
                yield from ((cause, at(delay, goes_on)) for goes_on in {True, delay > 0})
    if case.setup.task.discrete_actions:  # A category is neither relative nor absolute.
        return
    fault = "Its moves do not add up, as if relative actions were absolute."
    single = np.diff(moves, axis=2)[:, :, steps - 1]
    yield Cause(cards.RELATIVE_ACTIONS, fault, "Allowing for that"), effects(single)
    fault = "Its moves add up once too often, as if absolute actions were relative."
    summed = moves.cumsum(axis=2)[:, :, steps]
    yield Cause(cards.RELATIVE_ACTIONS, fault, "Allowing for that"), effects(summed)


def branch_order(case: Case, paths: ComparedPaths) -> list[Finding]:
    """Another order of the branches: by place or, in a file, by name."""
    own, true, scored = paths.predicted_effects, paths.true_effects, paths.scored
    if scored.shape[1] < 3:  # With two, it is a reversal.
        return []
    costs = np.einsum("cis,cisd,cisd->ci", scored, own, own)[..., None]
    costs = costs + scored @ np.square(true).sum(axis=3).swapaxes(1, 2)
    costs -= 2 * np.einsum("cisd,cjsd->cij", own * scored[..., None], true)
    orders = {"another order": costs.clip(0) / scored.shape[1]}
    if not case.setup.answers_again:
        by_name = case.measured["order by name"].astype(int)[:, None]
        words = "an order of their names, not in each context's own"
        orders[words] = np.take_along_axis(orders["another order"], by_name, axis=2)
    tried = {try_branch_order(case, paths.error, c, paths.baseline): w for w, c in orders.items()}
    if not (found := simplest(tried)):
        return []
    cause = Cause(cards.WRONG_ORDER, f"Its branches are in {tried[found]}.", "Reordering them")
    return [found.finding(cause)]
