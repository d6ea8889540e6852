"""What borrowed actions change in a model's states, or in the positions that a reader finds.

Axes: C contexts, B borrowed branches, K = 1 + B with the logged one first, S steps, P coordinates.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Reader, StateGroup, TaskSpec, Trial
from wamprobe_core.plugin import Borrowed, Need, Outputs
from wamprobe_metrics_causal.plugin import WHOLE, DecodedTrial, Effects, decode, divide, masked_mean
from wamprobe_readers import Paths, follow, predicted_paths, true_paths

from ._response import fitted_on_suite

NO_SOURCE = "its episode has no second moving window to borrow actions from"
_INSEPARABLE = "this log cannot separate the effect of the actions from that of the start"
_LARGEST_SHARE = 2
"""A larger effect per gap means that two windows move alike, and their gap is reader noise."""


def _ask_borrowed(trial: Trial) -> Outputs:
    borrowed = trial.chunk.borrowed
    return trial.ask(actions=borrowed.actions, names=borrowed.names)


BORROWED = Need(_ask_borrowed)
"""The model's answer for the borrowed actions."""


def is_flow(reader: Reader | None) -> bool:
    return reader is not None and reader.name == "motion"


def body(task: TaskSpec, reader: Reader | None) -> list[StateGroup]:
    """The robot's own groups. Optical flow cannot tell it from objects, so it uses all groups."""
    return [g for g in task.position_groups if is_flow(reader) or g.name in task.body_groups]


def _body(trial: Trial) -> list[StateGroup]:
    return body(trial.task, trial.reader if isinstance(trial, DecodedTrial) else None)


def _undecoded(trial: Trial) -> Trial:
    return trial.source if isinstance(trial, DecodedTrial) else trial


def _is_flow(trial: Trial) -> bool:
    return isinstance(trial, DecodedTrial) and is_flow(trial.reader)


def doubts(trial: Trial, groups: Sequence[str] | None = None) -> Array:
    """Why these groups (by default the body's) cannot be read in each context [C], or else ""."""
    groups = [group.name for group in _body(trial)] if groups is None else groups
    if isinstance(trial, DecodedTrial) and groups:
        return trial.doubts_of(groups)
    return np.full(len(trial.chunk), "", dtype=object)


def paths(trial: Trial) -> Array:
    """The predicted positions [C,K,S,D]."""
    if not isinstance(trial, DecodedTrial):
        borrowed: Any = BORROWED(trial).states
    elif is_flow(trial.reader):
        borrowed = trial.masked(trial.source.shared(_borrowed_paths).states)
    else:
        borrowed = trial.read(BORROWED(trial.source)).states
    return np.hstack([np.asarray(trial.predicted.states), borrowed])


@attrs.frozen(eq=False)
class EffectPair:
    """The predicted effects of borrowing against those that the log expects."""

    effects: Effects
    reasons: Array
    """[C]: why each context has no effect to compare."""
    margin: float
    """The regression's uncertainty, which becomes `Values.margin`."""
    attainable: Array
    """[C]: the cosine between predicted and expected effects that a right model can reach."""


def comparisons(trial: Trial) -> dict[str, EffectPair]:
    """The effects on the `WHOLE` robot, and on each arm or camera if there are several."""
    chunk, task = _undecoded(trial).chunk, _undecoded(trial).task
    borrowed = chunk.borrowed
    if borrowed.effects is None and task.body_groups:
        borrowed = chunk.shared(fitted_on_suite)
    sources, predicted = borrowed.lenders, _predicted_moves(trial)
    effects = np.zeros((*sources.shape, 0)) if borrowed.effects is None else borrowed.effects
    recorded = _source_gaps(trial) if isinstance(trial, DecodedTrial) else None
    parts = {}
    for group in _body(trial):
        is_own = group.name in task.body_groups and not _is_flow(trial)
        names = [group.name] if is_own else task.body_groups
        tested, margin, cosine = _reliability(borrowed, task.columns(map(task.group, names)))
        doubted = doubts(trial, [group.name])
        usable = (sources >= 0) & (doubted == "")[:, None]
        expected = effects[..., tested]
        cosines = np.full(sources.shape, cosine)
        if recorded:
            shares, cosines = _share_of_actions(expected, recorded.state_gaps[..., tested])
            expected = shares[..., None] * recorded.gaps[group.name]
            usable &= recorded.trusted[group.name]
        reasons = np.where(usable.any(axis=1), "its source windows move as it does", NO_SOURCE)
        reasons = np.where(doubted == "", reasons, doubted)
        if names and not tested:
            expected, usable = predicted[group.name][:, 1:], np.zeros_like(usable)
            reasons = np.where((sources >= 0).any(axis=1), _INSEPARABLE, NO_SOURCE)
        moves, usable = predicted[group.name], usable[..., None]
        zero = np.full(len(chunk), group.resolution or 1e-4 * task.typical_motion)
        found = Effects.of((moves[:, 1:] - moves[:, :1]) * usable, expected * usable, zero)
        parts[group.name] = EffectPair(found, reasons, margin, masked_mean(cosines, found.counted))
    if len(parts) == 1:
        return {WHOLE: next(iter(parts.values()))}
    return {WHOLE: _joined(trial, list(parts.values())), **parts}


def _joined(trial: Trial, parts: Sequence[EffectPair]) -> EffectPair:
    effects = Effects.joined([part.effects for part in parts])
    reasons, doubted = parts[0].reasons, doubts(trial, [WHOLE] if _is_flow(trial) else [])
    # A camera in which flow loses the prediction must not leave the verdict to the others.
    effects = attrs.evolve(effects, dy_dy=effects.dy_dy * (doubted == "")[:, None])
    attainable = np.fmin.reduce([part.attainable for part in parts])
    margin = max(part.margin for part in parts)
    return EffectPair(effects, np.where(doubted == "", reasons, doubted), margin, attainable)


