"""What the recorded actions mean, how they are thinned out, and how another window borrows them."""

import math
from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np

from wamprobe_core import Array, StateGroup, UsageError

from ._formats import Episode
from ._state import grippers

Kind = Literal["absolute", "relative", "discrete", "next-state"]
_NEAR = 0.3
"""An action is a target if action minus state has under this share of the state's variance."""
_RELATED = 0.5
"""The least correlation at which an action is taken to change a column of the state."""
_LAGS = (1, 2, 4, 8, 16)
"""The delays, in rows, at which an action's effect is sought, as a robot lags behind it."""
_COMPARED_ROWS = 2000
_MOST_CATEGORIES = 32
_GAP = 0.75
"""Rows are missing where a step lasts longer than usual by this share of a row."""


@attrs.frozen(eq=False)
class Actions:
    """The meaning of each of the action's A columns."""

    kind: Kind
    evident: Kind | None
    """The kind that the data shows, if it is clear."""
    targets: Array
    """[A]: the state column that each action column is a target for, or -1."""
    turns: Array
    """[A]: the period of each absolute angle that wraps around, and 0 for other columns."""
    lowest: Array
    """[A]: the lower end of the range of each angle that wraps around."""
    grippers: list[int]
    kept: list[int]
    """The columns that are never borrowed: grippers, constant targets, and non-angle rotations."""
    categories: dict[int, Array]
    """The values of each discrete column."""

    def thinned(self, episode: Episode, every: int, rate: float | None) -> Episode:
        """Keep each `every`th row. Relative actions are summed, so that no motion is lost.

        A step that spans lost rows or a change of category gets NaN, and so is in no window.
        """
        states, actions = episode.states[::every], episode.actions[::every]
        if self.kind == "next-state":
            actions = np.vstack([states[1:], np.full_like(states[:1], np.nan)])
        elif every > 1 and len(states):
            discrete, firsts = list(self.categories), np.arange(len(states)) * every
            held, chosen = [*self.grippers, *discrete], episode.actions[:, discrete]
            summed = (
                np.add.reduceat(episode.actions, firsts) if self.kind == "relative" else actions
            )
            actions = np.where(np.isin(np.arange(actions.shape[1]), held), actions, summed)
            changes = np.maximum.reduceat(chosen, firsts) > np.minimum.reduceat(chosen, firsts)
            actions[changes.any(axis=1)] = np.nan
        if rate and episode.times is not None:
            gaps = np.diff(episode.times[::every], append=0) * rate > every + _GAP
            actions = np.where(gaps[:, None], np.nan, actions)
        texts, rest = episode.instructions[::every], self._rest(states, actions)
        return Episode(states, actions, texts, None, episode.index, episode.label, rest=rest)

    def _rest(self, states: Array, actions: Array) -> Array:
        """The actions [N,A] that would hold the robot where it is in each row."""
        if not len(known := np.flatnonzero(np.isfinite(actions).all(axis=1))):
            return actions
        rest = actions[known[(np.searchsorted(known, np.arange(len(states))) - 1).clip(0)]]
        moved = np.ones(rest.shape[1], bool)
        moved[[*self.grippers, *self.categories]] = False
        if self.kind == "relative":
            rest[:, moved] = 0
        else:
            moved &= self.targets >= 0
            rest[:, moved] = states[:, self.targets[moved]]
        return np.asarray(rest)

    def borrow(self, other: Array, other_rest: Array, own: Array, own_rest: Array) -> Array:
        """The `other[N,T,A]` windows' actions, shifted to the starts of the `own[N,T,A]` ones."""
        actions = other + (own_rest - other_rest)[:, None]
        angles, lowest = self.turns > 0, self.lowest[self.turns > 0]
        actions[..., angles] = (actions[..., angles] - lowest) % self.turns[angles] + lowest
        actions[..., list(self.categories)] = other[..., list(self.categories)]
        actions[..., self.kept] = own[..., self.kept]
        return np.asarray(actions)

    def commands(self, actions: Array, rest: Array) -> Array:
        """`actions[N,T,A]` as regressors: targets minus `rest[N,A]`, and categories one-hot."""
        amounts = _wrapped(actions - (rest * (self.targets >= 0))[:, None], self.turns)
        amounts[..., list(self.categories)] = 0
        one_hot = (actions[..., [column]] == values for column, values in self.categories.items())
        return np.concatenate([amounts, *one_hot], axis=-1)


