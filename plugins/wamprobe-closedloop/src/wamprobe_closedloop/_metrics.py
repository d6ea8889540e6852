"""The closed loop's metrics. They share their episodes, and need no open-loop prediction."""

from functools import partial

import attrs
import numpy as np

from wamprobe_core import Array, Metric, Reader, Registry, Setup, Trial, Values
from wamprobe_core.plugin import Curve, Result
from wamprobe_metrics_policy import clipped_actions, clipped_share

from . import _cards
from ._baselines import is_simulator
from ._contract import Contract
from ._episodes import own_episodes, returns_of, simulator_episodes
from ._exploitation import exploitation
from ._moments import from_reset
from ._playing import Episodes
from ._reading import plans_by_reader
from ._replay import replay
from ._roles import cannot_control, is_policy, role_of

_NO_FUTURES = "the controller predicts no futures"


def episode_metrics(contract: Contract, with_baselines: bool, with_ends: bool) -> list[Metric]:
    """The metrics of the episodes. Everything here pickles, for the workers."""
    metric = partial(Metric, skip=partial(cannot_control, contract), needs=())
    no_gap = partial(cannot_control if with_baselines else _no_baselines, contract)
    no_success = partial(_no_tolerance if with_baselines else _no_baselines, contract)
    return [
        metric(_cards.RETURN, partial(_return, contract), example_priority=40),
        *[metric(_cards.LENGTH, partial(_length, contract))] * with_ends,
        metric(_cards.GAP, partial(_gap, contract), skip=no_gap, example_priority=50),
        metric(_cards.SUCCESS, partial(_success, contract), skip=no_success),
        metric(_cards.TASK_SUCCESS, partial(_task_success, contract)),
        metric(
            clipped_actions.card, partial(_clipped, contract), skip=partial(_no_policy, contract)
        ),
    ]


def curve_metrics(contract: Contract, counts: tuple[int, ...]) -> list[Metric]:
    """The metrics of the exploitation curve over these `counts` of candidates, if there are any."""
    metric = partial(Metric, skip=partial(cannot_control, contract), needs=())
    computes = {_cards.REGRET: _regret, _cards.OVERESTIMATE: _overestimate} if counts else {}
    return [metric(card, partial(compute, contract, counts)) for card, compute in computes.items()]


def offline_metrics(contract: Contract, registry: Registry, reader: Reader | None) -> list[Metric]:
    """The ranking metrics on the task's candidates at the start, exactly as `run` gives them."""
    skip = partial(_not_ranked, contract, reader)
    ranking = [registry.create("metrics", name) for name in registry.names("metrics", "ranking")]
    return [
        Metric(
            attrs.evolve(offline.card, requires=("returns",)),
            partial(_offline, contract, offline),
            skip,
            needs=(),
        )
        for offline in ranking
        if "ranking" in offline.card.requires
    ]


def _not_ranked(contract: Contract, reader: Reader | None, setup: Setup) -> str | None:
    if reader and plans_by_reader(reader, setup):
        return f"it plans through a reader, whose ranking `run --metrics {reader.name}` gives"
    return cannot_control(contract, setup)


def _return(contract: Contract, trial: Trial) -> Values:
    episodes = trial.shared(own_episodes, contract)
    details = [
        {"actions": actions[:length].tolist(), "chosen": chosen[chosen >= 0].tolist()}
        for actions, chosen, length in zip(
            episodes.actions, episodes.chosen, episodes.lengths, strict=True
        )
    ]
    return Values(
        from_reset(trial).chunk.shared(returns_of, episodes),
        details=details,
        notes={"role": role_of(contract, trial.model)},
        example=lambda row: _example(contract, trial, row, replay=episodes),
    )


def _length(contract: Contract, trial: Trial) -> Values:
    return Values(trial.shared(own_episodes, contract).lengths)


def _gap(contract: Contract, trial: Trial) -> Values:
    own, reference = trial.shared(own_episodes, contract), simulator_episodes(trial, contract)
    chunk = from_reset(trial).chunk
    return Values(
        chunk.shared(returns_of, reference) - chunk.shared(returns_of, own),
        example=lambda row: _example(contract, trial, row, replay=own, reference=reference),
    )


def _example(contract: Contract, trial: Trial, row: int, **named: Episodes) -> dict[str, Array]:
    is_filmed = bool(trial.setup.views) or not trial.task.frames_on_request
    arrays = replay(from_reset(trial).chunk, row, named, is_filmed)
    if role_of(contract, trial.model) == "policy":
        arrays["replay_labels"] = np.array(["simulator plans", "policy acts"])
    return arrays


def _success(contract: Contract, trial: Trial) -> Values:
    assert contract.tolerance is not None
    return Values(_gap(contract, trial).values <= contract.tolerance)


def _no_baselines(contract: Contract, setup: Setup) -> str | None:
    return cannot_control(contract, setup) or "it played without --baselines to compare it with"


def _no_tolerance(contract: Contract, setup: Setup) -> str | None:
    if contract.tolerance is None:
        return "the task fixes no tolerance, and --tolerance gives none"
    return cannot_control(contract, setup)


def _task_success(contract: Contract, trial: Trial) -> Values:
    return Values(trial.shared(own_episodes, contract).success)


def _clipped(contract: Contract, trial: Trial) -> Values:
    episodes = trial.shared(own_episodes, contract)
    pairs = zip(episodes.wanted, episodes.lengths, strict=True)
    asked = [wanted[None, :length] for wanted, length in pairs]
    return Values(np.concatenate([clipped_share(trial.task, actions) for actions in asked]))


def _no_policy(contract: Contract, setup: Setup) -> str | None:
    return None if is_policy(setup, contract.as_policy) else "it does not play as a policy"


def _regret(contract: Contract, counts: tuple[int, ...], trial: Trial) -> Values:
    if role_of(contract, trial.model) != "planner":
        return _null(trial, _NO_FUTURES)
    found = trial.shared(exploitation, contract, counts)
    curve = Curve("candidates", counts, found.regret, bounded=True)
    return Values(found.regret[:, -1], bounds=(0, found.spread), curve=curve)


def _overestimate(contract: Contract, counts: tuple[int, ...], trial: Trial) -> Values:
    if role_of(contract, trial.model) != "planner":
        return _null(trial, _NO_FUTURES)
    model = trial.setup
    sums_rewards = model.capabilities.rewards and "scorer" not in trial.task.provides
    in_returns = not model.scores_itself or (sums_rewards and not model.capabilities.scores)
    if not (in_returns or is_simulator(trial.model)):
        return _null(trial, "the model's own scores need not be in the unit of the return")
    found = trial.shared(exploitation, contract, counts)
    return Values(found.overestimate[:, -1], curve=Curve("candidates", counts, found.overestimate))


def _offline(contract: Contract, metric: Metric, trial: Trial) -> Result:
    if role_of(contract, trial.model) != "planner":
        return _null(trial, _NO_FUTURES)
    if reason := metric.skip_reason(trial.setup):
        return _null(trial, reason)
    return metric.compute(trial)


def _null(trial: Trial, reason: str) -> Values:
    return Values(np.full(len(trial.chunk), np.nan), reason)
