"""Tries corrections of a model's actions by asking it again.

Calls are costly, so proposals are screened on a few contexts in which the model errs, and only the
best one is tested on other contexts, whose branches are taken in turn.
"""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Case, Chunk, Finding, Reader, Trial, View
from wamprobe_core.plugin import MIN_SAMPLES, Outputs
from wamprobe_metrics_pixel import moving_errors

from . import _cards as cards
from ._evidence import GOOD, REMOVED, Correction
from ._paths import ComparedPaths, pooled, unwrapped
from ._proposals import Proposal, scaled

_AT_ONCE = 4
"""The number of contexts on which proposals are compared, and that are asked in one call."""
_SHORTLISTED = 3
_CONFIRMING = 16
"""The most contexts on which the best proposal is tested."""
_REFINEMENTS = 4
"""How often the step of the search for a factor is halved."""


@attrs.frozen(eq=False)
class PathErrors:
    """Judges answers by the squared error of the effects on each of G subjects."""

    subjects: Sequence[ComparedPaths]
    reader: Reader | None
    squared = True

    @property
    def names(self) -> Sequence[str]:
        return [subject.name for subject in self.subjects]

    @property
    def by_branch(self) -> Array:
        """[C,K]: the model's own error, with every subject counting alike."""
        errors = (
            (np.square(p.predicted_effects - p.true_effects).sum(axis=3) * p.scored).sum(axis=2)
            / (np.nansum(p.baseline) or np.inf)
            for p in self.subjects
        )
        return np.asarray(sum(errors))

    def __call__(self, branches: Array, proposal: Proposal, trial: Trial) -> Array:
        """[3,c,G]: the errors before and after a correction, and those of predicting no effect."""
        outputs = ask(trial, branches, proposal)
        states = self.reader.read(trial, outputs) if self.reader else outputs.states
        assert states is not None
        if not self.reader and "initial_state" in trial.task.provides:
            states = unwrapped(states, trial.chunk.contexts.state, trial.setup.groups)
        ends = np.arange(1, states.shape[2] + 1) * proposal.pace - 1
        is_reached, states = ends < len(ends), states.take(ends, axis=2, mode="clip")
        table = []
        for subject in self.subjects:
            own = subject.pick(trial.chunk.indices, branches)
            own = attrs.evolve(own, scored=own.scored * is_reached)
            paths = np.concatenate([pooled(states, group) for group in own.groups], axis=-1)
            table.append([own.error, attrs.evolve(own, predicted=paths).error, own.baseline])
        return np.stack(table, axis=-1)


@attrs.frozen(eq=False)
class FrameErrors:
    """Judges answers by `moving_error`, which needs no tracker."""

    by_branch: Array
    """[C,K]: the model's own error."""
    squared = False
    names = ("",)

    def __call__(self, branches: Array, proposal: Proposal, trial: Trial) -> Array:
        at = np.arange(len(branches))[:, None], branches
        after, frozen = moving_errors(trial, ask(trial, branches, proposal), at)
        before = self.by_branch[trial.chunk.indices[:, None], branches]
        return np.asarray(np.sum([before, after, frozen], axis=2, keepdims=True, dtype=float))


Errors = PathErrors | FrameErrors


class _Corrected(Chunk):
    """A chunk whose earlier actions and whose frames are corrected like the planned actions."""

    def __init__(self, chunk: Chunk, proposal: Proposal) -> None:
        vars(self).update(vars(chunk))
        self._proposal = proposal

    def past(self, steps: int) -> tuple[Array, Array]:
        observations, actions = super().past(steps)
        is_changed = self._proposal.is_stepwise
        return observations, self._proposal.change(actions) if is_changed else actions

    def history_frames(self, view: View, history: int = 1, apart: int = 1) -> Array:
        return self._proposal.frames_in(super().history_frames(view, history, apart))

    def goal_frames(self, view: View, goal: Array) -> Array:
        return self._proposal.frames_in(super().goal_frames(view, goal))


def ask(trial: Trial, branches: Array, proposal: Proposal) -> Outputs:
    """The corrected answer for `branches[c,k]` of the trial's contexts."""
    at, query = (np.arange(len(branches))[:, None], branches), trial.query
    chunk, actions = _Corrected(trial.chunk, proposal), proposal.change(query.actions[at])
    answer = trial.ask(chunk=chunk, actions=actions, names=query.names[at])
    frames = {camera: proposal.frames_out(clips) for camera, clips in answer.frames.items()}
    return attrs.evolve(answer, frames=frames)


def _share_left(table: Array, most: float) -> float:
    """The least share of any subject's error that is left. `table` is [3,c,G].

    It is 1 if the correction harms the subjects taken together, or if each keeps more than `most`
    times the error of predicting no effect.
    """
    before, after, baseline = np.nansum(table, axis=1)
    weights = np.divide(1, baseline, out=np.zeros(len(baseline)), where=baseline > 0)
    counts = (after * weights < most) & (before * weights > 0) & ((before - after) @ weights > 0)
    return float(np.divide(after, before, out=np.ones(len(before)), where=counts).min())


