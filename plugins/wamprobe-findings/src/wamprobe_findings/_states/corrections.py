"""The corrections that are tried on a model's paths. Each gives the errors that it leaves.

Effects, not positions, are compared, so a slip shows whether it is in the actions or the states.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from wamprobe_core import Array

from .._corrections import Correction, simplest
from .causes import Cause
from .motion import Motion
from .support import listed

Tried = Correction[Cause]
_MATERIAL = 0.03
"""A squared error below this share of the squared effects needs no explanation."""
_FITS = 0.8
"""The most squared error, as a share of the squared effects, that a rewired model may keep."""
_FAITHFUL = 0.1
"""The same for a model that is both retimed and resized, as a share of its own effects."""
_WORTH = 0.01
"""What each changed axis must gain, as a share of the squared effects."""
_WIDEST = 16
"""A group with more axes is only tested for reversal."""
_LONGEST = 3
_RESPONDS = 0.2, 0.1
"""A gain at the first step that rules out a delay, and the least that its interval may reach."""
NOTHING = Cause("", "", "")
"""A change of size, which `size` names. Other members without an id name no fault at all."""


def rewiring(motion: Motion, is_lead: bool) -> Tried | None:
    """The simplest change of axes that works."""
    return _search(motion, is_lead, rewirings, simplest)


def retiming(motion: Motion) -> Tried | None:
    """The change of size or time that fits best, if it works. They are equally simple."""

    def closest(tried: Iterable[Tried]) -> Tried | None:
        return simplest([min(tried, key=lambda correction: np.nansum(correction.after))])

    found = _search(motion, True, retimings, closest)
    return found if found and found.choice.id else _search(motion, True, _at_own_gain, simplest)


def _search(
    motion: Motion,
    openings: bool,
    corrections: Callable[[Motion], Iterator[Tried]],
    choose: Callable[[Iterable[Tried]], Tried | None],
) -> Tried | None:
    """A correction of the whole path, or one of its opening that also helps the whole path."""
    for window in [motion, *(motion.openings if openings else ())]:
        matters = window.share(window.error(window.p)) > _MATERIAL
        if not (matters and (found := choose(corrections(window)))):
            continue
        helpful = (c.removed.value > 0 for c in corrections(motion) if c.choice is not NOTHING)
        if window is motion or any(helpful):
            return found
    return None


def at_true_size(motion: Motion) -> Array:
    """The predicted effects at the size of the true ones, so that a wrong gain hides no mix-up."""
    return np.asarray(motion.p / (np.sqrt(motion.share(motion.inner(motion.p))) or 1))


def rewirings(motion: Motion) -> Iterator[Tried]:
    """A reversal, swapped or negated axes, and a turn."""
    p, name, size = at_true_size(motion), repr(motion.name), len(motion.axes)
    before = motion.error(p)
    if motion.share(before) <= _MATERIAL:  # Only the size is wrong.
        return iter(())
    reversal = Cause("reversed-effect", name, f"the effects on {name} are reversed")
    tried = [motion.tried(before, {reversal: motion.error(-p)})]
    if 2 <= size <= _WIDEST:
        points = (*p.shape[:3], -1, size)
        weighted = p * np.reshape(motion.weights, (-1, 1)) / p.shape[1]
        cross = np.einsum("ckspa,ckspb->cab", weighted.reshape(points), motion.y.reshape(points))
        tried.append(motion.tried(before, functools.partial(_mixed, motion, before, cross)))
        if size <= 3:
            tried.append(motion.tried(before, functools.partial(_turned, motion, before, cross)))
    return (c for c in tried if c.removed.value > 0 and fits(motion, c))


def fits(motion: Motion, correction: Tried) -> bool:
    """Whether the corrected model resembles the truth, and is not merely less wrong."""
    return motion.ratio(correction.after, motion.inner(motion.y)).value < _FITS


def _errors(before: Array, cross: Array, wiring: Array) -> Array:
    """[C], if predicted axis a is `wiring[a] @ true`, for an orthogonal `wiring`."""
    return np.asarray(before + 2 * np.einsum("cab,ab->c", cross, np.eye(len(wiring)) - wiring))


@functools.cache
def _wirings(size: int) -> Array:
    """Signed permutations [W,n,n]: all of them up to three axes, and single slips beyond."""
    plain = np.eye(size)
    if size <= 3:
        signs = list(itertools.product((1, -1), repeat=size))
        orders = itertools.permutations(range(size))
        return np.array([plain[list(order)] * sign for order in orders for sign in signs])
    steps = [first - second for first, second in itertools.combinations(plain, 2)]
    flips = [plain * (1 - 2 * row) for row in plain]
    return np.array([plain, *flips, *(plain - np.outer(step, step) for step in steps)])


def _mixed(motion: Motion, before: Array, cross: Array, rows: Array) -> tuple[Cause, Array]:
    wirings, axes = _wirings(len(motion.axes)), motion.axes
    changes = (wirings != np.eye(len(axes))).sum(axis=(1, 2)) + (wirings < 0).sum(axis=(1, 2)) / 4
    price = _WORTH * motion.inner(motion.y)[rows].sum() * changes / 2
    wiring = wirings[(np.einsum("wab,ab->w", wirings, cross[rows].sum(axis=0)) - price).argmax()]
    words = []
    for axis, source in enumerate(np.abs(wiring).argmax(axis=1)):
        sign = wiring[axis, source]
        if source == axis:
            words += [f"the sign of {axes[axis]} is flipped"] if sign < 0 else []
        elif sign > 0 and wiring[source, axis] > 0:
            words += [f"{axes[axis]} and {axes[source]} are swapped"] if axis < source else []
        else:
            words.append(
                f"its {axes[axis]} follows {'minus ' * int(sign < 0)}the true {axes[source]}"
            )
    text = f"in {motion.name!r}, {listed(words or [''])}"
    cause = Cause("mixed-axes", text, f"the axes of {motion.name!r} are put right")
    return cause, _errors(before, cross, wiring)


def _turned(motion: Motion, before: Array, cross: Array, rows: Array) -> tuple[Cause, Array]:
    total, axes = cross[rows].sum(axis=0), motion.axes
    # The small pull towards no turn settles an axis along which nothing moves.
    left, _, right = np.linalg.svd(total + 1e-6 * np.abs(total).max() * np.eye(len(axes)))
    left[:, -1] *= np.linalg.det(left @ right)
    turn = left @ right
    degrees = np.degrees(np.arccos(np.clip((turn.trace() - len(axes) + 2) / 2, -1, 1)))
    towards, away = np.unravel_index((turn - turn.T).argmax(), turn.shape)
    plane = f"{'mostly ' * (len(axes) > 2)}from {axes[away]} towards {axes[towards]}"
    text = f"{motion.name!r} by {degrees:.0f}°, {plane}"
    cause = Cause("rotated-frame", text, f"{motion.name!r} is turned back")
    return cause, _errors(before, cross, turn)


def retimings(motion: Motion) -> Iterator[Tried]:
    """A change of size, which can pass for one of time; and the changes of time."""
    yield resized(motion)
    if members := [(cause, motion.error(motion.p, z)) for cause, z in _retimed(motion)]:
        tried = motion.tried(motion.error(motion.p), dict(members))
        # Against a truth that has not begun to move, any wrong effect is half as wrong.
        if np.nansum(tried.after) <= np.nansum(motion.inner(motion.p)) / 2:
            yield tried


def _at_own_gain(motion: Motion) -> Iterator[Tried]:
    """The changes of time for a model that falls short as well."""
    before, own = _beside_gain(motion, motion.y), np.nansum(motion.inner(motion.p))
    members = {cause: _beside_gain(motion, z) for cause, z in _retimed(motion, too_far=False)}
    if members and np.nansum(before) > _MATERIAL * own:
        tried = motion.tried(before, members)
        if np.nansum(tried.after) < _FAITHFUL * own and motion.gain().value > 0:
            yield tried


def _beside_gain(motion: Motion, true: Array, rows: Array | slice = slice(None)) -> Array:
    """[C]: the error against `true` times the gain that fits the contexts at `rows`."""
    along, size = (np.nansum(motion.inner(x, true)[rows]) for x in (motion.p, true))
    return motion.error(motion.p, true * along / (size or 1))


def resized(motion: Motion) -> Tried:
    """The error that is left beside the model's own gain."""
    fit = functools.partial(_beside_gain, motion, motion.y)
    return motion.tried(motion.error(motion.p), lambda rows: (NOTHING, fit(rows)))


