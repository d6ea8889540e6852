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

NO_LENDER = "its episode has no second moving window to borrow actions from"
_INSEPARABLE = "this log cannot separate the effect of the actions from that of the start"
_LARGEST_SHARE = 2
"""Beyond it, two windows move so much alike that their gap is mostly the reader's noise."""


def _ask_borrowed(trial: Trial) -> Outputs:
    borrowed = trial.chunk.borrowed
    return trial.ask(actions=borrowed.actions, names=borrowed.names)


BORROWED = Need(_ask_borrowed)
"""The model's answer for the borrowed actions."""


def is_flow(reader: Reader | None) -> bool:
    return reader is not None and reader.name == "motion"


def body(task: TaskSpec, reader: Reader | None) -> list[StateGroup]:
    """The robot's own groups. Nothing marks it in a picture, so flow takes all that moves."""
    return [g for g in task.position_groups if is_flow(reader) or g.name in task.body_groups]


def _body(trial: Trial) -> list[StateGroup]:
    return body(trial.task, trial.reader if isinstance(trial, DecodedTrial) else None)


def _source(trial: Trial) -> Trial:
    return trial.source if isinstance(trial, DecodedTrial) else trial


def _is_flow(trial: Trial) -> bool:
    return isinstance(trial, DecodedTrial) and is_flow(trial.reader)


def doubts(trial: Trial, groups: Sequence[str] | None = None) -> Array:
    """Texts [C], empty where these groups' positions, by default the body's, can be trusted."""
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
class Comparison:
    """The predicted effects of borrowing against those that the log expects."""

    effects: Effects
    reasons: Array
    """[C]: why a context has none."""
    margin: float
    """As in `Values`."""
    attainable: Array
    """[C]: the cosine between the two that a right model can reach."""


def comparisons(trial: Trial) -> dict[str, Comparison]:
    """For the `WHOLE`, and for each arm or camera if there are several."""
    source = _source(trial)
    chunk, task = source.chunk, source.task
    borrowed = chunk.borrowed
    if borrowed.effects is None and task.body_groups:
        borrowed = chunk.shared(fitted_on_suite)
    lenders, predicted = borrowed.lenders, _predicted_moves(trial)
    effects = np.zeros((*lenders.shape, 0)) if borrowed.effects is None else borrowed.effects
    lending = _lending(trial) if trial is not source else None
    parts = {}
    for group in _body(trial):
        is_own = group.name in task.body_groups and not _is_flow(trial)
        names = [group.name] if is_own else task.body_groups
        tested, margin, cosine = _reliability(borrowed, task.columns(map(task.group, names)))
        doubted = doubts(trial, [group.name])
        lends = (lenders >= 0) & (doubted == "")[:, None]
        expected = effects[..., tested]
        cosines = np.full(lenders.shape, cosine)
        if lending:
            shares, cosines = _share_of_actions(expected, lending.state_gaps[..., tested])
            expected = shares[..., None] * lending.gaps[group.name]
            lends &= lending.trusted[group.name]
        reasons = np.where(lends.any(axis=1), "the lending windows move as this one", NO_LENDER)
        reasons = np.where(doubted == "", reasons, doubted)
        if names and not tested:
            expected, lends = predicted[group.name][:, 1:], np.zeros_like(lends)
            reasons = np.where((lenders >= 0).any(axis=1), _INSEPARABLE, NO_LENDER)
        moves, lends = predicted[group.name], lends[..., None]
        zero = np.full(len(chunk), group.resolution or 1e-4 * task.typical_motion)
        found = Effects.of((moves[:, 1:] - moves[:, :1]) * lends, expected * lends, zero)
        parts[group.name] = Comparison(found, reasons, margin, masked_mean(cosines, found.counted))
    if len(parts) == 1:
        return {WHOLE: next(iter(parts.values()))}
    return {WHOLE: _joined(trial, list(parts.values())), **parts}


def _joined(trial: Trial, parts: Sequence[Comparison]) -> Comparison:
    effects = Effects.joined([part.effects for part in parts])
    reasons, doubted = parts[0].reasons, doubts(trial, [WHOLE] if _is_flow(trial) else [])
    # A camera in which flow loses the prediction must not leave the verdict to the others.
    effects = attrs.evolve(effects, dy_dy=effects.dy_dy * (doubted == "")[:, None])
    attainable = np.fmin.reduce([part.attainable for part in parts])
    margin = max(part.margin for part in parts)
    return Comparison(effects, np.where(doubted == "", reasons, doubted), margin, attainable)