def _screen(
    errors: Errors, branches: Array, proposals: Sequence[Proposal], most: float, trial: Trial
) -> Proposal | None:
    """The best proposal, if it removes enough of the error on these contexts."""
    half = np.arange(0, len(branches), 2)
    few = Trial(trial.model, trial.chunk.select(half), nfe=trial.query.nfe)
    first = {
        proposal: _share_left(errors(branches[half, :1], proposal, few), 2 * GOOD)
        for proposal in proposals
        if not proposal.is_fitted
    }
    shortlist = [p for p in sorted(first, key=first.__getitem__) if first[p] < 1 - REMOVED]

    def share_left(proposal: Proposal) -> float:
        left = _share_left(table(proposal), np.inf)
        # A rate or a normalisation can pass for one factor, which is simpler.
        is_size = proposal.pace != 1 or proposal.cause.card is cards.ACTION_SCALE
        return left / REMOVED if is_size and not proposal.factor else left

    table = functools.cache(lambda proposal: errors(branches, proposal, trial))
    shortlist = [p for p in proposals if p.is_fitted] + shortlist[:_SHORTLISTED]
    if not (best := min(shortlist, key=share_left, default=None)):
        return None
    for halvings in range(_REFINEMENTS if best.factor and share_left(best) < 1 - REMOVED else 0):
        nearby = (scaled(trial.task, best.factor * 2 ** (sign / 2**halvings)) for sign in (1, -1))
        best = min([best, *nearby], key=share_left)
    # These are among the worst contexts, so a map that was fitted to many may exceed `most` here.
    return (
        best if _share_left(table(best), np.inf if best.is_fitted else most) < 1 - REMOVED else None
    )


def proposing(case: Case, contexts: int) -> Array:
    """[C]: the contexts that may suggest a correction. The others test it."""
    samples = np.arange(contexts)
    if case.episodes is not None and len(set(case.episodes[:contexts])) >= 2 * MIN_SAMPLES:
        samples = np.unique(case.episodes[:contexts], return_inverse=True)[1]
    return np.asarray(samples % 2 == 0)


def confirmed(
    case: Case, errors: Errors, proposals: Sequence[Proposal], most: float = GOOD
) -> list[Finding]:
    """The finding of the proposal that works, and leaves under `most` of the baseline's error."""
    own = errors.by_branch
    may_propose, totals = proposing(case, len(own)), own.sum(axis=1)
    rows, others = (np.flatnonzero(part & (totals > 0)) for part in (may_propose, ~may_propose))
    if not (proposals and len(rows)) or len(others) < MIN_SAMPLES:
        return []
    # The very worst contexts often fail for reasons of their own.
    ranks = np.linspace(len(rows) / 2, len(rows), _AT_ONCE, endpoint=False).astype(int)
    rows = np.unique(rows[totals[rows].argsort()[ranks]])
    count = min(own.shape[1], 2 if errors.squared else 1)  # Effects need two branches.
    worst = (-own[rows]).argsort(axis=1)[:, :count]
    best = case.measure_again(functools.partial(_screen, errors, worst, proposals, most), rows)
    return _test(case, errors, best, others, count, most) if best else []


def _test(
    case: Case, errors: Errors, proposal: Proposal, rows: Array, count: int, most: float
) -> list[Finding]:
    """Asks for `count` branches of the contexts at `rows`, of as many episodes as there are."""
    episodes = rows if case.episodes is None else case.episodes[rows]
    rows = rows[np.tril(episodes[:, None] == episodes).sum(axis=1).argsort(kind="stable")]
    contexts, width = errors.by_branch.shape
    turns = np.arange(contexts)[:, None] // 2
    branches = (turns + np.arange(count) * (1 + turns % max(1, width - 1))) % width
    table = np.full((3, contexts, len(errors.names)), np.nan)
    for start in range(0, min(len(rows), _CONFIRMING), _AT_ONCE):
        some = np.sort(rows[start : start + _AT_ONCE])
        measure = functools.partial(errors, branches[some], proposal)
        table[:, some] = case.measure_again(measure, some)
        if start and _share_left(table, np.inf) == 1:
            return []
    tests = {
        name: Correction(case, proposal.cause, before, after, baseline, errors.squared)
        for name, before, after, baseline in zip(errors.names, *table.swapaxes(1, 2), strict=True)
    }
    working = [name for name, tried in tests.items() if tried.left < most and tried.works]
    if not working:
        return []
    name, output = working[0], "" if errors.squared else "frames"
    of = f" of {name!r}" if name and len(tests) > 1 else ""
    finding = tests[name].finding(proposal.cause, output, of)
    # A correction of the pace is judged at other steps than those that the report would show.
    example = functools.partial(_example, errors.by_branch.argmax(axis=1), proposal)
    return [attrs.evolve(finding, example=example if proposal.pace == 1 else None)]


def _example(worst_branches: Array, proposal: Proposal, trial: Trial) -> dict[str, Array]:
    """The corrected actions of a context's worst branch, and the model's answer to them."""
    branch = worst_branches.take(trial.chunk.indices, mode="clip")
    answer = ask(trial, branch[None], proposal).arrays()
    shown = {key: a[0] for key, a in answer.items() if key.startswith(("states", "frames"))}
    shown |= {"actions": proposal.change(trial.query.actions[:, branch])[0], "branches": branch}
    return {f"corrected.{key}": array for key, array in shown.items()}