def read_actions(
    episodes: Sequence[Episode],
    names: Sequence[str],
    state_names: Sequence[str],
    rotations: Sequence[StateGroup],
    kind: Kind | None,
    discrete: Sequence[int] | None = None,
) -> Actions:
    """Infer what actions mean from episodes of 3 rows or more. `rotations` are the state's."""
    if kind == "next-state":
        episodes = [attrs.evolve(e, actions=np.roll(e.states, -1, axis=0)) for e in episodes]
    state_turns = np.zeros(len(state_names))
    for group in rotations:
        if group.kind in ("angle", "euler") and "cos" not in group.axes:
            state_turns[list(group.indices)] = group.turn
    commands = np.concatenate([episode.actions[1:-1] for episode in episodes])
    same_name = np.array([state_names.index(n) if n in state_names else -1 for n in names])
    tracked, changes = _matches(episodes, commands, state_turns, same_name)
    values = [np.unique(column) for column in commands.T]
    gripping = grippers(names) or _unnamed_grippers(values, tracked, changes)
    if discrete is None:
        free = (c for c in range(len(names)) if c not in gripping and tracked[c] < 0)
        discrete = [c for c in free if kind == "discrete" or _is_category(values[c])]
    if odd := [names[column] for column in discrete if (values[column] % 1).any()]:
        raise UsageError(f"the action {odd[0]} cannot be discrete, as it holds fractions")
    varies = commands.std(axis=0) > 0
    varies[[*gripping, *discrete]] = False
    evident = _clear_kind(tracked[varies], changes[varies])
    if not (found := kind or evident or ("discrete" if discrete and not varies.any() else None)):
        raise UsageError(
            f"the data does not show what its actions mean: of {varies.sum()} columns that vary, "
            f"{(tracked[varies] >= 0).sum()} stay near a column of the state and "
            f"{changes[varies].sum()} go with its changes. Add actions=absolute for targets, "
            "actions=relative for steps, speeds or forces, or actions=next-state if the model "
            "takes the next state as its action"
        )
    by_kind = {"absolute": tracked, "next-state": np.arange(len(names))}
    targets = by_kind.get(found, np.full(len(names), -1))
    turns, lowest = np.zeros((2, len(names)))
    steady = np.all([np.ptp(episode.actions[1:-1], axis=0) == 0 for episode in episodes], axis=0)
    kept = [*gripping, *np.flatnonzero(steady & (targets >= 0))]
    for column, target in enumerate(targets.tolist()):
        if target >= 0 and (turn := state_turns[target]):
            low, high = values[column][[0, -1]]
            lowest[column] = 0 if high > 0.501 * turn else -turn / 2
            # An angle that the recording leaves unwrapped stays so.
            within = lowest[column] - 0.001 * turn <= low and high <= lowest[column] + 1.001 * turn
            turns[column] = turn * within
        elif any(target in group.indices for group in rotations):
            kept.append(column)
    categories = {column: values[column] for column in discrete}
    return Actions(found, evident, targets, turns, lowest, gripping, kept, categories)


def _is_category(values: Array) -> bool:
    return bool(1 < len(values) <= _MOST_CATEGORIES and values[0] >= 0 and not (values % 1).any())


def _unnamed_grippers(values: Sequence[Array], tracked: Array, changes: Array) -> list[int]:
    """Guess an arm's grippers: its last column if only that is a target, else two-valued ones."""
    if sum(len(column) > _MOST_CATEGORIES for column in values) < 3:
        return []
    if tracked[-1] >= 0 and _clear_kind(tracked[:-1], changes[:-1]) == "relative":
        return [len(values) - 1]
    return [number for number, column in enumerate(values) if len(column) == 2]


def _matches(
    episodes: Sequence[Episode], commands: Array, turns: Array, same_name: Array
) -> tuple[Array, Array]:
    """For each action column [A]: the state column that tracks it, and whether it moves any.

    If a state column has the action's name, no other can be the one that tracks it.
    """
    if not len(turns):
        return np.full(len(same_name), -1), np.zeros(len(same_name), bool)
    paths = [_unwrapped(e.states, turns) for e in episodes]
    apart = math.ceil(len(commands) / _COMPARED_ROWS)
    states, commands = np.concatenate([path[1:-1] for path in paths])[::apart], commands[::apart]
    misses, effects = [], []
    for lag in _LAGS:
        ahead = [p[np.minimum(np.arange(1, len(p) - 1) + lag, len(p) - 1)] for p in paths]
        later = np.concatenate(ahead)[::apart]
        spreads = commands.var(axis=0)[:, None] + later.var(axis=0)
        misses.append(spreads - 2 * _covariances(commands, later))
        for column in np.flatnonzero(turns):
            misses[-1][:, column] = _wrapped(later[:, [column]] - commands, turns[column]).var(0)
        effects.append(correlations(commands, later - states).max(axis=1))
    variance = _wrapped(states - states[0], turns).var(axis=0)
    near = np.min(misses, axis=0) < _NEAR * variance
    near &= (same_name[:, None] < 0) | (same_name[:, None] == np.arange(len(turns)))
    nearest = np.where(near, np.min(misses, axis=0) / (variance + 1e-300), np.inf).argmin(axis=1)
    # A target in other units is not relative: it correlates more with the state than its change.
    level = correlations(commands, states).max(axis=1)
    return np.where(near.any(axis=1), nearest, -1), np.max(effects, axis=0) > level.clip(_RELATED)


def _clear_kind(tracked: Array, changes: Array) -> Kind | None:
    if len(tracked) and (tracked >= 0).mean() >= 0.5 and not changes[tracked < 0].any():
        return "absolute"
    if len(changes) and changes.mean() >= 0.5 and (tracked < 0).all():
        return "relative"
    return None


def _wrapped(differences: Array, turns: Array) -> Array:
    whole = np.divide(differences, turns, out=np.zeros(differences.shape), where=turns > 0).round()
    return np.asarray(differences - whole * turns)


def _unwrapped(states: Array, turns: Array) -> Array:
    steps = _wrapped(np.diff(states, axis=0), turns)
    return np.vstack([states[:1], states[:1] + steps.cumsum(axis=0)])


def _covariances(first: Array, second: Array) -> Array:
    """[A,D] between the columns of `first[N,A]` and `second[N,D]`."""
    return np.asarray((first - first.mean(axis=0)).T @ (second - second.mean(axis=0)) / len(first))


def correlations(first: Array, second: Array) -> Array:
    """Absolute correlations [A,D] of `first[N,A]` with `second[N,D]`; 0 for a constant column."""
    scale = np.outer(first.std(axis=0), second.std(axis=0))
    return np.asarray(np.abs(_covariances(first, second)) / np.where(scale > 0, scale, np.inf))
