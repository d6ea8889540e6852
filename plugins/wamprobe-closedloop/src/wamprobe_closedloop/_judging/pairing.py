"""Refuses a model and a policy that cannot work together, before any episode is played."""

import attrs
import numpy as np

from wamprobe_core import (
    Array,
    Chunk,
    Contexts,
    ModelError,
    PredictionError,
    Reader,
    Setup,
    Task,
    UsageError,
    View,
)
from wamprobe_core.plugin import Predictor

from .._contract import Contract
from .._moments import Moment
from .._reading import cannot_read
from .imagination import as_imagined, known_part
from .task_tests import check_shapes

TRIED_CONTEXTS = 2


def reader_for(setup: Setup, reader: Reader | None) -> Reader | None:
    """The reader, if the model does not itself predict the groups that success depends on."""
    predicted = {group.name for group in setup.groups}
    return None if predicted.issuperset(setup.task.scored_groups) else reader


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
    for model in models:
        if problem := _model_problem(contract, reader, model.setup):
            raise UsageError(f"no policy can run inside model {model.id!r}: {problem}")
        for policy in policies:
            _refuse(model, policy, _declared_problem(model.setup, policy.setup))
    tried = min(TRIED_CONTEXTS, task.spec.context_count or TRIED_CONTEXTS)
    start = Moment.start(Chunk.make(task, 0, range(tried)).query(), pinned=True)
    check_shapes(task, start.contexts)
    for model in models:
        state = known_part(start.contexts.state, model.setup, reader_for(model.setup, reader))
        blind = as_imagined(task, start.contexts, state)
        if problem := _reads_unknown(model, start, blind):
            raise UsageError(f"model {model.id!r} cannot go on from its own output: {problem}")
        for policy in policies:
            _refuse(model, policy, _reads_unknown(policy, start, blind))
            _refuse(model, policy, _interval_problem(contract, model.setup, policy, start))


def _refuse(model: Predictor, policy: Predictor, problem: str | None) -> None:
    if problem:
        raise UsageError(f"policy {policy.id!r} cannot run inside model {model.id!r}: {problem}")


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


def _declared_problem(model: Setup, policy: Setup) -> str | None:
    predicted = [view.camera for view in model.views]
    if missing := [view.camera for view in policy.views if view.camera not in predicted]:
        return f"it needs the camera {missing[0]!r}, which the model does not predict"
    wants, stride = policy.capabilities, model.capabilities.stride
    if wants.history > 1 and wants.history_spacing % stride:
        return f"it wants a history of steps that the model's stride of {stride} skips"
    return None


def _interval_problem(
    contract: Contract, model: Setup, policy: Predictor, start: Moment
) -> str | None:
    if (stride := model.capabilities.stride) == 1:
        return None
    actions = _answer(policy, start, start.contexts)["actions"]
    length = actions[:, 0, : contract.interval(policy.capabilities)].shape[1]
    if length % stride == 0:
        return None
    return (
        f"it replans after {length} actions, and the model has a stride of {stride}; "
        "make --prefix a multiple of the stride"
    )


def _reads_unknown(predictor: Predictor, start: Moment, blind: Contexts) -> str | None:
    """Why a model or a policy cannot do without the columns that `blind` lacks, if it cannot.

    No capability declares which columns it reads, so it is asked with and without them.
    """
    given = predictor.capabilities.states or predictor.capabilities.wants_state
    inputs = {"state": blind.state} if given else {}
    inputs |= {"observation": blind.observation, "proprio": blind.proprio}
    if not (unknown := [name for name, array in inputs.items() if np.isnan(array).any()]):
        return None
    full = start.first.chunk.shared(_full_answer, predictor, start)
    try:
        with np.errstate(invalid="ignore"):
            if _alike(full, _answer(predictor, start, blind)):
                return None
    except (ModelError, PredictionError):
        pass
    else:
        if not _alike(full, _answer(predictor, start, start.contexts)):
            return None  # Its answers never repeat, so a difference shows nothing.
    task = start.task
    groups = [g.name for g in task.spec.state_groups if np.isnan(blind.state[:, g.indices]).any()]
    causes = [f"the model gives no {', '.join(map(repr, groups))}"] if groups else []
    if not task.defines("observe"):
        causes.append("the task has no observe()")
    cause = f" ({', and '.join(causes)})" if causes else ""
    where = " or ".join(unknown)
    return f"it reads a part of its {where} that the model's output does not tell{cause}"


def _full_answer(chunk: Chunk, predictor: Predictor, start: Moment) -> dict[str, Array]:
    return _answer(predictor, start, start.contexts)


def _answer(predictor: Predictor, start: Moment, contexts: Contexts) -> dict[str, Array]:
    question = start.query(start.idle())
    chunk = _WithInputs(question.chunk, contexts)
    return predictor.ask(attrs.evolve(question, chunk=chunk), one_batch=True).arrays()


class _WithInputs(Chunk):
    """A chunk with other states and observations. Frames stay true, as drawing may need a state."""

    def __init__(self, true: Chunk, contexts: Contexts) -> None:
        super().__init__(true.task, true.seed, true.indices, contexts, true.candidates)
        self._true = true

    def history_frames(self, view: View, history: int = 1, apart: int = 1) -> Array:
        return self._true.history_frames(view, history, apart)

    def goal_frames(self, view: View, goal: Array) -> Array:
        return self._true.goal_frames(view, goal)

    def past(self, steps: int) -> tuple[Array, Array]:
        return self._true.past(steps)


def _alike(first: dict[str, Array], second: dict[str, Array]) -> bool:
    return all(np.allclose(first[name], second[name], equal_nan=True) for name in first)