def _retimed(motion: Motion, too_far: bool = True) -> Iterator[tuple[Cause, Array]]:
    """The true effects as a model with each slip of time would give them.

    The slips that go `too_far` show in the size of the first step. Without that, a poor model
    whose gain fades or grows over the steps would pass for them.
    """
    if motion.steps < 2:
        return
    horizon, stride = motion.truth.shape[2], motion.stride
    steps = np.arange(stride, horizon + 1, stride)
    true = np.pad(motion.effects(motion.truth), ((0, 0), (0, 0), (1, 0), (0, 0)))

    def at(delay: int) -> Array:
        # Past the horizon, the last step goes on.
        beyond = np.maximum(steps - delay - horizon, 0)[:, None]
        onward = beyond * (true[:, :, -1:] - true[:, :, -2:-1]) if delay < 0 else 0
        return np.asarray(true[:, :, (steps - delay).clip(0, horizon)] + onward)

    # A sluggish model trails the truth too, but it does not wait before it starts.
    onset = np.multiply(_RESPONDS, min(1, abs(motion.gain().value)))
    sluggish = motion.has_branches and motion.gain(0).above(*onset)
    yield Cause("", "half a step late", ""), (at(0) + at(1)) / 2
    if too_far:
        yield Cause("", "half a step early", ""), (at(0) + at(-1)) / 2
    for size in sorted({*range(1, _LONGEST + 1), stride}):
        count = f"{size} step{'s' * (size > 1)}"
        for delay, word in (size, "late"), (-size, "early"):
            if size < horizon and (too_far or delay > 0) and (steps - delay <= horizon).sum() >= 2:
                name = "" if sluggish and delay >= stride else "time-offset"
                yield Cause(name, f"{count} {word}", f"it is shifted by {count}"), at(delay)
    text = (
        "Its moves do not add up: each step starts from the present state again, as if relative "
        "actions were absolute."
    )
    moves, sums = np.diff(true, axis=2)[:, :, steps - 1], true.cumsum(axis=2)[:, :, steps]
    yield Cause("relative-actions", text, "they are added up"), moves
    if too_far:
        text = "Its moves add up once too often, as if absolute actions were relative."
        yield Cause("relative-actions", text, "they are added up once"), sums


