"""Plays each policy in the simulator and inside the model, and compares the two."""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Metric, Reader, SetMetric, Trial, Values
from wamprobe_core.plugin import Features, Need, Predictor, Result
from wamprobe_metrics_causal.plugin import without_doubted

from .. import _cards as cards
from .._contract import Contract
from .._moments import Moment, from_reset, reader_doubts
from .._playing import Episodes, follow, play
from .._replay import film, paths, thumbnail
from . import agreement
from .checks import check_success_test
from .imagination import Imagination, known_part, reader_for


def judging_metrics(contract: Contract, reader: Reader | None) -> list[Metric | SetMetric]:
    need, by_success = Need(_Outcomes, (contract, reader)), contract.ends_at_success
    metric, across = partial(Metric, needs=(need,)), partial(SetMetric, needs=(need,))
    of = partial(partial, _measure, need)
    optimism, imagined, true = cards.OF_SUCCESS if by_success else cards.OF_RETURN
    mmrv = cards.MMRV if by_success else attrs.evolve(cards.MMRV, range=(0, None), unit="return")
    correlated = of(_Outcomes.features, fewest=agreement.MIN_POLICIES)
    return [
        across(cards.PEARSON, correlated, agreement.pearson),
        across(cards.SPEARMAN, correlated, agreement.spearman),
        across(mmrv, of(_Outcomes.features, fewest=2), agreement.mean_maximum_rank_violation),
        metric(optimism, of(_Outcomes.optimism)),
        *[metric(cards.FALSE_SUCCESS, of(_Outcomes.false_success), example_priority=1)]
        * by_success,
        metric(imagined, of(_Outcomes.by_policy, is_imagined=True)),
        metric(true, of(_Outcomes.by_policy, is_imagined=False)),
    ]


def _measure(need: Need[Any], method: Callable[..., Any], trial: Trial, **options: Any) -> Any:
    return method(need(trial), **options)


class _Outcomes:
    """The episodes of P policies from C contexts, one policy after another, and their metrics."""

    def __init__(self, trial: Trial, contract: Contract, reader: Reader | None) -> None:
        self._trial = trial = from_reset(trial)
        chunk, reader = trial.chunk, reader_for(trial.setup, reader)
        self._names = [policy.id for policy in trial.policies]
        self._notes = {"read_by": reader.name} if reader else {}
        self._doubts = reader_doubts(trial, reader) if reader else np.full(len(chunk), "")
        true = chunk.shared(_play_in_simulator, contract, trial.policies)
        if contract.ends_at_success:
            check_success_test(chunk.task, true, known_part(true.states, trial.setup, reader))
        imagination = Imagination(trial, contract, reader)
        policies = [partial(follow, contract, policy) for policy in trial.policies]
        imagined = play(contract, imagination.start, policies, f"policies in {trial.model.id!r}")
        self._episodes, self._films = {"replay": imagined, "reference": true}, imagination.films
        outcomes = [e.success if contract.ends_at_success else e.returns for e in (imagined, true)]
        self._imagined, self._true = np.reshape(outcomes, (2, -1, len(chunk)))
        """[P,C] each: the successes, or the returns where there is no success test."""

    def features(self, fewest: int) -> Features:
        reasons = self._doubts
        if len(self._names) < fewest:
            reasons = np.full(len(reasons), f"it needs at least {fewest} policies")
        rows = np.where(reasons[:, None] == "", np.vstack([self._imagined, self._true]).T, np.nan)
        return Features(rows, reasons, self._notes, basis=sorted(self._names))

    def optimism(self) -> Values:
        return self._trusted(Values(self._imagined.mean(axis=0) - self._true.mean(axis=0)))

    def false_success(self) -> Values:
        failures = (~self._true).sum(axis=0)
        share = (self._imagined & ~self._true).sum(axis=0) / np.where(failures, failures, np.nan)
        return self._trusted(Values(share, "no policy truly fails", failures, example=self._replay))

    def by_policy(self, is_imagined: bool) -> Result:
        """Each policy's imagined or true outcome. Both leave out the same contexts."""
        outcomes, notes = (self._imagined, self._notes) if is_imagined else (self._true, None)
        return {
            name: without_doubted(Values(values, notes=notes), self._doubts)
            for name, values in zip(self._names, outcomes, strict=True)
        }

    def _trusted(self, values: Values) -> Values:
        """The values without doubted contexts. Only runs of the same policies compare."""
        described = attrs.evolve(values, notes=self._notes, basis=sorted(self._names))
        return without_doubted(described, self._doubts)

    def _replay(self, row: int) -> dict[str, Array]:
        """One policy's two episodes from `row`: a false success if any, or else a false failure."""
        chunk, imagined, true = self._trial.chunk, self._imagined[:, row], self._true[:, row]
        policy = int(np.argmax(2 * (imagined & ~true) + (true & ~imagined)))
        number, name = policy * len(chunk) + row, self._names[policy]
        arrays = paths(chunk, row, number, self._episodes)
        ends = ["succeeds" if success[policy] else "fails" for success in (true, imagined)]
        labels = [f"{name} {ends[0]} in the simulator", f"{name} {ends[1]} in the model"]
        arrays["replay_labels"] = np.array(labels)
        if shots := self._films[number]:
            view = thumbnail(self._trial.setup.views[0])
            last = self._episodes["replay"].lengths[number]
            end = len(arrays["replay_states"]) - 1
            steps = np.unique([0, *(step for step in shots if step <= last), end])
            if (frames := film(chunk, row, arrays["reference_actions"], steps, view)) is not None:
                shown = [frames[0], *(shots[min(step, last)] for step in steps[1:])]
                arrays["replay_frame_steps"] = steps
                arrays[f"reference_frames.{view.camera}"] = frames
                arrays[f"replay_frames.{view.camera}"] = np.array(shown)
        return arrays


def _play_in_simulator(
    chunk: Chunk, contract: Contract, policies: tuple[Predictor, ...]
) -> Episodes:
    start = Moment.start(chunk.query(), pinned=True)
    start = start.select(np.tile(start.rows, len(policies)))
    controllers = [partial(follow, contract, policy) for policy in policies]
    return play(contract, start, controllers, "policies in the simulator")
