"""The metrics of `closed-loop`. They share their episodes, and need no open-loop prediction."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np

from wamprobe import Array, Chunk, Metric, Reader, Registry, Setup, TaskSpec, Trial, Values
from wamprobe_core import MetricCard, UsageError
from wamprobe_core.plugin import Predictor, Query, Result
from wamprobe_metrics_causal.plugin import with_read_states, without_doubted
from wamprobe_metrics_policy import clipped_actions, clipped_share

from . import _cards as cards
from ._baselines import simulator_on
from ._contract import Contract
from ._exploitation import exploitation
from ._moments import Moment, from_reset, reader_doubts
from ._planners import plan
from ._playing import Episodes, follow, play
from ._replay import replay
from ._roles import cannot_read, is_policy, is_simulator, needs_reader, role_of, state_reader

_NO_FUTURES = "the controller predicts no futures"


def control_metrics(
    contract: Contract,
    task: TaskSpec,
    registry: Registry,
    curve: int,
    has_baselines: bool,
    only_policies: bool,
) -> list[Metric]:
    """The metrics of a run. Everything here pickles, for the workers."""
    reader = state_reader(registry)

    def metric(card: MetricCard, measure: Any, skip: Any = None, priority: int = 0) -> Metric:
        """`skip` is a further reason to leave it out, or a function of the setup that gives one."""
        compute = partial(_compute, contract, reader, measure)
        return Metric(card, compute, partial(_skip, contract, reader, skip), (), priority)

    no_gap = None if has_baselines else "it played without --baselines to compare it with"
    no_success = no_gap
    if has_baselines and contract.tolerance is None:
        no_success = "the task fixes no tolerance, and --tolerance gives none"
    metrics = [
        metric(cards.RETURN, _Player.returns, priority=40),
        *[metric(cards.LENGTH, _Player.lengths)] * ("terminated" in task.provides),
        metric(cards.GAP, _Player.gap, no_gap, priority=50),
        metric(cards.SUCCESS, _Player.success, no_success),
        metric(cards.TASK_SUCCESS, _Player.task_success),
        metric(clipped_actions.card, _Player.clipped, partial(_no_policy, contract)),
    ]
    if curve:
        metrics.append(metric(cards.REGRET, partial(_Player.regret, size=curve)))
        metrics.append(metric(cards.OVERESTIMATE, partial(_Player.overestimate, size=curve)))
    for name in () if only_policies else registry.names("metrics", "ranking"):
        offline = registry.create("metrics", name)
        if "ranking" in offline.card.requires:
            card = attrs.evolve(offline.card, requires=("returns",))
            measure = partial(_Player.ranking, metric=offline)
            metrics.append(metric(card, measure, partial(_not_ranked, reader)))
    return metrics


def _skip(contract: Contract, reader: Reader | None, other: Any, setup: Setup) -> str | None:
    """Why a model is skipped, if it is. If another option would let it run, this raises instead."""
    model, task = setup.capabilities, setup.task
    if role_of(setup, contract.as_policy) == "planner" and not is_simulator(setup):
        if needs_reader(setup):
            if reason := cannot_read(reader, setup):
                return f"the model declares neither scores nor states, and {reason}"
        elif reason := setup.lacks(["ranking"]):
            if "scorer" in task.provides:
                return f"{reason}, so it cannot rank candidates, and it is no policy"
            raise UsageError(
                f"model {model.model_id!r} has no scores, rewards or cost() to plan by, so it "
                f"needs a scorer, and task {task.name!r} has none; on gym, pass scorer="
            )
        contract.check_planner(model)
    return other(setup) if callable(other) else other  # type: ignore[no-any-return]


def _no_policy(contract: Contract, setup: Setup) -> str | None:
    return None if is_policy(setup, contract.as_policy) else "it does not play as a policy"


def _not_ranked(reader: Reader | None, setup: Setup) -> str | None:
    if reader and needs_reader(setup):
        return f"it plans through a reader, whose ranking `run --metrics {reader.name}` gives"
    return None


def _compute(
    contract: Contract, reader: Reader | None, measure: Callable[["_Player"], Any], trial: Trial
) -> Any:
    reader = reader if needs_reader(trial.setup) else None
    values = measure(trial.shared(_Player, contract, reader))
    if not reader:
        return values
    noted = attrs.evolve(values, notes={**(values.notes or {}), "read_by": reader.name})
    return without_doubted(noted, trial.shared(reader_doubts, reader))


class _Player:
    """A model that plays an episode from each context of a chunk. Each method gives a metric."""

    def __init__(self, trial: Trial, contract: Contract, reader: Reader | None) -> None:
        if reader:
            model = with_read_states(trial.model, reader)
            trial = Trial(model, trial.chunk, trial.sample, trial.query.nfe)
        self._trial, self._start, self._contract = trial, from_reset(trial), contract
        self._role = role_of(trial.setup, contract.as_policy)

    @cached_property
    def _episodes(self) -> Episodes:
        if is_simulator(self._trial.setup):
            return self._start.chunk.shared(_play_simulator, self._contract)
        return _play(self._contract, self._trial.model, self._start.query)

    def returns(self) -> Values:
        episodes = self._episodes
        played = zip(episodes.actions, episodes.chosen, episodes.lengths, strict=True)
        details = [
            {"actions": actions[:length].tolist(), "chosen": chosen[chosen >= 0].tolist()}
            for actions, chosen, length in played
        ]
        example = partial(self._example, replay=episodes)
        return Values(
            episodes.returns, details=details, notes={"role": self._role}, example=example
        )

    def lengths(self) -> Values:
        return Values(self._episodes.lengths)

    def gap(self) -> Values:
        own, reference = self._episodes, self._start.chunk.shared(_play_simulator, self._contract)
        example = partial(self._example, replay=own, reference=reference)
        return Values(reference.returns - own.returns, example=example)

    def success(self) -> Values:
        assert self._contract.tolerance is not None
        return Values(self.gap().values <= self._contract.tolerance)

    def task_success(self) -> Values:
        return Values(self._episodes.success)

    def clipped(self) -> Values:
        pairs = zip(self._episodes.wanted, self._episodes.lengths, strict=True)
        shares = [
            clipped_share(self._trial.task, wanted[None, :length]) for wanted, length in pairs
        ]
        return Values(np.concatenate(shares))

    def regret(self, size: int) -> Values:
        return self._null() or self._trial.shared(exploitation, size, self._contract.window(0))[0]

    def overestimate(self, size: int) -> Values:
        setup, model = self._trial.setup, self._trial.model.capabilities
        sums_rewards = model.rewards and not model.scores and "scorer" not in setup.task.provides
        reason = None
        if setup.scores_itself and not (sums_rewards or is_simulator(setup)):
            reason = "the model's own scores need not be in the unit of the return"
        window = self._contract.window(0)
        return self._null(reason) or self._trial.shared(exploitation, size, window)[1]

    def ranking(self, metric: Metric) -> Result:
        """A ranking metric on the task's candidates at the start, exactly as `run` gives it."""
        return self._null(metric.skip_reason(self._trial.setup)) or metric.compute(self._trial)

    def _null(self, reason: str | None = None) -> Values | None:
        """Null values if the model is no planner, or if there is another `reason` for them."""
        reason = reason if self._role == "planner" else _NO_FUTURES
        return Values(np.full(len(self._trial.chunk), np.nan), reason) if reason else None

    def _example(self, row: int, **named: Episodes) -> dict[str, Array]:
        is_filmed = bool(self._trial.setup.views) or not self._trial.task.frames_on_request
        arrays = replay(self._start.chunk, row, named, is_filmed)
        if self._role == "policy":
            arrays["replay_labels"] = np.array(["simulator plans", "policy acts"])
        return arrays


def _play_simulator(chunk: Chunk, contract: Contract) -> Episodes:
    return _play(contract, simulator_on(chunk.task.spec), chunk.query())


def _play(contract: Contract, model: Predictor, first: Query) -> Episodes:
    controller = partial(
        follow if is_policy(model.setup, contract.as_policy) else plan, contract, model
    )
    return play(contract, Moment.start(first), [controller], repr(model.id))
