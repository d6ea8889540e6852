"""The paths that the findings on positions work on, and the error that a correction must remove.

Axes: C contexts, K branches, S predicted steps, T true steps, D coordinates.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Self, TypeVar

import attrs
import numpy as np

from wamprobe_core import Array, Setup, StateGroup, Trial
from wamprobe_metrics_causal.plugin import WHOLE, positions, resolution

from .._corrections import Correction, try_correction
from .._evidence import Quantity
from .support import Measured

_POINTS = 8
"""Neighbouring points are pooled down to this many, which also averages a reader's noise."""
_BRANCHES = 16
_FIRST_STEPS = 4, 2
T = TypeVar("T")


def branches(trial: Trial) -> Array:
    """[C,K]: the branches that are examined. The no-op is always among them."""
    count = min(trial.query.names.shape[1], _BRANCHES)
    chosen = np.tile(np.arange(count), (len(trial.chunk), 1))
    if (noop := trial.chunk.candidates.noop) is not None:
        chosen[:, -1] = np.maximum(noop, count - 1)
    return chosen


def pooled(states: Array, group: StateGroup) -> Array:
    """The group's coordinates [...,D] in `states`, scaled so that points count as their mean."""
    points = states[..., group.indices].reshape(*states.shape[:-1], group.points, -1)
    if group.points > _POINTS:
        pools = np.array_split(points, _POINTS, axis=-2)
        points = np.stack([pool.mean(axis=-2) for pool in pools], axis=-2)
    return np.asarray(points.reshape(*states.shape[:-1], -1) / np.sqrt(points.shape[-2]))


def measure(trial: Trial) -> dict[str, Array]:
    """Each group's paths, and what is known of the branches."""
    chunk, chosen = trial.chunk, branches(trial)
    picked = np.arange(len(chunk))[:, None], chosen
    assert trial.predicted.states is not None
    names = trial.query.names[picked].astype(str)
    measured = {"name ranks": names.argsort(axis=1).argsort(axis=1).astype(np.float64)}
    measured["taken"] = trial.query.actions[picked]
    if chunk.candidates.noop is not None:
        measured["noop"] = (chosen == chunk.candidates.noop[:, None]).astype(np.float64)
    for group in positions(trial.setup):
        measured[f"predicted/{group.name}"] = pooled(trial.predicted.states[picked], group)
        measured[f"true/{group.name}"] = pooled(chunk.truth.states[picked], group)
        measured[f"zero/{group.name}"] = resolution(chunk, [group])
        if "initial_state" in trial.task.provides:
            measured[f"start/{group.name}"] = pooled(chunk.contexts.state, group)
    return measured


def squares(paths: Array, others: Array | None = None) -> Array:
    """[C,S]: inner products of `paths[C,K,S,D]`, averaged over the branches."""
    others = paths if others is None else others
    return np.asarray(np.einsum("cksd,cksd->cs", paths, others) / paths.shape[1])


