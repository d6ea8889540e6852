"""The effect of actions, estimated from the log itself.

A window's move is regressed on its actions and on its start. The actions' coefficients then say
what other actions would have changed from the same start, whatever momentum the robot had there.
Axes: N windows, M pairs of them, T steps, F spans of steps, A actions, D state columns.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, TaskSpec
from wamprobe_core.plugin import Borrowed

from ._actions import Actions, correlations
from ._formats import Episode
from ._windows import playable

_FITTED_WINDOWS = 4000
_FOLDS = 10
_T_QUANTILE = 2.26
"""The quantile of Student's t that gives a 95% interval from `_FOLDS` folds."""
_RIDGES = 1e-7, 1e-12
"""The ridge penalties on the actions and on the start. If they are collinear, the start wins."""
_WIDEST_MARGIN = 0.25
"""With a wider margin, the estimate of the fit's own error is no longer reliable."""
LEAST_EXPLAINED = 0.05
"""A group is tested if the actions explain this share of the motion that the start does not."""
_BLOCK = 24
"""The number of state columns that are fitted together, which keeps the cost linear in them."""


class _Inputs(NamedTuple):
    """The regression's inputs, for windows in the order in which they were recorded."""

    actions: Array
    """[N,F,A], from `span_means`."""
    past_actions: Array
    """[N,...,A]"""
    starts: Array
    """[N,...,D]: the state, and its recent motion."""
    moves: Array
    """[N,D]"""
    pairs: Array
    """[M,2]: windows that could borrow from each other."""
    changes: Array
    """[M,F,A]: how borrowing would change the `actions` of each pair's first window."""


class Fit:
    """The coefficients, and sums [D] over the pairs that say how reliable they are.

    `targets[A]` is the state column that follows each action as its target, or -1.
    """

    def __init__(self, data: _Inputs, targets: Array) -> None:
        count, width = data.moves.shape
        self._weights = weights = np.zeros((*data.actions.shape[1:], width))
        residuals, prior = np.zeros((count, width)), np.zeros(width)
        effects = np.zeros((_FOLDS + 1, len(data.pairs), width))
        for block, used in _blocks(data, targets):
            actions, changes = _flat(data.actions[..., used]), _flat(data.changes[..., used])
            controls = [_flat(data.past_actions[..., used]), _flat(data.starts[..., block])]
            moves = data.moves[:, block]
            found, residuals[:, block], unknown = _regress(actions, np.hstack(controls), moves)
            weights[:, used[:, None], block] = found[0].reshape(len(weights), len(used), len(block))
            effects[..., block] = changes @ found
            prior[block] = moves.var(axis=0) * ((changes @ unknown) * changes).sum()
        own, source = data.pairs.T
        self._signal = np.square(effects[0]).sum(axis=0)
        self._variance = (_FOLDS - 1) * effects[1:].var(axis=0).sum(axis=0) + prior
        """The part of the squared effects, `_signal`, that is the fit's own error."""
        self._unexplained = np.square(residuals[source] - residuals[own]).sum(axis=0)
        self._shifts = (effects[1:] * effects[0]).sum(axis=1)
        """[folds,D]: how leaving out a fold changes the effects, times the effects."""

    def explained(self, columns: Sequence[int]) -> float:
        """The actions' share of the motion that the start leaves unexplained; 0 if it is unsure."""
        signal, rest = (sums[list(columns)].sum() for sums in (self._signal, self._unexplained))
        is_sure = signal > 0 and self.margin(list(columns)) < _WIDEST_MARGIN
        return float(signal / (signal + rest)) if is_sure else 0.0

    def effects(self, changes: Array, columns: list[int]) -> Array:
        """The effects [...,len(columns)] on these columns of `changes[...,F,A]` in the actions.

        They are shrunk by the share that is fitting error, or every model's gain would be too low.
        """
        shrunk = 1 - self._variance[columns].sum() / self._signal[columns].sum()
        return np.asarray(shrunk * np.tensordot(changes, self._weights[..., columns], 2))

    def margin(self, columns: list[int]) -> float:
        """The half-width of the 95% interval of these effects' size, as a share of it."""
        spread = _T_QUANTILE * np.sqrt((_FOLDS - 1) * self._shifts[:, columns].sum(axis=1).var())
        error = np.hypot(spread, self._variance[columns].sum())  # The shrinking is uncertain too.
        return float(error / self._signal[columns].sum())


def with_effects(borrowed: Borrowed, changes: Array, fit: Fit | None, task: TaskSpec) -> Borrowed:
    """Add to `borrowed` the effects of the actions' `changes[C,B,F,A]` on the testable groups."""
    effects = np.zeros((*changes.shape[:2], task.state_size))
    margins, explained = np.zeros((2, len(changes), task.state_size))
    for columns in (list(task.group(name).indices) for name in task.body_groups):
        if fit and fit.explained(columns) >= LEAST_EXPLAINED:
            effects[..., columns] = fit.effects(changes, columns)
            margins[:, columns], explained[:, columns] = fit.margin(columns), fit.explained(columns)
    return attrs.evolve(borrowed, effects=effects, margins=margins, explained=explained)


