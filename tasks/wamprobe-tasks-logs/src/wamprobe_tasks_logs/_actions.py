"""What the recorded actions mean, and so how they are thinned out and lent to another window."""

from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np

from wamprobe_core import Array, StateGroup, UsageError

from ._formats import Episode
from ._state import grippers

Kind = Literal["absolute", "relative", "next-state"]
_NEAR = 0.3
"""An action is a target if its mean squared miss is under this share of the state's variance."""
_RELATED = 0.5
"""The correlation at which a command is taken to drive a column of the state."""
_LAGS = (1, 2, 4, 8)
"""Rows over which a command's effect is sought, as a robot trails its commands."""


@attrs.frozen(eq=False)
class Actions:
    """The meaning of each of the A columns."""

    kind: Kind
    evident: Kind | None
    """The kind that the data shows, if it is clear."""
    inferred: bool
    targets: Array
    """[A]: the state column that each drives, or -1."""
    turns: Array
    """[A]: the full turn of an absolute angle that wraps, and 0 elsewhere."""
    lowest: Array
    """[A]: where such an angle's range starts."""
    grippers: list[int]
    kept: list[int]
    """Columns that are not lent: grippers, and rotations that offsets cannot be added to."""

    def thinned(self, episode: Episode, every: int) -> Episode:
        """Each `every`th row. Relative actions add up, so that none of the motion is lost."""
        states, actions = episode.states[::every], episode.actions[::every]
        if self.kind == "next-state":
            actions = np.vstack([states[1:], np.full_like(states[:1], np.nan)])
        elif self.kind == "relative" and every > 1 and len(states):
            summed = np.add.reduceat(episode.actions, np.arange(len(states)) * every)
            summed[:, self.grippers] = actions[:, self.grippers]
            actions = summed
        return Episode(states, actions, episode.instructions[::every])

    def rest(self, episode: Episode, row: int) -> Array:
        """The action [A] that would hold the robot where it is at `row`."""
        before = episode.actions[max(row - 1, 0)]
        rest = (before if np.isfinite(before).all() else episode.actions[max(row, 1)]).copy()
        moved = np.ones(len(rest), bool)
        moved[self.grippers] = False
        if self.kind == "relative":
            rest[moved] = 0
        else:
            moved &= self.targets >= 0
            rest[moved] = episode.states[row, self.targets[moved]]
        return np.asarray(rest)

    def lend(self, lent: Array, lender_rest: Array, own: Array, own_rest: Array) -> Array:
        """The actions `lent[T,A]` as offsets from this window's start, in place of `own[T,A]`."""
        actions = lent + (own_rest - lender_rest)
        angles, lowest = self.turns > 0, self.lowest[self.turns > 0]
        actions[:, angles] = (actions[:, angles] - lowest) % self.turns[angles] + lowest
        actions[:, self.kept] = own[:, self.kept]
        return np.asarray(actions)


def read_actions(
    episodes: Sequence[Episode],
    names: Sequence[str],
    turning: Sequence[StateGroup],
    kind: Kind | None,
) -> Actions:
    """Infer their meaning from episodes of 3 rows or more. `turning` are the state's rotations."""
    size = episodes[0].states.shape[1]
    if kind == "next-state":
        if not size:
            raise UsageError("actions=next-state needs a state; name it with state_key=")
        episodes = [attrs.evolve(e, actions=np.roll(e.states, -1, axis=0)) for e in episodes]
    state_turns = np.zeros(size)
    for group in turning:
        if group.kind in ("angle", "euler") and "cos" not in group.axes:
            state_turns[list(group.indices)] = group.turn
    commands = np.concatenate([episode.actions[1:-1] for episode in episodes])
    tracked, drives = _matches(episodes, commands, state_turns)
    opening = grippers(names) or _unnamed_gripper(commands, tracked, drives)
    moving = commands.std(axis=0) > 0
    moving[opening] = False
    evident = _clear_kind(tracked[moving], drives[moving])
    if not (found := kind or evident):
        raise _unclear(tracked[moving], drives[moving])
    targets = {"absolute": tracked, "relative": drives, "next-state": np.arange(size)}[found]
    turns, lowest, kept = np.zeros(len(names)), np.zeros(len(names)), list(opening)
    for column, target in enumerate(targets.tolist() if found != "relative" else []):
        if target >= 0 and (turn := state_turns[target]):
            low, high = commands[:, column].min(), commands[:, column].max()
            lowest[column] = 0 if high > 0.501 * turn else -turn / 2
            # An angle that the recording leaves unwrapped stays so.
            within = lowest[column] - 0.001 * turn <= low and high <= lowest[column] + 1.001 * turn
            turns[column] = turn * within
        elif any(target in group.indices for group in turning):
            kept.append(column)
    return Actions(found, evident, kind is None, targets, turns, lowest, opening, kept)


