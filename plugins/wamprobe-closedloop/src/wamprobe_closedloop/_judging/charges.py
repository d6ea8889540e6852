"""What judging policies will ask of each model and policy, for `--dry-run`."""

import math

from wamprobe_core import Reader
from wamprobe_core.plugin import Charge, Scope

from .._charges import answers_per_episode
from .._contract import Contract
from .._reading import reading_charges
from .pairing import TRIED_CONTEXTS, reader_for

_CHECKS = 4
"""The most questions that show whether a policy and a model fit together."""


def of_outcomes(scope: Scope, contract: Contract, reader: Reader | None) -> list[Charge]:
    """Every episode takes at least one answer, and may go on to the last step."""
    name, checks = scope.setup.capabilities.model_id, _CHECKS * TRIED_CONTEXTS
    charges = [Charge("predict", "whether it can go on from its own output", 0, checks)]
    for policy in scope.partners:
        id_, interval = policy.capabilities.model_id, contract.interval(policy.capabilities)
        _, answers = answers_per_episode(contract, policy.capabilities)
        questions = answers * math.ceil((interval or 1) / contract.horizon)
        true, imagined = scope.contexts, scope.trials
        charges += [
            Charge("predict", f"the episodes of {id_}", imagined, imagined * questions),
            Charge("predict", "its episodes in the simulator", true, true * answers, id_),
            Charge("predict", f"its episodes in {name}", imagined, imagined * answers, id_),
            Charge("predict", f"whether it can run inside {name}", 0, checks, id_),
        ]
        shown = true * policy.capabilities.history
        purpose = f"what {id_} is shown in the simulator"
        charges += [scope.frames(purpose, view, shown, shown * answers) for view in policy.views]
    if reader := reader_for(scope.setup, reader):
        charges += reading_charges(scope, reader)
    return charges