def _reliability(borrowed: Borrowed, columns: Sequence[int]) -> tuple[list[int], float, float]:
    """The `columns` that the regression explains, its margin there, and the attainable cosine."""
    if borrowed.explained is None or borrowed.margins is None:
        return [], 0, 1
    explained = borrowed.explained[0]
    tested = [column for column in columns if explained[column]]
    margin = float(borrowed.margins[0, tested].max(initial=0))
    return tested, margin, math.sqrt(explained[tested].min(initial=1))


def _share_of_actions(effects: Array, gaps: Array) -> tuple[Array, Array]:
    """The share [C,B] of the `gaps[C,B,P]` between two windows' moves that `effects` explain.

    A reader sees only the gap, in its own coordinates, and the same share of it is expected. The
    cosines [C,B] between effect and gap are returned too. Without states, the share is 1.
    """
    if not effects.shape[2]:
        return np.ones(effects.shape[:2]), np.ones(effects.shape[:2])
    found = Effects.of(effects, gaps, np.zeros(len(gaps)))
    shares = divide(found.dp_dy, found.dy_dy, found.counted, 0.0)
    return np.where(np.abs(shares) <= _LARGEST_SHARE, shares, 0), np.abs(found.cosines)


@attrs.frozen(eq=False)
class _SourceGaps:
    """How the recorded move of each source window differs from the context's own."""

    state_gaps: Array
    """[C,B,D], in the log's states."""
    gaps: dict[str, Array]
    """[C,B,P] by group, as the reader finds them."""
    trusted: dict[str, Array]
    """[C,B] by group: whether the reader trusts its reading of the source window."""


def _source_gaps(trial: DecodedTrial) -> _SourceGaps:
    chunk, read = trial.source.chunk, [trial]
    sources = chunk.borrowed.lenders
    outside: Any = np.setdiff1d(sources[sources >= 0], chunk.indices)
    if len(outside):
        other = Chunk.make(chunk.task, chunk.seed, outside, chunk.views, chunk.cache)
        read.append(decode(trial.reader, _AsTruth(trial.source.model, other, nfe=trial.query.nfe)))
    place = (sources[..., None] == np.hstack([chunk.indices, outside])).argmax(axis=-1)

    def gaps(moves: Iterable[Array]) -> Array:
        known = np.vstack(list(moves))[:, 0]
        return np.asarray(known[place] - known[: len(chunk), None])

    moves, trials = [_true_moves(each) for each in read], [each.source for each in read]
    found = _SourceGaps(
        gaps(each.true_states[:, :, -1] - each.chunk.contexts.state[:, None] for each in trials),
        {name: gaps(each[name] for each in moves) for name in moves[0]},
        {name: np.hstack([t.doubts[name] == "" for t in read])[place] for name in moves[0]},
    )
    for replay in trials[1:]:
        replay.chunk.forget()
        replay.forget()
    return found


def _true_moves(trial: Trial) -> dict[str, Array]:
    """The displacement [C,1,P] of each group of the body."""
    return (
        _common_motion(trial, true_paths) if _is_flow(trial) else _moves(trial, trial.true_states)
    )


def _predicted_moves(trial: Trial) -> dict[str, Array]:
    """The predicted displacement [C,K,P] of each group of the body."""
    if not _is_flow(trial):
        return _moves(trial, trial.shared(paths))
    logged, borrowed = (_common_motion(trial, each) for each in (predicted_paths, _borrowed_paths))
    return {name: np.hstack([logged[name], borrowed[name]]) for name in logged}


def _moves(trial: Trial, states: Array) -> dict[str, Array]:
    moves = states[:, :, -1] - trial.chunk.contexts.state[:, None]
    return {group.name: moves[..., list(group.indices)] for group in _body(trial)}


def _common_motion(trial: Trial, followed: Callable[[Trial], Paths]) -> dict[str, Array]:
    """The mean displacement [C,K,2] of the grid's moving points, for each camera.

    The reader's own points differ between windows, so its fixed grid is used. Points count by the
    root of how far they move: equal weights would let a slowly pushed object hide the robot, and
    the few fastest points alone are too noisy.
    """
    motions = {}
    for group, moves in zip(_body(trial), _undecoded(trial).shared(followed).grids, strict=True):
        beyond = np.linalg.norm(moves, axis=-1, keepdims=True) - (group.resolution or 0)
        weights = np.sqrt(np.maximum(beyond, 0))
        motions[group.name] = (weights * moves).sum(axis=2) / (weights.sum(axis=2) + 1e-9)
    return motions


def _borrowed_paths(trial: Trial) -> Paths:
    return follow(trial, BORROWED(trial).frames)


class _AsTruth(Trial):
    """A trial that predicts the truth, so that a source window is read without a model call."""

    @functools.cached_property
    def predicted(self) -> Outputs:
        setup, truth, stride = self.setup, self.chunk.truth, self.setup.capabilities.stride
        latents = None if truth.latents is None else truth.latents[:, :, stride - 1 :: stride]
        if setup.encodes and not setup.lacks(["latents"]):
            latents = self.model.encode(self.query, setup.encoder_inputs(truth))
        return Outputs(frames=self.true_frames, latents=latents)

    @property
    def true_latents(self) -> Any:
        return self.predicted.latents
