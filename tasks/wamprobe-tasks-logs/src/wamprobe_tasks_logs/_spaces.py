"""States, frames, latents and any reader's positions, as the metrics of logs see them.

Axes: C contexts, B borrowed branches, K = 1 + B with the logged one first, S steps.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Reader, Setup, StateGroup, Trial
from wamprobe_core.plugin import PREDICTION, Need, Outputs
from wamprobe_metrics_causal.plugin import decode, decoded_setup
from wamprobe_readers import Paths, follow, predicted_paths, true_paths

NO_LENDER = "no other window of its episode can lend it actions"


def _ask_borrowed(trial: Trial) -> Outputs:
    borrowed = trial.chunk.borrowed
    return trial.ask(actions=borrowed.actions, names=borrowed.names)


BORROWED = Need(_ask_borrowed)
"""The model's answer for the borrowed actions."""


@attrs.frozen(eq=False)
class Effects:
    """What borrowing changes in the body's displacement: `predicted` and `true`, both [C,B,P]."""

    predicted: Array
    true: Array
    counted: Array
    """[C,B]: whether the branch has a lender that truly moves differently from this window."""
    zero: float
    """An effect up to this length counts as none."""
    reasons: Array
    """[C]: why nothing is counted."""


@attrs.frozen
class Raw:
    """Frames or latents, in which only distances mean something."""

    noun: str
    prefix: str

    @property
    def requires(self) -> tuple[str, ...]:
        return (self.noun,)

    def skip(self, setup: Setup) -> str | None:
        return None

    def errors(self, trial: Trial) -> Array:
        """[C,K]: how far each branch's prediction is from the one true future."""
        answers: Any = PREDICTION(trial), BORROWED(trial)
        if self.noun == "latents":
            return np.hstack([_squared_errors(a.latents, trial.true_latents) for a in answers])
        true = trial.true_frames.items()
        return np.hstack([sum(_squared_errors(a.frames[c], t) for c, t in true) for a in answers])


FRAMES, LATENTS = Raw("frames", "pixel_"), Raw("latents", "latent_")