def _unnamed_gripper(commands: Array, tracked: Array, drives: Array) -> list[int]:
    """An arm's last column, if it holds only open and closed, or is the one target among steps."""
    last = commands.shape[1] - 1
    is_lone_target = tracked[last] >= 0 and _clear_kind(tracked[:last], drives[:last]) == "relative"
    return (
        [last] if last >= 3 and (is_lone_target or len(np.unique(commands[:, last])) == 2) else []
    )


def _matches(episodes: Sequence[Episode], commands: Array, turns: Array) -> tuple[Array, Array]:
    """For each action column: the state column that stays near it, and the one that it changes."""
    none = np.full(commands.shape[1], -1)
    if not len(turns):
        return none, none
    paths = [_unwrapped(episode.states, turns) for episode in episodes]
    states = np.concatenate([path[1:-1] for path in paths])
    variance = _wrapped(states - states[0], turns).var(axis=0)
    misses, effects = [], []
    for lag in _LAGS:
        later = np.concatenate(
            [p[np.minimum(np.arange(1, len(p) - 1) + lag, len(p) - 1)] for p in paths]
        )
        misses.append([np.square(_wrapped(later - c[:, None], turns)).mean(0) for c in commands.T])
        effects.append(np.abs(_correlations(commands, later - states)))
    miss = np.divide(
        np.min(misses, axis=0), variance, where=variance > 0, out=np.full(effects[0].shape, np.inf)
    )
    effect = np.max(effects, axis=0)
    # A target in other units correlates more with the state than with its change, so it is no step.
    level = np.abs(_correlations(commands, states)).max(axis=1)
    changes = (effect.max(axis=1) > _RELATED) & (effect.max(axis=1) > level)
    return (
        np.where(miss.min(axis=1) < _NEAR, miss.argmin(axis=1), -1),
        np.where(changes, effect.argmax(axis=1), -1),
    )


def _clear_kind(tracked: Array, drives: Array) -> Kind | None:
    if len(tracked) and (tracked >= 0).mean() >= 0.5 and (drives[tracked < 0] < 0).all():
        return "absolute"
    if len(drives) and (drives >= 0).mean() >= 0.5 and (tracked < 0).all():
        return "relative"
    return None


def _unclear(tracked: Array, drives: Array) -> UsageError:
    return UsageError(
        f"the data does not show what its actions mean: of {len(tracked)} columns that vary, "
        f"{(tracked >= 0).sum()} stay near a column of the state and {(drives >= 0).sum()} go "
        "with its changes. Add actions=absolute for targets, actions=relative for steps or "
        "speeds, or actions=next-state if the model takes the next state as its action"
    )


def _wrapped(differences: Array, turns: Array) -> Array:
    whole = np.divide(differences, turns, out=np.zeros(differences.shape), where=turns > 0).round()
    return np.asarray(differences - whole * turns)


def _unwrapped(states: Array, turns: Array) -> Array:
    steps = _wrapped(np.diff(states, axis=0), turns)
    return np.vstack([states[:1], states[:1] + steps.cumsum(axis=0)])


def _correlations(first: Array, second: Array) -> Array:
    """[A,D] between the columns of `first[N,A]` and `second[N,D]`; 0 where one is constant."""
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    scale = np.outer(np.linalg.norm(first, axis=0), np.linalg.norm(second, axis=0))
    return np.asarray(
        np.divide(first.T @ second, scale, out=np.zeros(scale.shape), where=scale > 0)
    )
