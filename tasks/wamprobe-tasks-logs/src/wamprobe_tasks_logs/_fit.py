"""The effect of actions, estimated from the log itself.

A window's move is regressed on its actions and on its start. The actions' coefficients then say
what other actions would have changed from the same start, whatever momentum the robot had there.
Axes: N windows, M pairs of them, T steps, F spans of steps, A actions, D state columns.
"""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from wamprobe_core import Array

from ._actions import correlations

_FOLDS = 10
_T_QUANTILE = 2.26
"""The quantile of Student's t that gives a 95% interval from `_FOLDS` folds."""
_RIDGES = 1e-7, 1e-12
"""The ridge penalties on the actions and on the start. If they are collinear, the start wins."""
_WIDEST_MARGIN = 0.25
"""With a wider margin, the estimate of the fit's own error is no longer reliable."""
_BLOCK = 24
"""The number of state columns that are fitted together, which keeps the cost linear in them."""


@attrs.frozen(eq=False)
class FitInputs:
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


@attrs.frozen(eq=False)
class Fit:
    """The coefficients, and sums over the pairs that say how reliable they are for each column."""

    weights: Array
    """[F,A,D]"""
    residuals: Array
    """[N,D]"""
    signal: Array
    """[D]: the squared effects."""
    variance: Array
    """[D]: the part of `signal` that is the fit's own error."""
    unexplained: Array
    """[D]: the squared differences between the residuals."""
    shifts: Array
    """[folds,D]: how leaving out a fold changes the effects, times the effects."""

    def explained(self, columns: Sequence[int]) -> float:
        """The actions' share of the motion that the start leaves unexplained; 0 if it is unsure."""
        signal, rest = (sums[list(columns)].sum() for sums in (self.signal, self.unexplained))
        is_sure = signal > 0 and self.margin(columns) < _WIDEST_MARGIN
        return float(signal / (signal + rest)) if is_sure else 0.0

    def effects(self, changes: Array, columns: Sequence[int]) -> Array:
        """The effects [...,len(columns)] on these columns of `changes[...,F,A]` in the actions.

        They are shrunk by the share that is fitting error, or every model's gain would be too low.
        """
        columns = list(columns)
        shrunk = 1 - self.variance[columns].sum() / self.signal[columns].sum()
        return np.asarray(shrunk * np.tensordot(changes, self.weights[..., columns], 2))

    def margin(self, columns: Sequence[int]) -> float:
        """The half-width of the 95% interval of these effects' size, as a share of it."""
        columns = list(columns)
        spread = _T_QUANTILE * np.sqrt((_FOLDS - 1) * self.shifts[:, columns].sum(axis=1).var())
        error = np.hypot(spread, self.variance[columns].sum())  # The shrinking is uncertain too.
        return float(error / self.signal[columns].sum())


def span_means(actions: Array) -> Array:
    """[...,F,A] from `actions[...,T,A]`: means over overlapping spans, shorter towards the end.

    Each mean has triangular weights, so together they can express any response that is linear
    between the peaks. That is exact for a speed or a force, and close for a servo.
    """
    last = actions.shape[-2] - 1
    tips = np.unique(np.clip([0, last - round(last / 4), last - 1, last], 0, last))
    weights = np.array([np.interp(np.arange(last + 1), tips, tip) for tip in np.eye(len(tips))])
    return np.asarray(weights / weights.sum(axis=1, keepdims=True) @ actions)


def fit(samples: FitInputs, targets: Array) -> Fit:
    """`targets[A]` is the state column that follows each action as its target, or -1."""
    count, width = samples.moves.shape
    weights = np.zeros((*samples.actions.shape[1:], width))
    residuals, prior = np.zeros((count, width)), np.zeros(width)
    effects = np.zeros((_FOLDS + 1, len(samples.pairs), width))
    for block, used in _blocks(samples, targets):
        actions, changes = (_flat(a[..., used]) for a in (samples.actions, samples.changes))
        controls = [_flat(samples.past_actions[..., used]), _flat(samples.starts[..., block])]
        moves = samples.moves[:, block]
        found, residuals[:, block], unknown = _regress(actions, np.hstack(controls), moves)
        weights[:, used[:, None], block] = found[0].reshape(len(weights), len(used), len(block))
        effects[..., block] = changes @ found
        prior[block] = moves.var(axis=0) * ((changes @ unknown) * changes).sum()
    own, source = samples.pairs.T
    return Fit(
        weights=weights,
        residuals=residuals,
        signal=np.square(effects[0]).sum(axis=0),
        variance=(_FOLDS - 1) * effects[1:].var(axis=0).sum(axis=0) + prior,
        unexplained=np.square(residuals[source] - residuals[own]).sum(axis=0),
        shifts=(effects[1:] * effects[0]).sum(axis=1),
    )


def _blocks(samples: FitInputs, targets: Array) -> Iterator[tuple[Array, Array]]:
    """State columns that are fitted together, each with the actions that may move them."""
    for column in np.unique(targets[targets >= 0]):
        yield np.array([column]), np.flatnonzero(targets == column)
    others = np.setdiff1d(np.arange(samples.moves.shape[1]), targets)
    for block in (others[at : at + _BLOCK] for at in range(0, len(others), _BLOCK)):
        related = correlations(samples.actions.mean(axis=1), samples.moves[:, block]).max(axis=1)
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
