"""A model's role in closed loop: planner, policy or baseline."""

from typing import Literal

from wamprobe_core import Setup, UsageError
from wamprobe_core.plugin import Predictor

from ._baselines import is_baseline, is_simulator
from ._contract import Contract

Role = Literal["planner", "policy", "baseline"]


def is_policy(setup: Setup, as_policy: bool) -> bool:
    """A model with actions is a policy, unless it can also rank the candidates."""
    model = setup.capabilities
    can_plan = model.action_conditioned and not setup.lacks(["ranking"])
    return model.actions and (as_policy or not can_plan)


def role_of(contract: Contract, model: Predictor) -> Role:
    if is_baseline(model.setup) and not is_simulator(model):
        return "baseline"
    return "policy" if is_policy(model.setup, contract.as_policy) else "planner"


def cannot_control(contract: Contract, setup: Setup) -> str | None:
    """Why a model is skipped, if it is. If another option would let it run, this raises instead."""
    if is_policy(setup, contract.as_policy) or is_baseline(setup):
        return None
    model, task = setup.capabilities, setup.task
    if reason := setup.lacks(["ranking"]):
        if "scorer" not in task.provides:
            raise UsageError(
                f"model {model.model_id!r} has no scores, rewards or cost() to plan by, so it "
                f"needs a scorer, and task {task.name!r} has none; on gym, pass scorer="
            )
        return f"{reason}, so it cannot rank candidates, and it is no policy"
    if contract.prefix > contract.horizon:
        raise UsageError(
            f"model {model.model_id!r} plans, so the prefix must be at most {contract.horizon}, "
            f"the task's horizon, not {contract.prefix}"
        )
    if cut := [round_.window for round_ in contract.rounds if round_.window % model.stride]:
        raise UsageError(
            f"model {model.model_id!r} has a stride of {model.stride}, so it cannot score the "
            f"last {cut[0]} steps of an episode; pass --full-windows, or make --steps and "
            f"--prefix multiples of {model.stride}"
        )
    return None