def reorderings(motion: Motion, name_ranks: Array | None) -> Iterator[Tried]:
    """Other orders of the branches: by place and, given `name_ranks[C,K]`, by name."""
    if motion.share(motion.inner(motion.p)) < (1 - _FITS**0.5) ** 2:
        return  # Such small effects fit in no order, and SciPy is slow to import.
    from scipy.optimize import linear_sum_assignment

    contexts, count = motion.p.shape[:2]
    before, rows = motion.error(motion.p), np.arange(contexts)[:, None]
    sorts = {"another order": np.broadcast_to(np.arange(count), (contexts, count))}
    if name_ranks is not None:
        sorts["an order of their names, not in each context's own"] = name_ranks.argsort(axis=1)

    def fit(words: str, true: Array, chosen: Array) -> tuple[Cause, Array]:
        matches = np.einsum("cisd,cjsd->ij", motion.p[chosen], true[chosen])
        order = linear_sum_assignment(matches, maximize=True)[1]
        cause = Cause("wrong-order", f"Its branches are in {words}.", "they are reordered")
        return cause, motion.error(motion.p, true[:, order])

    for words, sort in sorts.items():
        tried = motion.tried(before, functools.partial(fit, words, motion.y[rows, sort]))
        if fits(motion, tried):
            yield tried
