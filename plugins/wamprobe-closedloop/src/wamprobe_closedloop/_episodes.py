"""Plays one episode per context of a chunk, all in step. S is the contract's steps."""

import functools

import attrs
import numpy as np

from wamprobe import Array, Candidates, Chunk, Contexts, ModelError, TaskSpec, Trial
from wamprobe.plugin import Predictor, Query, blame
from wamprobe_metrics_policy import clipped_share

from ._contract import Contract
from ._controllers import is_policy, is_simulator, simulator_on
from ._planners import PLAN
from ._scoring import query_at, score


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


def own_episodes(trial: Trial, contract: Contract) -> Episodes:
    """The episodes that the trial's model plays."""
    if is_simulator(trial.model):
        return reference_episodes(trial, contract)
    return _play(contract, trial.model, trial.query)


def reference_episodes(trial: Trial, contract: Contract) -> Episodes:
    """The episodes of the same planner on simulator futures, played once for all models."""
    return trial.chunk.shared(_play_reference, contract)


def _play_reference(chunk: Chunk, contract: Contract) -> Episodes:
    return _play(contract, simulator_on(chunk.task.spec), chunk.query())


def _play(contract: Contract, model: Predictor, first: Query) -> Episodes:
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


def _plan(contract: Contract, model: Predictor, first: Query) -> tuple[Array, Array, Contexts]:
    task, contexts = first.chunk.task, first.chunk.contexts
    executed, chosen = [], []

    def judge(contexts: Contexts, window: int, candidates: Candidates) -> Array:
        return score(model, query_at(first, contexts, candidates), window)

    for round_ in contract.rounds:
        first.chunk.keeper.note(f"{model.id!r}: step {round_.step} of {contract.steps}")
        judge_now = functools.partial(judge, contexts, round_.window)
        actions, winner = PLAN[contract.planner](task, contract, contexts, judge_now)
        executed.append(actions[:, : round_.execute])
        chosen.append(winner)
        contexts = task.advance(contexts, executed[-1])
    return np.hstack(executed), np.column_stack(chosen), contexts


def _follow_policy(
    contract: Contract, model: Predictor, first: Query
) -> tuple[Array, Array, Contexts]:
    task, contexts = first.chunk.task, first.chunk.contexts
    wanted, remaining = [], contract.steps
    while remaining:
        done = contract.steps - remaining
        first.chunk.keeper.note(f"{model.id!r}: step {done} of {contract.steps}")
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
