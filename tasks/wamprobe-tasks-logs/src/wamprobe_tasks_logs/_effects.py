"""What borrowed actions change in a model's states, or in the positions that a reader finds.

Axes: C contexts, B borrowed branches, K = 1 + B with the logged one first, S steps, P coordinates.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from wamprobe_core import Array, Chunk, Reader, StateGroup, TaskSpec, Trial
from wamprobe_core.plugin import Need, Outputs
from wamprobe_metrics_causal.plugin import DecodedTrial, Effects, decode
from wamprobe_readers import Paths, follow, predicted_paths, true_paths

NO_LENDER = "no other window of its episode can lend it actions"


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


def doubts(trial: Trial) -> Array:
    """Texts [C], empty where the positions of the body can be trusted."""
    if isinstance(trial, DecodedTrial):
        return trial.doubts_of(group.name for group in _body(trial))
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


def effects(trial: Trial) -> tuple[Effects, Array]:
    """The predicted effects against the recorded ones, and why [C] a context has none."""
    chunk, own, doubted = trial.chunk, _true_moves(trial), doubts(trial)
    lenders, known, trusted = chunk.borrowed.lenders, own, doubted == ""
    if len(outside := np.setdiff1d(lenders[lenders >= 0], chunk.indices)):
        source = trial.source if isinstance(trial, DecodedTrial) else trial
        replay = _Replay(source.model, source.chunk.shared(_other, outside), nfe=trial.query.nfe)
        other = decode(trial.reader, replay) if isinstance(trial, DecodedTrial) else replay
        known = np.vstack([own, _true_moves(other)])
        trusted = np.hstack([trusted, doubts(other) == ""])
        replay.forget()
    place = (lenders[..., None] == np.hstack([chunk.indices, outside])).argmax(axis=-1)
    lends = (lenders >= 0) & trusted[place] & (doubted == "")[:, None]
    moves, true = _predicted_moves(trial), (known[place] - own[:, None]) * lends[..., None]
    zero = min(g.resolution or 1e-4 * trial.task.typical_motion for g in _body(trial))
    reasons = np.where(lends.any(axis=1), "the lending windows move as this one", NO_LENDER)
    found = Effects.of(moves[:, 1:] - moves[:, :1], true, np.full(len(chunk), zero))
    return found, np.where(doubted == "", reasons, doubted)


def _true_moves(trial: Trial) -> Array:
    """The body's displacement [C,P]."""
    if isinstance(trial, DecodedTrial) and is_flow(trial.reader):
        return _common_motion(trial, true_paths)[:, 0]
    return _moves(trial, trial.true_states)[:, 0]


def _predicted_moves(trial: Trial) -> Array:
    """The body's displacement [C,K,P]."""
    if isinstance(trial, DecodedTrial) and is_flow(trial.reader):
        return np.hstack([_common_motion(trial, f) for f in (predicted_paths, _borrowed_paths)])
    return _moves(trial, trial.shared(paths))


def _moves(trial: Trial, states: Array) -> Array:
    moves = states[:, :, -1] - trial.chunk.contexts.state[:, None]
    return np.asarray(moves[..., trial.task.columns(_body(trial))])


def _common_motion(trial: DecodedTrial, followed: Callable[[Trial], Paths]) -> Array:
    """The mean displacement [C,K,2] of the grid's moving points, for each camera side by side.

    The reader's own points differ between windows, so its fixed grid is used. Points count by the
    root of how far they move: equal weights would let a slowly pushed object hide the robot, and
    the few fastest points alone are too noisy.
    """
    still = max(group.resolution or 0 for group in trial.task.position_groups)
    motions = []
    for moves in trial.source.shared(followed).grids:
        weights = np.sqrt(np.maximum(np.linalg.norm(moves, axis=-1, keepdims=True) - still, 0))
        motions.append((weights * moves).sum(axis=2) / (weights.sum(axis=2) + 1e-9))
    return np.concatenate(motions, axis=-1)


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


def _other(chunk: Chunk, indices: Any) -> Chunk:
    return Chunk.make(chunk.task, chunk.seed, indices, chunk.views, chunk.cache)
