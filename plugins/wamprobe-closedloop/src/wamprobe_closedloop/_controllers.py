"""The three rows that stand beside every user's model, and the role that a model plays."""

from collections.abc import Callable
from typing import Literal

from wamprobe import (
    DirectModel,
    ModelCapabilities,
    Prediction,
    Setup,
    TaskSpec,
    UsageError,
    uniform,
)
from wamprobe.plugin import Predictor, Query

from ._contract import Contract

Role = Literal["planner", "policy", "baseline"]


class Simulator(DirectModel):
    """True futures: the reference for the gap."""

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities("simulator", states=True)

    def answer(self, query: Query, setup: Setup) -> Prediction:
        return Prediction(states=query.chunk.futures(query.actions).states)


class Random(DirectModel):
    """Scores by lot, so the planner picks any of its candidates."""

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities("random", scores=True, stochastic=True, action_conditioned=False)

    def answer(self, query: Query, setup: Setup) -> Prediction:
        return Prediction(scores=uniform(query.seeds, "lots", query.names.shape[1:]))


class ActionOnly(DirectModel):
    """Sees the goal and the actions, and knows no dynamics."""

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities("action-only", scores=True)

    def answer(self, query: Query, setup: Setup) -> Prediction:
        chunk = query.chunk
        return Prediction(scores=chunk.task.score_actions(chunk.contexts, query.actions))


BASELINES: dict[str, Callable[[], DirectModel]] = {
    "simulator": Simulator,
    "random": Random,
    "action-only": ActionOnly,
}


def simulator_on(task: TaskSpec) -> Predictor:
    return Simulator().make_predictor(task, ModelCapabilities("simulator"), None)


def is_simulator(model: Predictor) -> bool:
    return model.setup.sees_truth and model.id == "simulator"


def is_policy(contract: Contract, setup: Setup) -> bool:
    """A model with actions is a policy, unless it can also rank the candidates."""
    model = setup.capabilities
    can_plan = model.action_conditioned and not setup.lacks(["ranking"])
    return model.actions and (contract.as_policy or not can_plan)


def role_of(contract: Contract, model: Predictor) -> Role:
    if model.setup.sees_truth and model.id in BASELINES and not is_simulator(model):
        return "baseline"
    return "policy" if is_policy(contract, model.setup) else "planner"


def cannot_control(contract: Contract, setup: Setup) -> str | None:
    """Why a model is skipped. One that another option would let run is refused instead."""
    if is_policy(contract, setup):
        return None
    if reason := setup.lacks(["ranking"]):
        return f"{reason}, so it cannot rank candidates, and it is no policy"
    model = setup.capabilities
    if cut := [round_.window for round_ in contract.rounds if round_.window % model.stride]:
        raise UsageError(
            f"model {model.model_id!r} has a stride of {model.stride}, so it cannot score the "
            f"last {cut[0]} steps of an episode; pass --full-windows, or make --steps and "
            f"--prefix multiples of {model.stride}"
        )
    return None
