"""What borrowed actions change in a model's states, or in the positions that a reader finds.

Axes: C contexts, B borrowed branches, K = 1 + B with the logged one first, S steps, P coordinates.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wamprobe_core import Array, Chunk, Reader, StateGroup, TaskSpec, Trial
from wamprobe_core.plugin import Need, Outputs
from wamprobe_metrics_causal.plugin import WHOLE, Effects, decode, divide, masked_mean
from wamprobe_readers import Paths, follow, predicted_paths, true_paths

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


class Comparison(NamedTuple):
    """The predicted effects of borrowing against those that the log expects."""

    effects: Effects
    reasons: Array
    """[C]: why each context has no effect to compare."""
    margin: float
    """The regression's uncertainty, which becomes `Values.margin`."""
    attainable: Array
    """[C]: the cosine between predicted and expected effects that a right model can reach."""


class Positions:
    """The robot's positions in a trial: the model's own states, or what a `reader` finds."""

    def __init__(self, source: Trial, reader: Reader | None) -> None:
        self.source, self._reader, self._by_flow = source, reader, is_flow(reader)
        self.trial: Any = decode(reader, source) if reader else source
        """The trial whose states are these positions."""
        self._body = body(self.trial.task, reader)

    def doubts(self, groups: Sequence[str] | None = None) -> Array:
        """Why these groups (by default the body's) cannot be read in each context [C], or ""."""
        groups = [group.name for group in self._body] if groups is None else groups
        if self._reader and groups:
            return np.asarray(self.trial.doubts_of(groups))
        return np.full(len(self.source.chunk), "", dtype=object)

    @cached_property
    def paths(self) -> Array:
        """The predicted positions [C,K,S,D]."""
        answer = BORROWED(self.source)
        if self._by_flow:
            borrowed = self.trial.masked(self.source.shared(_borrowed_paths).states)
        else:
            borrowed = (self.trial.read(answer) if self._reader else answer).states
        return np.hstack([self.trial.predicted.states, borrowed])

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """The effects on the `WHOLE` robot, and on each arm or camera if there are several."""
        parts = {group.name: self._compare(group) for group in self._body}
        if len(parts) == 1:
            return {WHOLE: parts[self._body[0].name]}
        effects, reasons, margins, cosines = zip(*parts.values(), strict=True)
        joined, doubted = Effects.joined(effects), self.doubts([WHOLE] if self._by_flow else [])
        # A camera in which flow loses the prediction must not leave the verdict to the others.
        joined = joined.scaled(doubted == "")
        reason = np.where(doubted == "", reasons[0], doubted)
        return {WHOLE: Comparison(joined, reason, max(margins), np.fmin.reduce(cosines)), **parts}

    def _compare(self, group: StateGroup) -> Comparison:
        task, chunk = self.source.task, self.source.chunk
        borrowed: Any = chunk.borrowed
        if borrowed.effects is None:
            from ._fit import fitted_on_suite

            borrowed = chunk.shared(fitted_on_suite)
        names = task.body_groups if self._by_flow else [group.name]
        tested = [c for c in task.columns(map(task.group, names)) if borrowed.explained[0, c]]
        margin = float(borrowed.margins[0, tested].max(initial=0))
        lends, doubted = borrowed.lenders >= 0, self.doubts([group.name])
        usable, expected = lends & (doubted == "")[:, None], borrowed.effects[..., tested]
        cosines = np.full(lends.shape, math.sqrt(borrowed.explained[0, tested].min(initial=1)))
        if self._reader:
            (own_states, own_read, _), (states, read, trusted) = self._recorded[group.name]
            shares, cosines = _share_of_actions(
                expected, (states - own_states[:, None])[..., tested]
            )
            expected = shares[..., None] * (read - own_read[:, None])
            usable &= trusted
        reasons = np.where(usable.any(axis=1), "its source windows move as it does", NO_SOURCE)
        reasons = np.where(doubted == "", reasons, doubted)
        moves = self._predicted_moves(group)
        if names and not tested:
            expected, usable = moves[:, 1:], np.zeros_like(usable)
            reasons = np.where(lends.any(axis=1), _INSEPARABLE, NO_SOURCE)
        zero = np.full(len(chunk), group.resolution or 1e-4 * task.typical_motion)
        predicted = moves[:, 1:] - moves[:, :1]
        found = Effects.of(predicted * usable[..., None], expected * usable[..., None], zero)
        return Comparison(found, reasons, margin, masked_mean(cosines, found.counted))

    @cached_property
    def _recorded(self) -> dict[str, tuple[list[Array], list[Array]]]:
        """By group, `_true_moves` of each context [C,...] and of its source windows [C,B,...]."""
        chunk = self.source.chunk
        sources, read = chunk.borrowed.lenders, [self._true_moves()]
        if len(outside := np.setdiff1d(sources[sources >= 0], chunk.indices)):
            other = Chunk.make(chunk.task, chunk.seed, outside, chunk.views, chunk.cache)
            replay = _AsTruth(self.source.model, other, nfe=self.trial.query.nfe)
            read.append(Positions(replay, self._reader)._true_moves())
            other.forget()
            replay.forget()
        places = (sources[..., None] == np.hstack([chunk.indices, outside])).argmax(axis=-1)
        found = {}
        for name, own in read[0].items():
            arrays = zip(*(each[name] for each in read), strict=True)
            found[name] = own, [np.concatenate(parts)[places] for parts in arrays]
        return found

    def _true_moves(self) -> dict[str, list[Array]]:
        """By group: the move [C,D] in the log's states, the move [C,P] as read, and trust in it."""
        found = {}
        in_states = _moves(self.source, self.source.true_states)[:, 0]
        for group in self._body:
            if self._by_flow:
                read = self._common_motion(group, true_paths)
            else:
                read = _moves(self.trial, self.trial.true_states)[..., group.indices]
            found[group.name] = [in_states, read[:, 0], self.doubts([group.name]) == ""]
        return found

    def _predicted_moves(self, group: StateGroup) -> Array:
        """[C,K,P]"""
        if self._by_flow:
            return np.hstack(
                [self._common_motion(group, p) for p in (predicted_paths, _borrowed_paths)]
            )
        return _moves(self.trial, self.paths)[..., group.indices]

    def _common_motion(self, camera: StateGroup, followed: Callable[[Trial], Paths]) -> Array:
        """The mean displacement [C,K,2] of the moving points of a camera's grid.

        The reader's own points differ between windows, so its fixed grid is used. Points count by
        the square of how far they move. Slow ones are mostly a pushed object, or background that
        the flow drags along, and their number differs between the truth and a prediction.
        """
        place = [group.name for group in self._body].index(camera.name)
        moves = self.source.shared(followed).grids[place]
        beyond = np.linalg.norm(moves, axis=-1, keepdims=True) - (camera.resolution or 0)
        weights = np.square(np.maximum(beyond, 0))
        return np.asarray((weights * moves).sum(axis=2) / (weights.sum(axis=2) + 1e-9))


def _moves(trial: Trial, states: Array) -> Array:
    """[C,K,D]: from the start to the last step of `states[C,K,S,D]`."""
    return np.asarray(states[:, :, -1] - trial.chunk.contexts.state[:, None])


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


def _borrowed_paths(trial: Trial) -> Paths:
    return follow(trial, BORROWED(trial).frames)


class _AsTruth(Trial):
    """A trial that predicts the truth, so that a source window is read without a model call."""

    @cached_property
    def predicted(self) -> Outputs:
        latents = None if self.setup.lacks(["latents"]) else self.encoded_truth
        return Outputs(frames=self.true_frames, latents=latents)