def _reliability(borrowed: Borrowed, columns: Sequence[int]) -> tuple[list[int], float, float]:
    """Those of the state's columns whose effects are known, their margin, and the fit's cosine."""
    if borrowed.explained is None or borrowed.margins is None:
        return [], 0, 1
    explained = borrowed.explained[0]
    tested = [column for column in columns if explained[column]]
    margin = float(borrowed.margins[0, tested].max(initial=0))
    return tested, margin, math.sqrt(explained[tested].min(initial=1))


def _share_of_actions(effects: Array, gaps: Array) -> tuple[Array, Array]:
    """How much [C,B] of the `gaps[C,B,P]` between two windows' moves the actions' `effects` are.

    A reader sees only the gap, in its own coordinates, so the same share of that is expected. With
    the shares come the cosines between effect and gap. A log without states gives all of the gap.
    """
    if not effects.shape[2]:
        return np.ones(effects.shape[:2]), np.ones(effects.shape[:2])
    found = Effects.of(effects, gaps, np.zeros(len(gaps)))
    shares = divide(found.dp_dy, found.dy_dy, found.counted, 0.0)
    return np.where(np.abs(shares) <= _LARGEST_SHARE, shares, 0), np.abs(found.cosines)


@attrs.frozen(eq=False)
class _Lending:
    """How each lender's recorded move differs from the context's own."""

    state_gaps: Array
    """[C,B,D], in the log's states."""
    gaps: dict[str, Array]
    """[C,B,P] by group, as the reader finds them."""
    trusted: dict[str, Array]
    """[C,B] by group: whether the reader trusts its reading of the lender."""


def _lending(trial: Trial) -> _Lending:
    assert isinstance(trial, DecodedTrial)
    chunk, read = trial.source.chunk, [trial]
    lenders = chunk.borrowed.lenders
    outside: Any = np.setdiff1d(lenders[lenders >= 0], chunk.indices)
    if len(outside):
        other = Chunk.make(chunk.task, chunk.seed, outside, chunk.views, chunk.cache)
        read.append(decode(trial.reader, _Replay(trial.source.model, other, nfe=trial.query.nfe)))
    place = (lenders[..., None] == np.hstack([chunk.indices, outside])).argmax(axis=-1)

    def gaps(moves: Iterable[Array]) -> Array:
        known = np.vstack(list(moves))[:, 0]
        return np.asarray(known[place] - known[: len(chunk), None])

    moves, sources = [_true_moves(each) for each in read], [each.source for each in read]
    found = _Lending(
        gaps(each.true_states[:, :, -1] - each.chunk.contexts.state[:, None] for each in sources),
        {name: gaps(each[name] for each in moves) for name in moves[0]},
        {name: np.hstack([t.doubts[name] == "" for t in read])[place] for name in moves[0]},
    )
    for replay in sources[1:]:
        replay.chunk.forget()
        replay.forget()
    return found


def _true_moves(trial: Trial) -> dict[str, Array]:
    """The displacement [C,1,P] of each group of the body."""
    return (
        _common_motion(trial, true_paths) if _is_flow(trial) else _moves(trial, trial.true_states)
    )


def _predicted_moves(trial: Trial) -> dict[str, Array]:
    """The same for the predictions, [C,K,P]."""
    if not _is_flow(trial):
        return _moves(trial, trial.shared(paths))
    logged, lent = (_common_motion(trial, each) for each in (predicted_paths, _borrowed_paths))
    return {name: np.hstack([logged[name], lent[name]]) for name in logged}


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
    for group, moves in zip(_body(trial), _source(trial).shared(followed).grids, strict=True):
        beyond = np.linalg.norm(moves, axis=-1, keepdims=True) - (group.resolution or 0)
        weights = np.sqrt(np.maximum(beyond, 0))
        motions[group.name] = (weights * moves).sum(axis=2) / (weights.sum(axis=2) + 1e-9)
    return motions


def _borrowed_paths(trial: Trial) -> Paths:
    return follow(trial, BORROWED(trial).frames)


class _Replay(Trial):
    """Its prediction is the truth, so that a reader can judge a lender without asking the model."""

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
