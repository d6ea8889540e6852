"""Plays one episode per context of a chunk, all in step. S is the contract's steps."""

import functools
import logging

import attrs
import numpy as np

from wamprobe import (
    Array,
    Candidates,
    Contexts,
    Model,
    ModelError,
    Query,
    TaskSpec,
    Trial,
    blame,
)
from wamprobe_metrics_policy import clipped_share

from ._contract import Contract
from ._controllers import Simulator, is_policy, simulator_beside
from ._planners import PLAN
from ._scoring import query_at, score

_log = logging.getLogger(__name__)


@attrs.frozen(eq=False)
class Episodes:
    actions: Array
    """[C,S,A], as executed."""
    chosen: Array
    """[C,rounds]: the winning candidate of each round. A policy has no rounds."""
    states: Array
    """[C,S,D]"""
    returns: Array
    """[C]"""
    success: Array | None
    """[C], at the last step."""
    clipped: Array
    """[C]: the share of steps in which a policy's action was clipped."""


def episodes_of(contract: Contract, trial: Trial) -> Episodes:
    if isinstance(trial.model.adapter, Simulator):
        return reference_episodes(contract, trial)
    return trial.shared("closed-loop", lambda: _play(contract, trial.model, trial.query))


def reference_episodes(contract: Contract, trial: Trial) -> Episodes:
    """Those of the same planner on simulator futures."""
    return trial.chunk.shared(
        "closed-loop", lambda: _play(contract, simulator_beside(trial.model), trial.query)
    )


def _play(contract: Contract, model: Model, first: Query) -> Episodes:
    task, start = first.chunk.task, first.chunk.contexts
    control = _follow_policy if is_policy(contract, model.setup) else _plan
    with blame(f"task {task.spec.name!r}"):
        wanted, chosen, end = control(contract, model, first)
        actions = _legal(task.spec, wanted) if control is _follow_policy else wanted
        # Scored from one run through, so the return is what replaying the actions gives.
        run = task.rollout(start, actions[:, None])
        returns = task.score(run.states, start.goal)[:, 0]
    if not (np.isfinite(returns).all() and np.allclose(run.states[:, 0, -1], end.state)):
        raise ModelError(
            f"task {task.spec.name!r}: replaying an episode's actions with rollout() does not "
            "end in the finite state that advance() reached"
        )
    success = None if run.success is None else run.success[:, 0, -1]
    clipped = clipped_share(task.spec, wanted)
    return Episodes(actions, chosen, run.states[:, 0], returns, success, clipped)


def _plan(contract: Contract, model: Model, first: Query) -> tuple[Array, Array, Contexts]:
    task, contexts = first.chunk.task, first.chunk.contexts
    executed, chosen = [], []

    def judge(contexts: Contexts, window: int, candidates: Candidates) -> Array:
        return score(model, query_at(first, contexts, candidates), window)

    for round_ in contract.rounds:
        _log.info("%r: step %d of %d", model.id, round_.step, contract.steps)
        judge_now = functools.partial(judge, contexts, round_.window)
        actions, winner = PLAN[contract.planner](task, contract, contexts, judge_now)
        executed.append(actions[:, : round_.execute])
        chosen.append(winner)
        contexts = task.advance(contexts, executed[-1])
    return np.hstack(executed), np.column_stack(chosen), contexts


def _follow_policy(contract: Contract, model: Model, first: Query) -> tuple[Array, Array, Contexts]:
    task, contexts = first.chunk.task, first.chunk.contexts
    wanted, remaining = [], contract.steps
    while remaining:
        _log.info("%r: step %d of %d", model.id, contract.steps - remaining, contract.steps)
        query = query_at(first, contexts, _idle(task.candidates(contexts)))
        proposed = model.ask(query, one_batch=True).actions
        assert proposed is not None
        actions = proposed[:, 0, : min(contract.prefix, remaining)]
        wanted.append(actions)
        contexts = task.advance(contexts, _legal(task.spec, actions))
        remaining -= actions.shape[1]
    return np.hstack(wanted), np.zeros((len(contexts), 0), int), contexts


def _legal(task: TaskSpec, actions: Array) -> Array:
    return actions.clip(task.action_low, task.action_high)


def _idle(candidates: Candidates) -> Candidates:
    """The no-op alone, or else the first candidate: a batch always holds actions."""
    rows = np.arange(len(candidates.actions))
    branch = 0 if candidates.noop is None else candidates.noop
    names = np.broadcast_to(candidates.names, candidates.actions.shape[:2])
    return Candidates(candidates.actions[rows, branch][:, None], names[rows, branch][:, None])