def fit_log(episodes: Sequence[Episode], actions: Actions, horizon: int) -> Fit | None:
    """Fit the regression on windows from every row, or from evenly spaced rows in a large log."""
    apart = -(-sum(len(episode.states) for episode in episodes) // _FITTED_WINDOWS)
    parts, count = [], 0
    for episode in episodes:
        # The first row has no motion before it to control for.
        starts = np.arange(1, len(episode.states) - horizon, apart)
        if len(starts := starts[playable(episode, starts, horizon)]):
            part = _inputs(episode, starts, actions, horizon)
            parts.append(part._replace(pairs=part.pairs + count))
            count += len(starts)
    if not (parts and episodes[0].states.shape[1]):
        return None
    data = _Inputs(*map(np.concatenate, zip(*parts, strict=True)))
    one_hot = data.actions.shape[2] - len(actions.targets)
    return Fit(data, np.pad(actions.targets, (0, one_hot), constant_values=-1))


def _inputs(episode: Episode, starts: Array, actions: Actions, horizon: int) -> _Inputs:
    """One episode's regression inputs. Each window borrows from the one half an episode away."""
    states, rest, recent = episode.states, episode.rest[starts], max(2, horizon // 5)
    own = episode.actions[starts[:, None] + np.arange(horizon)]
    # Look several steps back: commands act with a delay, and one step's motion is mostly noise.
    past = episode.actions[(starts[:, None] - np.arange(1, 2 * recent + 1)).clip(0)]
    sent = np.nan_to_num(actions.commands(past, rest))
    motions = [states[starts] - states[(starts - back).clip(0)] for back in (1, recent, 2 * recent)]
    sources = np.roll(np.arange(len(starts)), len(starts) // 2)
    other = actions.borrow(own[sources], rest[sources], own, rest)
    logged, borrowed = (span_means(actions.commands(each, rest)) for each in (own, other))
    return _Inputs(
        actions=logged,
        past_actions=np.stack([half.mean(axis=1) for half in np.hsplit(sent, 2)], axis=1),
        starts=np.stack([states[starts], *motions], axis=1),
        moves=states[starts + horizon] - states[starts],
        pairs=np.column_stack([np.arange(len(starts)), sources]),
        changes=borrowed - logged,
    )


def fitted_on_suite(chunk: Chunk) -> Borrowed:
    """Fit the effects on a stored suite's own windows, if it was exported without them."""
    task = chunk.task
    spec, whole = task.spec, Chunk.make(task, chunk.seed, range(task.spec.context_count or 0))
    start, logged = whole.contexts.state, span_means(whole.candidates.actions)
    changes = span_means(whole.borrowed.actions) - logged
    own, branch = np.nonzero(whole.borrowed.lenders >= 0)
    data = _Inputs(
        actions=logged[:, 0],
        past_actions=np.zeros((len(whole), 0, spec.action_size)),
        starts=start,
        moves=whole.truth.states[:, 0, -1] - start,
        pairs=np.column_stack([own, whole.borrowed.lenders[own, branch]]),
        changes=changes[own, branch],
    )
    fit = Fit(data, np.full(spec.action_size, -1)) if spec.body_groups else None
    return with_effects(chunk.borrowed, changes[chunk.indices], fit, spec)


def span_means(actions: Array) -> Array:
    """[...,F,A] from `actions[...,T,A]`: means over overlapping spans, shorter towards the end.

    Each mean has triangular weights, so together they can express any response that is linear
    between the peaks. That is exact for a speed or a force, and close for a servo.
    """
    last = actions.shape[-2] - 1
    tips = np.unique(np.clip([0, last - round(last / 4), last - 1, last], 0, last))
    weights = np.array([np.interp(np.arange(last + 1), tips, tip) for tip in np.eye(len(tips))])
    return np.asarray(weights / weights.sum(axis=1, keepdims=True) @ actions)


def _blocks(data: _Inputs, targets: Array) -> Iterator[tuple[Array, Array]]:
    """State columns that are fitted together, each with the actions that may move them."""
    for column in np.unique(targets[targets >= 0]):
        yield np.array([column]), np.flatnonzero(targets == column)
    others = np.setdiff1d(np.arange(data.moves.shape[1]), targets)
    for block in (others[at : at + _BLOCK] for at in range(0, len(others), _BLOCK)):
        related = correlations(data.actions.mean(axis=1), data.moves[:, block]).max(axis=1)
        yield block, np.sort(np.argsort(-related)[: 2 * _BLOCK])


def _regress(actions: Array, controls: Array, moves: Array) -> tuple[Array, Array, Array]:
    """The actions' coefficients from all rows and then without each fold, and the residuals.

    The third result is the coefficients' prior covariance in the directions in which the log never
    varies the actions, assuming that the actions could explain all of a move.
    """
    inputs, size = np.hstack([actions, controls]), actions.shape[1]
    scale = inputs.std(axis=0)
    scale[scale <= 1e-9 * np.abs(inputs).max(axis=0)] = np.inf
    inputs = np.column_stack([(inputs - inputs.mean(axis=0)) / scale, np.ones(len(inputs))])
    folds = list(zip(np.array_split(inputs, _FOLDS), np.array_split(moves, _FOLDS), strict=True))
    grams, sums = np.array([x.T @ x for x, _ in folds]), np.array([x.T @ y for x, y in folds])
    ridge = len(inputs) * np.where(np.arange(inputs.shape[1]) < size, *_RIDGES)
    gram, total = grams.sum(axis=0) + np.diag(ridge), sums.sum(axis=0)
    found = np.linalg.solve([gram, *(gram - grams)], [total, *(total - sums)])
    scale = scale[:size, None]
    unknown = ridge[0] * np.linalg.inv(gram)[:size, :size] / scale / scale.T
    return found[:, :size] / scale, moves - inputs @ found[0], unknown


def _flat(array: Array) -> Array:
    return array.reshape(len(array), int(np.prod(array.shape[1:])))
