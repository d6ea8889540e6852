"""The predicted and the true paths on which corrections are tried.

Axes: C contexts, K branches, S predicted steps, T true steps, D coordinates.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Self

import attrs
import numpy as np

from wamprobe_core import Array, Setup, StateGroup, Trial
from wamprobe_metrics_causal.plugin import resolution

from ._evidence import NEGLIGIBLE, ratios

FIRST_STEPS = 4
BRANCHES = 16
"""The most branches that are examined."""
_POINTS = 8
"""Neighbouring points are pooled down to this many, which also averages a reader's noise."""


def _path_groups(setup: Setup) -> list[StateGroup]:
    """The predicted groups whose columns can be subtracted."""
    return [g for g in setup.groups if g.kind not in ("flag", "quaternion", "axis-angle")]


def pooled(states: Array, group: StateGroup) -> Array:
    """The group's coordinates [...,D] in `states`, scaled so that points count as their mean."""
    points = states[..., group.indices].reshape(*states.shape[:-1], group.points, -1)
    if group.points > _POINTS:
        pools = np.array_split(points, _POINTS, axis=-2)
        points = np.stack([pool.mean(axis=-2) for pool in pools], axis=-2)
    return np.asarray(points.reshape(*states.shape[:-1], -1) / np.sqrt(points.shape[-2]))


def unwrapped(states: Array, start: Array, groups: Sequence[StateGroup]) -> Array:
    """`states[C,K,S,D]` with angles that go on from `start[C,D]` past a full turn."""
    paths = with_start(states, start)
    for group in groups:
        if group.is_rotation and "sin" not in group.axes:
            angles = paths[..., group.indices]
            paths[..., group.indices] = np.unwrap(angles, period=group.turn, axis=2)
    return paths[:, :, 1:]


def with_start(paths: Array, start: Array) -> Array:
    """[C,K,1+S,D] from `paths[C,K,S,D]` and `start[C,D]`."""
    first = np.broadcast_to(start[:, None, None], paths[:, :, :1].shape)
    return np.concatenate([first, paths], axis=2)


def measure(trial: Trial) -> dict[str, Array]:
    """What `subjects` needs. Without an initial state, the first true step stands for the start."""
    chunk, predicted, groups = trial.chunk, trial.predicted, _path_groups(trial.setup)
    if predicted.states is None or not groups:
        return {}
    truth = chunk.truth.states[:, :BRANCHES]
    start = chunk.contexts.state if "initial_state" in trial.task.provides else truth[:, 0, 0]
    scored = trial.scored[:, :BRANCHES]
    diverged = False if predicted.diverged is None else predicted.diverged[:, :BRANCHES]
    names = trial.query.names[:, :BRANCHES].astype(str)
    measured = {
        "actions": trial.query.actions[:, :BRANCHES],
        "scored": scored.astype(float),
        "diverged": (diverged * scored).any(axis=(1, 2)).astype(float),
        "order by name": names.argsort(axis=1).astype(float),
    }
    for key, states in ("predicted", predicted.states[:, :BRANCHES]), ("truth", truth):
        states = unwrapped(states, start, groups)
        measured |= {f"{key}/{group.name}": pooled(states, group) for group in groups}
    measured |= {f"start/{group.name}": pooled(start, group) for group in groups}
    return measured | {f"zero/{group.name}": resolution(chunk, [group]) for group in groups}


