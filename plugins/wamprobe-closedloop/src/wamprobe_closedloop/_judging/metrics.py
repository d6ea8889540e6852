"""Plays each policy in the simulator and inside the model, and compares the two."""

from functools import partial

import attrs
import numpy as np

from wamprobe_core import (
    Array,
    Chunk,
    Metric,
    Reader,
    SetMetric,
    Trial,
    Values,
)
from wamprobe_core.plugin import Features, Need, Predictor, Result
from wamprobe_metrics_causal.plugin import without_doubted

from .._contract import Contract
from .._episodes import returns_of
from .._moments import Moment, from_reset
from .._playing import Episodes, follow, play
from .._reading import doubts
from .._replay import film, paths, thumbnail
from . import agreement, cards
from .imagination import Imagination, known_part
from .pairing import reader_for
from .task_tests import check_success_test

_IMAGINED, _TRUE = 0, 1


@attrs.frozen(eq=False)
class Outcomes:
    """The episodes of P policies from C contexts, one policy after another."""

    true: Episodes
    imagined: Episodes
    films: list[dict[int, Array]]
    doubts: Array
    """[C]: why a context's reading cannot be trusted, or an empty text."""
    notes: dict[str, str]
    values: Array
    """[2,P,C]: the imagined and the true successes, or returns where there is no success test."""


def judging_metrics(contract: Contract, reader: Reader | None) -> list[Metric | SetMetric]:
    need = Need(_outcomes, (contract, reader))
    metric, across = partial(Metric, needs=(need,)), partial(SetMetric, needs=(need,))
    correlated = partial(_features, need, agreement.MIN_POLICIES)
    optimism, imagined, true = cards.of_outcome(contract.ends_at_success)
    mmrv, false_success = attrs.evolve(cards.MMRV, range=(0, None), unit="return"), []
    if contract.ends_at_success:
        mmrv = cards.MMRV
        false_success.append(
            metric(cards.FALSE_SUCCESS, partial(_false_success, need), example_priority=1)
        )
    return [
        across(cards.PEARSON, correlated, agreement.pearson),
        across(cards.SPEARMAN, correlated, agreement.spearman),
        across(mmrv, partial(_features, need, 2), agreement.mean_maximum_rank_violation),
        metric(optimism, partial(_optimism, need)),
        *false_success,
        metric(imagined, partial(_by_policy, need, _IMAGINED)),
        metric(true, partial(_by_policy, need, _TRUE)),
    ]


def _outcomes(trial: Trial, contract: Contract, reader: Reader | None) -> Outcomes:
    trial, reader = from_reset(trial), reader_for(trial.setup, reader)
    chunk = trial.chunk
    texts = doubts(trial, reader) if reader else np.full(len(chunk), "")
    true = chunk.shared(_play_truly, contract, trial.policies)
    if contract.ends_at_success:
        check_success_test(chunk, true, known_part(true.states, trial.setup, reader))
    imagination = Imagination(trial, contract, reader)
    policies = [follow(contract, policy) for policy in trial.policies]
    imagined = play(contract, imagination.start, policies, f"policies in {trial.model.id!r}")
    values = [
        episodes.success if contract.ends_at_success else returns_of(chunk, episodes)
        for episodes in (imagined, true)
    ]
    notes = {"read_by": reader.name} if reader else {}
    return Outcomes(
        true, imagined, imagination.films, texts, notes, np.reshape(values, (2, -1, len(chunk)))
    )


def _play_truly(chunk: Chunk, contract: Contract, policies: tuple[Predictor, ...]) -> Episodes:
    start = Moment.start(chunk.query(), pinned=True)
    start = start.select(np.tile(start.rows, len(policies)))
    controllers = [follow(contract, policy) for policy in policies]
    return play(contract, start, controllers, "policies in the simulator")


def _policies(trial: Trial) -> list[str]:
    return [policy.id for policy in trial.policies]


def _values(trial: Trial, found: Outcomes, values: Values) -> Values:
    """The values without untrusted contexts. Their basis is the policies, which runs must share."""
    described = attrs.evolve(values, notes=found.notes, basis=sorted(_policies(trial)))
    return without_doubted(described, found.doubts)


def _features(need: Need[Outcomes], fewest: int, trial: Trial) -> Features:
    found = need(trial)
    reasons = found.doubts
    if len(trial.policies) < fewest:
        reasons = np.full(len(reasons), f"it needs at least {fewest} policies")
    rows = np.where(reasons[:, None] == "", found.values.reshape(-1, len(reasons)).T, np.nan)
    return Features(rows, reasons, found.notes, basis=sorted(_policies(trial)))


def _optimism(need: Need[Outcomes], trial: Trial) -> Values:
    imagined, true = need(trial).values
    return _values(trial, need(trial), Values(imagined.mean(axis=0) - true.mean(axis=0)))


def _false_success(need: Need[Outcomes], trial: Trial) -> Values:
    imagined, true = need(trial).values
    failures = (~true).sum(axis=0)
    share = (imagined & ~true).sum(axis=0) / np.where(failures > 0, failures, np.nan)
    example = partial(_replay, trial, need(trial))
    values = Values(share, "no policy truly fails", failures, example=example)
    return _values(trial, need(trial), values)


def _by_policy(need: Need[Outcomes], side: int, trial: Trial) -> Result:
    """Each policy's imagined or true outcome. Both leave out the same contexts, so they compare."""
    found = need(trial)
    notes = found.notes if side == _IMAGINED else None
    return {
        name: without_doubted(Values(values, notes=notes), found.doubts)
        for name, values in zip(_policies(trial), found.values[side], strict=True)
    }


def _replay(trial: Trial, found: Outcomes, row: int) -> dict[str, Array]:
    """One policy's two episodes from `row`: a false success if there is one, or a false failure."""
    chunk, (imagined, true) = from_reset(trial).chunk, found.values[:, :, row]
    policy = int(np.argmax(2 * (imagined & ~true) + (true & ~imagined)))
    number, name = policy * len(chunk) + row, trial.policies[policy].id
    arrays = paths(chunk, row, number, {"replay": found.imagined, "reference": found.true})
    ends = ["succeeds" if success[policy] else "fails" for success in (true, imagined)]
    labels = [f"{name} {ends[0]} in the simulator", f"{name} {ends[1]} in the model"]
    arrays["replay_labels"] = np.array(labels)
    if shots := found.films[number]:
        view, last = thumbnail(trial.setup.views[0]), found.imagined.lengths[number]
        end = len(arrays["replay_states"]) - 1
        steps = np.unique([0, *(step for step in shots if step <= last), end])
        frames = film(chunk, row, arrays["reference_actions"], steps, view)
        if frames is not None:
            arrays["replay_frame_steps"] = steps
            arrays[f"reference_frames.{view.camera}"] = frames
            arrays[f"replay_frames.{view.camera}"] = np.array(
                [frames[0], *(shots[min(step, last)] for step in steps[1:])]
            )
    return arrays
