"""What episodes and the exploitation curve will ask of a model, for `--dry-run`."""

import math

from wamprobe_core import ModelCapabilities
from wamprobe_core.plugin import Charge, Scope

from ._contract import Contract
from ._roles import is_policy


def answers_per_episode(contract: Contract, policy: ModelCapabilities) -> tuple[int, int]:
    """The least and the most answers of a policy, if each lasts until it is asked again."""
    interval = contract.interval(policy)
    most = math.ceil(contract.steps / (interval or 1))
    return (most if interval and not contract.ends_at_success else 1), most


def of_episodes(scope: Scope, contract: Contract) -> list[Charge]:
    model = scope.setup.capabilities
    if is_policy(scope.setup, contract.as_policy):
        least, most = (scope.trials * n for n in answers_per_episode(contract, model))
        charges = [Charge("predict", "its actions in the episodes", least, most)]
    else:
        most = scope.trials * len(contract.rounds)
        least = scope.trials if contract.ends_at_success else most
        tried = contract.candidates * (contract.iterations if contract.planner == "cem" else 1)
        charges = _scoring(scope, "the planner's candidates", least * tried, most * tried)
    shown = model.history + model.wants_goal_frames
    purpose = f"what {model.model_id} is shown in the episodes"
    return charges + [
        scope.frames(purpose, v, least * shown, most * shown) for v in scope.setup.views
    ]


def of_curve(scope: Scope, contract: Contract, counts: tuple[int, ...]) -> list[Charge]:
    rows = 0 if is_policy(scope.setup, contract.as_policy) else scope.trials * counts[-1]
    return _scoring(scope, "the exploitation curve", rows, rows) if rows else []


def of_opening(scope: Scope, contract: Contract) -> list[Charge]:
    is_planner = not is_policy(scope.setup, contract.as_policy)
    return [*scope.prediction(), *scope.ranking()] * is_planner


def _scoring(scope: Scope, purpose: str, least: int, most: int) -> list[Charge]:
    costs = [Charge("cost", purpose, least, most)] * scope.setup.ranks_by_cost
    return [Charge("predict", purpose, least, most), *costs, *scope.measuring()]
