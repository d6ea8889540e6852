"""A model's role in closed loop: a planner, perhaps through a reader, a policy or a baseline."""

from wamprobe_core import Reader, Registry, Setup


def is_simulator(setup: Setup) -> bool:
    return setup.sees_truth and setup.capabilities.model_id == "simulator"


def is_policy(setup: Setup, as_policy: bool) -> bool:
    """A model with actions is a policy, unless it can also rank the candidates."""
    model = setup.capabilities
    can_plan = model.action_conditioned and not setup.lacks(["ranking"])
    return model.actions and (as_policy or not can_plan)


def role_of(setup: Setup, as_policy: bool) -> str:
    if setup.sees_truth and setup.capabilities.model_id in ("random", "action-only"):
        return "baseline"
    return "policy" if is_policy(setup, as_policy) else "planner"


def state_reader(registry: Registry) -> Reader | None:
    """The installed reader that gives the task's own states."""
    return next((r for r in registry.readers.values() if r.unit == "position"), None)


def needs_reader(setup: Setup) -> bool:
    """Whether the model is no policy, and could rank candidates only by positions that are read."""
    model = setup.capabilities
    cannot_rank = bool(setup.lacks(["ranking"])) and not (model.states or model.actions)
    return cannot_rank and "scorer" in setup.task.provides


def cannot_read(reader: Reader | None, setup: Setup) -> str | None:
    """Why the groups that the task judges by cannot be read from this model's output."""
    if reader is None:
        return "no reader of states is installed"
    return reader.skip(setup) or reader.cannot_score(setup)
