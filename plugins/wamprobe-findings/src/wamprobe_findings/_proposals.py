"""Corrections of a model's actions: one map that is fitted, and the field's usual conventions.

Axes: A action columns, and the others as in `_paths`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import attrs
import numpy as np

from wamprobe_core import Array, TaskSpec
from wamprobe_core.plugin import format_number, listed

from . import _cards as cards
from ._effects import signed_order
from ._evidence import NEGLIGIBLE, Cause, best_pairing, plural
from ._paths import ComparedPaths, with_start

FAR = 3
"""Poor training alone can make effects up to this many times too small."""
_FACTORS = 2, 4, 16, 64
_RATES = 2, 3
_SLIGHT = 0.1
"""The least that a fitted map corrects: a column's response as a share of the largest one, the
rise in cosine that moving it brings, and its offset in standard deviations."""


@attrs.frozen(eq=False)
class Proposal:
    """A change that turns the task's actions into those that the model may have wanted."""

    cause: Cause
    change: Callable[[Array], Array]
    """Maps actions [...,T,A] to the corrected ones."""
    is_fitted: bool = False
    factor: float = 0
    """The factor, if the change only multiplies the actions; else 0."""
    pace: int = 1
    """How many of the model's steps then make one true step."""
    is_stepwise: bool = True
    """Whether it changes each step alone, and so applies to past actions too."""
    frames_in: Callable[[Array], Array] = np.asarray
    frames_out: Callable[[Array], Array] = np.asarray
    """Changes of the frames [...,H,W,3] that go into the model, and of those that come out."""


def _renumbered(column: int, first: int, numbers: Array, actions: Array) -> Array:
    changed = actions.copy()
    changed[..., column] = first + numbers[actions[..., column].astype(int) - first]
    return changed


def _mapped(task: TaskSpec, matrix: Array, actions: Array, offset: Array | None = None) -> Array:
    """`matrix[A,A]` about the middle of the range, or with `offset[A]`. Discrete columns stay."""
    low, high = _range(task)
    # A recording's range is only where the robot happened to go.
    origin = 0 * low if task.recorded else (low + high) / 2
    mapped = actions @ matrix.T + (origin - matrix @ origin if offset is None else offset)
    return np.where(np.isin(np.arange(len(low)), task.discrete_actions), actions, mapped)


def _range(task: TaskSpec) -> tuple[Array, Array]:
    low, high = np.array(task.action_low), np.array(task.action_high)
    bounded = np.isfinite(low) & np.isfinite(high)
    return np.where(bounded, low, -1), np.where(bounded, high, 1)


def scaled(task: TaskSpec, factor: float) -> Proposal:
    card = cards.WEAK_EFFECT if 1 < factor < FAR else cards.ACTION_SCALE
    fault = f"Its actions are too {'small' if factor > 1 else 'large'} for it."
    cause = Cause(card, fault, f"Giving them multiplied by about {format_number(factor, 2)}")
    return Proposal(cause, partial(_mapped, task, factor * np.eye(task.action_size)), factor=factor)


def conventions(task: TaskSpec, gain: float | None) -> Iterator[Proposal]:
    """Factors, normalisations and changes of timing. `gain` is the model's, where it is known."""
    if len(task.discrete_actions) == task.action_size:
        return
    factors = [1 / factor for factor in _FACTORS]
    if gain is None:
        factors += _FACTORS[:2]
    elif gain > 0 and (task.branches == 1 or not 1 / FAR < gain < FAR):
        factors.append(1 / gain)
    yield from (scaled(task, factor) for factor in factors)
    yield from normalisations(task)
    if task.horizon == 1 or task.discrete_actions:
        return
    steps, fault = np.arange(task.horizon), "It takes relative actions for absolute ones."
    yield _retimed(Cause(cards.RELATIVE_ACTIONS, fault, "Adding them up"), np.tri(task.horizon))
    for delay, words in (1, "1 step"), (2, "2 steps"):
        late = Cause(cards.TIME_OFFSET, f"It takes each action {words} late.", "Giving it sooner")
        yield _retimed(late, _at(steps + delay))
    if task.recorded:
        cause = Cause(cards.RELATIVE_ACTIONS, "It takes targets for moves.", "Giving their changes")
        yield _retimed(cause, _at(steps) - _at(steps - 1))


def _retimed(cause: Cause, matrix: Array, pace: int = 1) -> Proposal:
    """Row t of `matrix[T,T]` mixes the actions of all steps into the corrected one of step t."""
    return Proposal(cause, partial(np.matmul, matrix), pace=pace, is_stepwise=False)


def _at(sources: Array) -> Array:
    """The matrix [T,T] that takes each step's action from the step `sources[T]`."""
    return np.asarray(np.eye(len(sources))[sources.clip(0, len(sources) - 1)])


