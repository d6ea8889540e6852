"""The closed loop as metrics, so that it runs, resumes and is recorded like any evaluation."""

from functools import partial

import attrs
import numpy as np

from wamprobe import Array, Curve, Metric, Registry, Result, Setup, Trial, Values
from wamprobe_metrics_policy import clipped_actions

from . import _cards
from ._contract import Contract
from ._controllers import cannot_control, is_policy, role_of
from ._episodes import episodes_of, reference_episodes
from ._exploitation import Exploitation, measure
from ._replay import replay

_NO_FUTURES = "the controller predicts no futures"


def metrics_for(contract: Contract, counts: tuple[int, ...], registry: Registry) -> list[Metric]:
    """`counts` are those of the exploitation curve. Everything here pickles, for the workers."""
    metric = partial(Metric, skip=partial(cannot_control, contract), marks=False)
    chosen = [
        metric(_cards.RETURN, partial(_return, contract)),
        metric(_cards.GAP, partial(_gap, contract), example_priority=50),
        metric(_cards.SUCCESS, partial(_success, contract), skip=partial(_no_tolerance, contract)),
        metric(_cards.TASK_SUCCESS, partial(_task_success, contract)),
        metric(
            clipped_actions.card, partial(_clipped, contract), skip=partial(_no_policy, contract)
        ),
    ]
    if counts:
        chosen += [
            metric(_cards.REGRET, partial(_regret, contract, counts)),
            metric(_cards.OVERESTIMATE, partial(_overestimate, contract, counts)),
        ]
    for name in registry.names("metrics", pack="ranking"):
        card = attrs.evolve(registry.create("metrics", name).card, requires=("scorer",))
        chosen.append(metric(card, partial(_offline, contract, registry, name)))
    return chosen


def _return(contract: Contract, trial: Trial) -> Values:
    episodes = episodes_of(contract, trial)
    pairs = zip(episodes.actions.tolist(), episodes.chosen.tolist(), strict=True)
    return Values(
        episodes.returns,
        details=[{"actions": actions, "chosen": chosen} for actions, chosen in pairs],
        notes={"role": role_of(contract, trial.model)},
    )


def _gap(contract: Contract, trial: Trial) -> Values:
    own, reference = episodes_of(contract, trial), reference_episodes(contract, trial)

    def example(row: int) -> dict[str, Array]:
        chunk = trial.chunk
        return replay(chunk, row, own, "replay") | replay(chunk, row, reference, "reference")

    return Values(reference.returns - own.returns, example=example)


def _success(contract: Contract, trial: Trial) -> Values:
    assert contract.tolerance is not None
    return Values(_gap(contract, trial).values <= contract.tolerance)


def _no_tolerance(contract: Contract, setup: Setup) -> str | None:
    if contract.tolerance is None:
        return "the task fixes no tolerance, and --tolerance gives none"
    return cannot_control(contract, setup)


def _task_success(contract: Contract, trial: Trial) -> Values:
    return Values(episodes_of(contract, trial).success)


def _clipped(contract: Contract, trial: Trial) -> Values:
    return Values(episodes_of(contract, trial).clipped)


def _no_policy(contract: Contract, setup: Setup) -> str | None:
    return None if is_policy(contract, setup) else "it does not play as a policy"


def _regret(contract: Contract, counts: tuple[int, ...], trial: Trial) -> Values:
    if role_of(contract, trial.model) != "planner":
        return _null(trial, _NO_FUTURES)
    found = _exploitation(contract, counts, trial)
    curve = Curve("candidates", counts, found.regret, bounded=True)
    return Values(found.regret[:, -1], bounds=(0, found.spread), curve=curve)


def _overestimate(contract: Contract, counts: tuple[int, ...], trial: Trial) -> Values:
    if role_of(contract, trial.model) != "planner":
        return _null(trial, _NO_FUTURES)
    if trial.model.capabilities.scores:
        return _null(trial, "the model's own scores need not be in the unit of the return")
    overestimate = _exploitation(contract, counts, trial).overestimate
    return Values(overestimate[:, -1], curve=Curve("candidates", counts, overestimate))


def _exploitation(contract: Contract, counts: tuple[int, ...], trial: Trial) -> Exploitation:
    return trial.shared("exploitation", lambda: measure(contract, counts, trial))


def _offline(contract: Contract, registry: Registry, name: str, trial: Trial) -> Result:
    """A ranking metric on the task's candidates at the start, exactly as `run` gives it."""
    if role_of(contract, trial.model) != "planner":
        return _null(trial, _NO_FUTURES)
    metric: Metric = registry.create("metrics", name)
    if reason := metric.skip_reason(trial.setup):
        return _null(trial, reason)
    return metric.compute(trial)


def _null(trial: Trial, reason: str) -> Values:
    return Values(np.full(len(trial.chunk), np.nan), reason)
