"""Refuses a model, a policy and a task that cannot work together."""

import copy

import attrs
import numpy as np

from wamprobe import Array, Chunk, Contexts, ModelError, PredictionError, Reader, Setup, Task
from wamprobe_core import UsageError
from wamprobe_core.plugin import Observing, Predictor, Query, SuccessTest, blame, checked_success

from .._contract import Contract
from .._moments import Moment
from .._playing import Episodes, follow
from .._roles import cannot_read
from .imagination import as_imagined, known_part, reader_for

_TRIED_CONTEXTS = 2
_BORDERLINE = 0.02
"""The share of episodes on which the two tests of success may differ through rounding."""


def check_pairings(
    contract: Contract,
    reader: Reader | None,
    task: Task,
    models: list[Predictor],
    policies: list[Predictor],
) -> None:
    for policy in policies:
        if not policy.capabilities.actions:
            raise UsageError(f"{policy.id!r} is no policy, as it declares no actions")
    tried = min(_TRIED_CONTEXTS, task.spec.context_count or _TRIED_CONTEXTS)
    start = Moment.start(Chunk.make(task, 0, range(tried)).query(), pinned=True)
    _check_shapes(task, start.contexts)
    for model in models:
        if problem := _model_problem(contract, reader, model.setup):
            raise UsageError(f"no policy can run inside model {model.id!r}: {problem}")
        state = known_part(start.contexts.state, model.setup, reader_for(model.setup, reader))
        blind = as_imagined(task, start.contexts, state)
        if problem := _reads_unknown(model, start, blind):
            raise UsageError(f"model {model.id!r} cannot go on from its own output: {problem}")
        for policy in policies:
            problem = _policy_problem(contract, model.setup, policy, start)
            if problem := problem or _reads_unknown(policy, start, blind):
                raise UsageError(
                    f"policy {policy.id!r} cannot run inside model {model.id!r}: {problem}"
                )


def _model_problem(contract: Contract, reader: Reader | None, setup: Setup) -> str | None:
    model = setup.capabilities
    if reason := setup.lacks(["callable", "action_conditioned"]):
        return reason
    if not (model.states or model.frames):
        return "it predicts neither states nor frames"
    if setup.views and not model.frames:
        return f"it needs the camera {setup.views[0].camera!r}, and predicts no frames"
    if missing := sorted(set(setup.task.scored_groups) - {group.name for group in setup.groups}):
        reason = cannot_read(reader, setup) if model.frames else "it predicts no frames to read"
        if reason:
            return f"the outcome depends on {missing[0]!r}, which it does not predict, and {reason}"
    if not (contract.ends_at_success or "scorer" in setup.task.provides or model.rewards):
        return "it predicts no rewards, and the task has neither a success test nor a scorer"
    if contract.steps % model.stride:
        return f"its stride of {model.stride} does not divide {contract.steps} steps; set --steps"
    if model.history > 1 and model.history_spacing % model.stride:
        return "it wants a history of steps that its stride skips"
    return None


def _policy_problem(
    contract: Contract, model: Setup, policy: Predictor, start: Moment
) -> str | None:
    predicted = [view.camera for view in model.views]
    if missing := [view.camera for view in policy.setup.views if view.camera not in predicted]:
        return f"it needs the camera {missing[0]!r}, which the model does not predict"
    wants, stride = policy.capabilities, model.capabilities.stride
    if wants.history > 1 and wants.history_spacing % stride:
        return f"it wants a history of steps that the model's stride of {stride} skips"
    if stride > 1 and (length := follow(contract, policy, start)[0].shape[1]) % stride:
        return (
            f"it replans after {length} actions, and the model has a stride of {stride}; "
            "make --prefix a multiple of the stride"
        )
    return None


def _reads_unknown(predictor: Predictor, start: Moment, blind: Contexts) -> str | None:
    """Why a model or a policy cannot do without the columns that `blind` lacks, if it cannot.

    No capability declares which columns it reads, so it is asked with and without them.
    """
    given = predictor.capabilities.states or predictor.capabilities.wants_state
    inputs = {"state": blind.state} if given else {}
    inputs |= {"observation": blind.observation, "proprio": blind.proprio}
    if not (unknown := [name for name, array in inputs.items() if np.isnan(array).any()]):
        return None
    query = start.query(start.idle())
    full = predictor.ask(query, one_batch=True).arrays()

    def repeats(asked: Query) -> bool:
        again = predictor.ask(asked, one_batch=True).arrays()
        return all(np.allclose(full[name], again[name], equal_nan=True) for name in full)

    # The copy keeps the frames and the history that the first answer drew from the true state.
    chunk = copy.copy(query.chunk)
    chunk.contexts = blind
    try:
        with np.errstate(invalid="ignore"):
            if repeats(attrs.evolve(query, chunk=chunk)):
                return None
    except (ModelError, PredictionError):
        pass
    else:
        if not repeats(query):
            return None  # Its answers never repeat, so a difference shows nothing.
    task = start.task
    groups = [g.name for g in task.spec.state_groups if np.isnan(blind.state[:, g.indices]).any()]
    causes = [f"the model gives no {', '.join(map(repr, groups))}"] if groups else []
    if not task.defines("observe"):
        causes.append("the task has no observe()")
    cause = f" ({', and '.join(causes)})" if causes else ""
    where = " or ".join(unknown)
    return f"it reads a part of its {where} that the model's output does not tell{cause}"


def _check_shapes(task: Task, contexts: Contexts) -> None:
    """Check the shapes that `succeeds` and `observe` give on a few true states."""
    name, states = f"task {task.spec.name!r}", np.tile(contexts.state[:, None, None], (1, 3, 4, 1))
    with blame(name):
        if task.defines("succeeds"):
            checked_success(task.using(SuccessTest).succeeds(states, contexts.goal), states)
        wanted = [contexts.observation, contexts.proprio]
        seen = task.using(Observing).observe(contexts.state) if task.defines("observe") else wanted
    if list(map(np.shape, seen)) != (shapes := list(map(np.shape, wanted))):
        raise UsageError(
            f"{name}: observe() must give the observations and the proprioception, here a pair of "
            f"the shapes {shapes[0]} and {shapes[1]}"
        )


def check_success_test(task: Task, true: Episodes, known: Array) -> None:
    """Check `succeeds` on `known[N,S,D]`: the true states, with only what the model can give."""
    name, played = task.spec.name, np.arange(known.shape[1]) < true.lengths[:, None]
    with blame(f"task {name!r}"), np.errstate(invalid="ignore"):
        steps = np.asarray(task.using(SuccessTest).succeeds(known[:, None], true.goal), bool)[:, 0]
    if (differing := (steps & played).any(axis=1) != true.success).mean() > _BORDERLINE:
        raise UsageError(
            f"task {name!r}: on {differing.sum()} of {len(known)} true episodes, succeeds() "
            "differs from the simulator's own success. The two must agree, and succeeds() may "
            "read only what the model predicts"
        )