def _interpolated(task: TaskSpec, rate: int, actions: Array) -> Array:
    """At `rate` times the rate. A jump across the range, as of an angle or a gripper, stays one."""
    steps, (low, high) = np.arange(actions.shape[-2]), _range(task)
    held, following = (_at(steps // rate + ahead) @ actions for ahead in (0, 1))
    is_smooth = np.abs(following - held) < (1 - _SLIGHT) * (high - low)
    return np.asarray(held + is_smooth * (following - held) * (steps % rate / rate)[:, None])


def normalisations(task: TaskSpec) -> Iterator[Proposal]:
    ranges = {"from their range to -1..1": _range(task)}
    if statistics := {key: np.array(value) for key, value in task.action_statistics.items()}:
        mean, deviation = statistics["mean"], statistics["std"]
        ranges = {
            "by the data's mean and deviation": (mean - deviation, mean + deviation),
            "from the data's extremes to -1..1": (statistics["min"], statistics["max"]),
            "from the data's 1% and 99% quantiles to -1..1": (statistics["q01"], statistics["q99"]),
        }
    for words, (low, high) in ranges.items():
        centre, half = (low + high) / 2, np.where(high > low, (high - low) / 2, 1)
        cause = Cause(cards.ACTION_SCALE, "It wants normalised actions.", f"Scaling them {words}")
        if centre.any() or (half != 1).any():
            yield Proposal(cause, partial(_mapped, task, np.diag(1 / half), offset=-centre / half))


def rates(task: TaskSpec, paths: ComparedPaths) -> Iterator[Proposal]:
    """For a model whose steps are shorter than the task's. Longer ones show as a strong effect."""
    if paths.stride > 1 or task.discrete_actions or paths.gain >= 1:
        return
    fault = "It acts as if its time step were shorter than the task's."
    for rate in (rate for rate in _RATES if rate <= task.horizon):
        cause = Cause(cards.WEAK_EFFECT, fault, f"Holding each action for {rate} of its steps")
        yield _retimed(cause, _at(np.arange(task.horizon) // rate), rate)
        if task.recorded:  # In the rows that were left out, the targets moved on.
            cause = attrs.evolve(
                cause, remedy=f"Interpolating the actions at {rate} times the rate"
            )
            yield Proposal(cause, partial(_interpolated, task, rate), pace=rate, is_stepwise=False)


def fitted(task: TaskSpec, groups: Sequence[ComparedPaths], actions: Array) -> Iterator[Proposal]:
    """The maps under which the model's response to each action column is the true response."""
    contexts, branches, steps = groups[0].scored.shape
    per_step = actions.reshape(contexts, branches, steps, -1, task.action_size)
    free = [column for column in range(task.action_size) if column not in task.discrete_actions]
    blocks = [per_step[..., free]] + [
        per_step[..., [column]] == np.arange(task.action_low[column], task.action_high[column] + 1)
        for column in task.discrete_actions
    ]
    inputs = np.concatenate(blocks, axis=-1).mean(axis=3)
    spread = inputs.std(axis=(0, 1, 2))
    if branches > inputs.shape[-1]:
        predicted, true = _responses_by_context(groups, inputs)
    else:
        predicted, true, offset = _responses(groups, inputs)
    ends = np.cumsum([block.shape[-1] for block in blocks])[:-1]
    continuous, *discrete = zip(np.split(predicted, ends), np.split(true, ends), strict=True)
    if free:
        yield from _reordering(task, free, spread[: len(free)], *continuous)
    for column, responses in zip(task.discrete_actions, discrete, strict=True):
        yield from _numbering(task, column, *responses)
    if branches == 1 and free:  # An offset does not show in the differences between branches.
        yield from _offsets(task, free, (offset * (abs(offset) > _SLIGHT * spread))[: len(free)])


def _responses(groups: Sequence[ComparedPaths], inputs: Array) -> tuple[Array, Array, Array]:
    """How a step's predicted and true move [A,D] depend on its `inputs[C,K,S,A]`, given its start.

    The third array [A] is the offset of the inputs that would give the model the true moves.
    """
    scored = groups[0].scored > 0
    tables = []
    for side in "predicted", "true":
        paths = np.concatenate([with_start(getattr(g, side), g.start) for g in groups], axis=-1)
        table = np.concatenate([inputs, paths[:, :, :-1]], axis=-1)
        tables.append((table[scored], np.diff(paths, axis=2)[scored]))
    size = tables[1][1].std(axis=0)
    size = np.where(size > 0, size, np.inf)
    slopes = []
    for table, moves in tables:
        spread = np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), np.inf)
        centred = (table - table.mean(axis=0)) / spread
        solved = np.linalg.lstsq(centred, moves / size, rcond=NEGLIGIBLE**2)[0]
        slopes.append(solved / spread[:, None])
    (own_table, own_moves), (table, moves) = ([part.mean(axis=0) for part in t] for t in tables)
    missing = (moves - own_moves) / size - (table - own_table) @ slopes[0]
    predicted, true = (each[: inputs.shape[-1]] for each in slopes)
    return predicted, true, np.linalg.lstsq(predicted.T, missing, rcond=NEGLIGIBLE)[0]


def _responses_by_context(groups: Sequence[ComparedPaths], inputs: Array) -> tuple[Array, Array]:
    """The same [A,F] in each context, for a response that depends on the start."""
    means = inputs.mean(axis=2)
    inverse = np.linalg.pinv(means - means.mean(axis=1, keepdims=True), _SLIGHT)
    reached = groups[0].scored.min(axis=1)[:, None, :, None]
    sides = []
    for side in "predicted_effects", "true_effects":
        parts = [getattr(g, side) / (np.sqrt(np.nansum(g.baseline)) or np.inf) for g in groups]
        effects = np.concatenate(parts, axis=-1) * reached
        sides.append(np.einsum("cak,cksd->acsd", inverse, effects).reshape(means.shape[2], -1))
    return sides[0], sides[1]


def _reordering(
    task: TaskSpec, free: list[int], spread: Array, predicted: Array, true: Array
) -> list[Proposal]:
    """Columns are matched by the direction of their responses, if they have any."""
    lengths = np.linalg.norm([predicted, true], axis=2) + np.finfo(float).tiny ** 0.25
    own, wanted = (size * spread > _SLIGHT * (size * spread).max() for size in lengths)
    matches = predicted @ true.T / np.outer(*lengths) * np.outer(own, wanted)
    matrix, plain = np.eye(task.action_size), np.eye(task.action_size)
    matrix[np.ix_(free, free)] = wiring = signed_order(matches, _SLIGHT)
    if (matrix == plain).all():
        return []
    sources, negated = np.abs(matrix).argmax(axis=1), np.flatnonzero(matrix.sum(axis=1) < 0)
    moved, words = np.flatnonzero(sources != np.arange(len(sources))), []
    if len(moved) == 2:
        words.append(f"swapping actions {moved[0]} and {moved[1]}")
    elif len(moved):
        words.append(f"giving the actions in the order {', '.join(map(str, sources))}")
    if len(negated):
        words.append(
            f"negating {plural('action', len(negated))} {listed([str(n) for n in negated])}"
        )
    card, fault = cards.MIXED_AXES, "Its action columns are mixed up."
    if not len(moved) and set(np.compress(own, free)) <= {*negated, *task.gripper_actions}:
        card, fault = cards.REVERSED_EFFECT, "It takes its actions with the opposite sign."
    cause = Cause(card, fault, listed(words).capitalize())
    proposals = [Proposal(cause, partial(_mapped, task, matrix), is_fitted=True)]
    factor = (true * true).sum() / ((wiring @ true * predicted).sum() or np.inf)
    if factor > 0 and abs(np.log2(factor)) > 1 / 2:
        remedy = f"{cause.remedy}, with all multiplied by about {format_number(factor, 2)},"
        cause = Cause(card, fault, remedy)
        proposals.append(Proposal(cause, partial(_mapped, task, factor * matrix), is_fitted=True))
    return proposals


def _numbering(task: TaskSpec, column: int, predicted: Array, true: Array) -> list[Proposal]:
    predicted, true = (side - side.mean(axis=0) for side in (predicted, true))
    numbers = best_pairing(true @ predicted.T)
    first = int(task.action_low[column])
    changes = [f"{first + new} for {first + old}" for old, new in enumerate(numbers) if new != old]
    if not changes:
        return []
    where = f" in column {column}" if task.action_size > 1 else ""
    fault = f"It numbers the discrete actions{where} differently."
    cause = Cause(cards.MIXED_AXES, fault, f"Giving it {listed(changes)}")
    return [Proposal(cause, partial(_renumbered, column, first, numbers), is_fitted=True)]


def _offsets(task: TaskSpec, free: list[int], fit: Array) -> Iterator[Proposal]:
    offset = np.zeros(task.action_size)
    offset[free] = fit
    if words := [f"{format_number(offset[i], 2)} to action {i}" for i in np.flatnonzero(offset)]:
        cause = Cause(cards.ACTION_SCALE, "Its actions have an offset.", f"Adding {listed(words)}")
        yield Proposal(cause, partial(_mapped, task, np.eye(task.action_size), offset=offset))