@attrs.frozen
class Positions:
    """The model's own states, or what `reader` finds in its frames or latents."""

    reader: Reader | None = None
    noun = "positions"

    @staticmethod
    def of(reader: Reader | None) -> "Positions":
        return (Flow if reader and reader.name == "motion" else Positions)(reader)

    @property
    def prefix(self) -> str:
        return f"{self.reader.name}_" if self.reader else ""

    @property
    def requires(self) -> tuple[str, ...]:
        return self.reader.requires if self.reader else ("states",)

    def skip(self, setup: Setup) -> str | None:
        if self.reader and (reason := self.reader.skip(setup)):
            return reason
        seen = decoded_setup(self.reader, setup) if self.reader else setup
        if not (body := self._body(seen)):
            return "no group is known to be the robot's body"
        if missing := [group.name for group in body if group not in seen.groups]:
            return f"the model does not predict the robot's body, the group {missing[0]!r}"
        return seen.lacks(["initial_state"])

    def errors(self, trial: Trial) -> Array:
        """[C,K]: how far each branch's prediction is from the one true future."""
        seen = self._seen(trial)
        columns = seen.task.columns(g for g in seen.setup.groups if g.kind == "position")
        paths = trial.shared(self._paths)[..., columns]
        errors = _squared_errors(paths, seen.true_states[..., columns])
        return np.where(self._doubts(trial)[:, None] == "", errors, np.nan)

    def effects(self, trial: Trial) -> Effects:
        return trial.shared(self._effects)

    def _effects(self, trial: Trial) -> Effects:
        chunk, own, doubts = trial.chunk, self._true_moves(trial), self._doubts(trial)
        lenders, known, trusted = chunk.borrowed.lenders, own, doubts == ""
        if len(outside := np.setdiff1d(lenders[lenders >= 0], chunk.indices)):
            other = _Replay(trial.model, chunk.shared(_other, outside), nfe=trial.query.nfe)
            known = np.vstack([own, self._true_moves(other)])
            trusted = np.hstack([trusted, self._doubts(other) == ""])
            other.forget()
        place = (lenders[..., None] == np.hstack([chunk.indices, outside])).argmax(axis=-1)
        true, moves = known[place] - own[:, None], self._predicted_moves(trial)
        body = self._body(self._seen(trial).setup)
        zero = min(group.resolution or 1e-4 * trial.task.typical_motion for group in body)
        lends = (lenders >= 0) & trusted[place] & (doubts == "")[:, None]
        reasons = np.where(lends.any(axis=1), "the lending windows move as this one", NO_LENDER)
        return Effects(
            predicted=moves[:, 1:] - moves[:, :1],
            true=true,
            counted=lends & (np.linalg.norm(true, axis=-1) > zero),
            zero=zero,
            reasons=np.where(doubts == "", reasons, doubts),
        )

    def _body(self, setup: Setup) -> Sequence[StateGroup]:
        task = setup.task
        return [group for group in task.position_groups if group.name in task.body_groups]

    def _true_moves(self, trial: Trial) -> Array:
        """The body's displacement [C,P]."""
        return self._moves(trial, self._seen(trial).true_states)[:, 0]

    def _predicted_moves(self, trial: Trial) -> Array:
        """The body's displacement [C,K,P]."""
        return self._moves(trial, trial.shared(self._paths))

    def _moves(self, trial: Trial, states: Array) -> Array:
        seen = self._seen(trial)
        moves = states[:, :, -1] - seen.chunk.contexts.state[:, None]
        return np.asarray(moves[..., seen.task.columns(self._body(seen.setup))])

    def _paths(self, trial: Trial) -> Array:
        """Predicted states [C,K,S,D]."""
        return np.hstack([self._seen(trial).predicted.states, self._borrowed_states(trial)])

    def _borrowed_states(self, trial: Trial) -> Array:
        borrowed = BORROWED(trial)
        if self.reader:
            borrowed = self._seen(trial).read(borrowed)
        return np.asarray(borrowed.states)

    def _seen(self, trial: Trial) -> Any:
        return decode(self.reader, trial) if self.reader else trial

    def _doubts(self, trial: Trial) -> Array:
        """Texts [C], empty where the reading of the body can be trusted."""
        seen, texts = self._seen(trial), np.full(len(trial.chunk), "", dtype=object)
        for group in self._body(seen.setup) if self.reader else ():
            texts = np.where(texts == "", seen.doubts[group.name], texts)
        return texts


class Flow(Positions):
    """The reader `motion`. Nothing marks the robot in a log, so it is taken to be what moves.

    The reader chooses its points for each window, so they do not compare across windows.
    Displacements come from its grid over the whole frame.
    """

    def _body(self, setup: Setup) -> Sequence[StateGroup]:
        return setup.task.position_groups

    def _true_moves(self, trial: Trial) -> Array:
        return self._common_motion(trial, true_paths)[:, 0]

    def _predicted_moves(self, trial: Trial) -> Array:
        return np.hstack(
            [self._common_motion(trial, f) for f in (predicted_paths, _borrowed_paths)]
        )

    def _borrowed_states(self, trial: Trial) -> Array:
        return np.asarray(self._seen(trial).masked(trial.shared(_borrowed_paths).states))

    def _common_motion(self, trial: Trial, paths: Callable[[Trial], Paths]) -> Array:
        """The mean displacement [C,K,2] of the points that move, for each camera side by side.

        Points count by the root of how far they move. Equal weights would let a slowly pushed
        object hide the robot, and the few fastest points alone are too noisy.
        """
        still = max(group.resolution for group in self._seen(trial).task.position_groups)
        motions = []
        for moves in trial.shared(paths).grids:
            weights = np.sqrt(np.maximum(np.linalg.norm(moves, axis=-1, keepdims=True) - still, 0))
            motions.append((weights * moves).sum(axis=2) / (weights.sum(axis=2) + 1e-9))
        return np.concatenate(motions, axis=-1)


Space = Raw | Positions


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


def _squared_errors(predicted: Array, true: Array) -> Array:
    """[C,K] from `predicted[C,K,S,...]` and `true[C,1,S,...]`. One step fits the CPU cache."""
    errors = np.zeros(predicted.shape[:2])
    for context, branch, step in np.ndindex(predicted.shape[:3]):
        miss = np.subtract(predicted[context, branch, step], true[context, 0, step], dtype=float)
        errors[context, branch] += np.vdot(miss, miss)
    return errors