@attrs.frozen(eq=False, slots=False)
class ComparedPaths:
    """The paths of one group, or of several in one unit side by side."""

    groups: tuple[StateGroup, ...]
    predicted: Array
    """[C,K,S,D]"""
    truth: Array
    """[C,K,T,D]"""
    start: Array
    """[C,D]"""
    zero: Array
    """[C]: the longest length that counts as zero."""
    scored: Array
    """[C,K,S]: 1 for the steps that are judged, and else 0."""
    step_weights: Array | float = 1.0
    """[S]: how much each step counts in an error."""

    @property
    def name(self) -> str:
        """The group's name, or nothing for several groups."""
        return self.groups[0].name if len(self.groups) == 1 else ""

    def named(self, preposition: str) -> str:
        """Words to append to a phrase, as " of 'arm'", or nothing for several groups."""
        return f" {preposition} {self.name!r}" if self.name else ""

    @property
    def axes(self) -> tuple[str, ...]:
        """The coordinates of one point, if all groups have the same."""
        each = {g.axes or tuple(f"column {index}" for index in g.indices) for g in self.groups}
        return each.pop() if len(each) == 1 else ()

    @property
    def stride(self) -> int:
        return int(self.truth.shape[2] // self.predicted.shape[2])

    @property
    def true(self) -> Array:
        """[C,K,S,D]"""
        return self.truth[:, :, self.stride - 1 :: self.stride]

    @property
    def has_branches(self) -> bool:
        return bool(self.truth.shape[1] > 1)

    def effects(self, paths: Array) -> Array:
        """Each branch minus the mean of the scored ones, or with one branch minus the start."""
        if not self.has_branches:
            return np.asarray(paths - self.start[:, None, None])
        shares = self.scored / self.scored.sum(axis=1, keepdims=True).clip(min=1)
        return np.asarray(paths - np.einsum("cksd,cks->csd", paths, shares)[:, None])

    @functools.cached_property
    def predicted_effects(self) -> Array:
        return self.effects(self.predicted)

    @functools.cached_property
    def true_effects(self) -> Array:
        return self.effects(self.true)

    @functools.cached_property
    def counted(self) -> Array:
        """[C]: 1 for the contexts in which the truth shows an effect, and else NaN."""
        largest = self.by_step(self.true_effects).max(axis=1)
        return np.where(largest > self.zero**2, 1.0, np.nan)

    def by_step(self, left: Array, right: Array | None = None) -> Array:
        """[C,S]: inner products of two paths [C,K,S,D], averaged over the branches."""
        products = np.einsum("cksd,cksd->cks", left, left if right is None else right)
        return np.asarray(np.einsum("cks,cks->cs", products, self.scored) / self.scored.shape[1])

    def inner(self, left: Array, right: Array | None = None) -> Array:
        """[C]: the same over all steps, and NaN in the contexts that do not count."""
        totals = (self.by_step(left, right) * self.step_weights).sum(axis=1)
        return np.asarray(totals * self.counted)

    @functools.cached_property
    def error(self) -> Array:
        """[C]: the squared error of the effects."""
        return self.inner(self.predicted_effects - self.true_effects)

    @functools.cached_property
    def baseline(self) -> Array:
        """[C]: the squared error of a model that predicts no effect."""
        return self.inner(self.true_effects)

    def share(self, errors: Array) -> float:
        """`errors[C]` as a share of the baseline."""
        return float(np.nansum(errors) / (np.nansum(self.baseline) or np.inf))

    @property
    def gain(self) -> float:
        return self.share(self.inner(self.predicted_effects, self.true_effects))

    @property
    def gains(self) -> tuple[Array, Array]:
        """The gain [C] in each context, and its weight [C]."""
        return ratios(self.inner(self.predicted_effects, self.true_effects), self.baseline)

    def shared_error(self, rows: Array) -> Array:
        """[S,D]: the mean error at each step, over the contexts in a mask [C]."""
        scored = self.scored[rows][..., None]
        total = ((self.predicted - self.true)[rows] * scored).sum(axis=(0, 1))
        return np.asarray(total / scored.sum(axis=(0, 1)).clip(min=1))

    @functools.cached_property
    def first_steps(self) -> Self:
        """With only the first steps that move, each counting alike. A model is best there."""
        sizes = np.nansum(self.by_step(self.true_effects) * self.counted[:, None], axis=0)
        moves = sizes > NEGLIGIBLE**2 * sizes.max()
        weights = moves * (moves.cumsum() <= FIRST_STEPS) / np.where(moves, sizes, 1)
        return attrs.evolve(self, step_weights=weights)

    def only(self, contexts: Array) -> Self:
        """With no step scored outside the contexts in a mask [C]."""
        return attrs.evolve(self, scored=self.scored * contexts[:, None, None])

    def pick(self, rows: Array, branches: Array) -> Self:
        """The `branches[c,k]` of the contexts at `rows[c]`."""
        at = rows[:, None], branches
        paths = {key: getattr(self, key)[at] for key in ("predicted", "truth", "scored")}
        return attrs.evolve(self, start=self.start[rows], zero=self.zero[rows], **paths)


def _load(groups: Sequence[StateGroup], measured: Mapping[str, Array]) -> ComparedPaths:
    predicted, truth, start = (
        np.concatenate([measured[f"{key}/{group.name}"] for group in groups], axis=-1)
        for key in ("predicted", "truth", "start")
    )
    zero = np.min([measured[f"zero/{group.name}"] for group in groups], axis=0)
    return ComparedPaths(tuple(groups), predicted, truth, start, zero, measured["scored"])


def subjects(setup: Setup, measured: Mapping[str, Array]) -> list[ComparedPaths]:
    """All positions together, then each by the size of its first move, then the other groups.

    A fault may show in any of them, as when a miswired arm misses the object altogether.
    """
    groups = _path_groups(setup)
    positions = [group for group in groups if group in setup.task.position_groups]
    each = [_load([group], measured) for group in positions]
    each.sort(key=lambda paths: -np.sqrt(paths.by_step(paths.true_effects)[:, 0]).mean())
    whole = [_load(positions, measured)] if len(positions) > 1 else []
    return whole + each + [_load([group], measured) for group in groups if group not in positions]