@attrs.frozen(eq=False, slots=False)
class Motion:
    """The predicted and the true paths of one group, or of all groups side by side."""

    name: str
    axes: tuple[str, ...]
    """The coordinates of one point. The whole of several groups has none."""
    predicted: Array
    """[C,K,S,D]"""
    truth: Array
    """[C,K,T,D]"""
    start: Array | None
    """[C,D]"""
    zero: Array
    """[C]: the longest length that counts as zero."""
    episodes: Array | None
    kept: Array
    """[C]: the contexts that are judged."""
    weights: Array | float = 1.0
    """[S]: how much each step counts in an error."""

    @property
    def steps(self) -> int:
        return int(self.predicted.shape[2])

    @property
    def stride(self) -> int:
        return int(self.truth.shape[2]) // self.steps

    @property
    def true(self) -> Array:
        """[C,K,S,D]"""
        return self.truth[:, :, self.stride - 1 :: self.stride]

    @property
    def has_branches(self) -> bool:
        return bool(self.truth.shape[1] > 1)

    def effects(self, paths: Array) -> Array:
        """What the action did: each branch less their mean, or a lone branch's move."""
        if self.has_branches:
            offsets = paths - paths[:, :1]  # Exactly 0 where the branches agree.
            return np.asarray(offsets - offsets.mean(axis=1, keepdims=True))
        origin = self.truth[:, 0, 0] if self.start is None else self.start
        return np.asarray(paths - origin[:, None, None])

    @functools.cached_property
    def p(self) -> Array:
        """The predicted effects [C,K,S,D]."""
        return self.effects(self.predicted)

    @functools.cached_property
    def y(self) -> Array:
        """The true effects [C,K,S,D]."""
        return self.effects(self.true)

    @functools.cached_property
    def separation(self) -> Array:
        """[C]: the root mean square distance between true ends, or a lone branch's move."""
        count = self.truth.shape[1]
        pairs = 2 * count / (count - 1) if self.has_branches else 1
        return np.asarray(np.sqrt(pairs * squares(self.y[:, :, -1:])[:, 0]))

    @functools.cached_property
    def counted(self) -> Array:
        """[C]: 1 for the kept contexts in which the truth shows an effect, else NaN."""
        return np.where(self.kept & (self.separation > self.zero), 1.0, np.nan)

    def inner(self, paths: Array, others: Array | None = None) -> Array:
        """[C]: the inner product of two paths, NaN in the contexts that do not count."""
        return np.asarray((squares(paths, others) * self.weights).sum(axis=1) * self.counted)

    def error(self, predicted: Array, true: Array | None = None) -> Array:
        """[C]: the squared error of effects, by default against the true ones."""
        return self.inner(predicted - (self.y if true is None else true))

    def share(self, errors: Array) -> float:
        """`errors[C]` as a share of the squared true effects."""
        return float(np.nansum(errors) / (np.nansum(self.inner(self.y)) or np.inf))

    def ratio(self, top: Array, bottom: Array) -> Quantity:
        return Quantity.ratio(top, bottom * self.counted, self.episodes)

    def gain(self, step: int = -1) -> Quantity:
        p, y = self.p[:, :, step, None], self.y[:, :, step, None]
        return self.ratio(squares(p, y)[:, 0], squares(y)[:, 0])

    def tried(
        self, before: Array, members: Mapping[T, Array] | Callable[[Array], tuple[T, Array]]
    ) -> Correction[T]:
        return try_correction(before, members, self.episodes)

    @functools.cached_property
    def openings(self) -> list[Self]:
        """The first few steps, each counting alike. A learned model is at its best there."""
        sizes = np.nansum(squares(self.y) * self.counted[:, None], axis=0)
        moving = sizes > 1e-4 * sizes.max()
        relative = np.divide(1, sizes, out=np.zeros(self.steps), where=moving)
        return [
            attrs.evolve(self, weights=relative * (moving.cumsum() <= steps))
            for steps in _FIRST_STEPS
            if steps < self.steps
        ]


@attrs.frozen(eq=False, slots=False)
class Scene:
    """Every group's motion, the one that the first action moves most first, and their whole."""

    groups: Sequence[Motion]
    whole: Motion

    @classmethod
    def of(cls, setup: Setup, measured: Measured, episodes: Array | None) -> Self:
        contexts = len(measured["name ranks"])
        groups = []
        for group in positions(setup):
            name = group.name
            axes = group.axes or tuple(f"column {index}" for index in group.indices)
            predicted, true, zero = (measured[f"{key}/{name}"] for key in _PARTS)
            start, kept = measured.get(f"start/{name}"), np.ones(contexts, bool)
            groups.append(Motion(name, axes, predicted, true, start, zero, episodes, kept))
        groups.sort(key=lambda motion: -np.sqrt(squares(motion.y)[:, 0]).mean())
        return cls(groups, _joined(groups))

    @property
    def lead(self) -> Motion:
        """The group that the actions move directly, such as the arm."""
        return self.groups[0]

    @property
    def subjects(self) -> list[Motion]:
        """Where a fault of the whole model shows: a wrong arm may miss the object altogether."""
        return [self.whole] if self.whole is self.lead else [self.whole, self.lead]

    def without(self, contexts: Array) -> "Scene":
        """The scene without the contexts in a mask [C]."""
        groups = [attrs.evolve(motion, kept=motion.kept & ~contexts) for motion in self.groups]
        return Scene(groups, _joined(groups))


_PARTS = "predicted", "true", "zero"


def _joined(groups: Sequence[Motion]) -> Motion:
    if len(groups) == 1:
        return groups[0]
    starts = [motion.start for motion in groups if motion.start is not None]
    return attrs.evolve(
        groups[0],
        name=WHOLE,
        axes=(),
        predicted=np.concatenate([motion.predicted for motion in groups], axis=-1),
        truth=np.concatenate([motion.truth for motion in groups], axis=-1),
        start=np.concatenate(starts, axis=-1) if starts else None,
        zero=np.min([motion.zero for motion in groups], axis=0),
    )
