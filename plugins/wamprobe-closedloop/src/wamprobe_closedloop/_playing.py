"""The loop that plays episodes, in a simulator or inside a model. S is the contract's steps."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property

import attrs
import numpy as np

from wamprobe_core import Array, Contexts, Futures, ModelError, Task
from wamprobe_core.plugin import Predictor, Scoring, Stepping, blame
from wamprobe_metrics_policy import legal_actions

from ._contract import Contract
from ._moments import Moment

Controller = Callable[[Moment], tuple[Array, Array | None]]
"""Gives the next actions [N,T,A], and for a planner the index [N] of the candidate it chose."""


class Episodes:
    """The N episodes from `start`. The arrays are filled up to each one's length."""

    def __init__(self, contract: Contract, start: Moment) -> None:
        self._contract, self._task, self.goal = contract, start.task, start.contexts.goal
        count, steps = len(start.rows), contract.steps
        self.lengths = np.zeros(count, int)
        self.wanted = np.zeros((count, steps, start.task.spec.action_size))
        """[N,S,A], as the controller gave them."""
        self.actions = np.zeros_like(self.wanted)
        """[N,S,A], as executed."""
        self.chosen = np.full((count, steps), -1)
        """[N,S]: the winning candidate, at each step where a planner chose one, and else -1."""
        self.states = np.zeros((count, steps, start.contexts.state.shape[1]))
        self.success = np.zeros(count, bool)
        """[N], at each episode's last step."""
        self._terminated, self._rewards = np.zeros(count, bool), np.zeros(count)

    @cached_property
    def returns(self) -> Array:
        """[N]: the task's scorer on each episode's states, or else the sum of its rewards.

        A terminated episode stays in its last state up to the step limit, as a branch does, so that
        ending early avoids no cost.
        """
        task, returns = self._task, self._rewards.copy()
        if "scorer" in task.spec.provides:
            lengths = np.where(self._terminated, self._contract.steps, self.lengths)
            with blame(f"task {task.spec.name!r}"):
                for length in np.unique(lengths):
                    rows = np.flatnonzero(lengths == length)
                    steps = np.minimum(np.arange(length), self.lengths[rows, None] - 1)
                    states = self.states[rows[:, None], steps][:, None]
                    returns[rows] = task.using(Scoring).score(states, self.goal[rows])[:, 0]
        if not np.isfinite(returns).all() or np.isinf(self.states).any():
            raise ModelError(
                f"task {task.spec.name!r}: an episode's states or return are not finite"
            )
        return returns

    def decide(self, numbers: Array, moment: Moment, controller: Controller) -> int:
        """Record the next actions of the episodes `numbers`, and return how many each will take."""
        (actions, chosen), step = controller(moment), moment.contexts.step
        actions = actions[:, : self._contract.steps - step]
        span = slice(step, step + actions.shape[1])
        self.wanted[numbers, span] = actions
        if chosen is None:
            actions = legal_actions(moment.task.spec, actions)
        else:
            self.chosen[numbers, step] = chosen
        self.actions[numbers, span] = actions
        return int(actions.shape[1])

    def execute(self, numbers: Array, moment: Moment, length: int) -> tuple[Moment, Array]:
        """The moment after the next `length` actions, and the positions of the unended episodes."""
        span = slice(moment.contexts.step, moment.contexts.step + length)
        contexts, futures = _step(moment.task, moment.contexts, self.actions[numbers, span])
        success, terminated = (
            np.zeros((len(numbers), length), bool) if flags is None else flags[:, 0].astype(bool)
            for flags in (futures.success, futures.terminated)
        )
        ends = terminated | (success & self._contract.ends_at_success)
        ended = ends.any(axis=1)
        taken = np.where(ended, ends.argmax(axis=1) + 1, length)
        last = np.arange(len(numbers)), taken - 1
        self.states[numbers, span] = futures.states[:, 0]
        self.lengths[numbers] = span.start + taken
        self.success[numbers] = success[last]
        self._terminated[numbers] = terminated[last]
        if futures.rewards is not None:
            self._rewards[numbers] += futures.rewards[:, 0].cumsum(axis=1)[last]
        elif futures.returns is not None:
            self._rewards[numbers] += futures.returns[:, 0]
        going = np.flatnonzero(~ended & (span.stop < self._contract.steps))
        return attrs.evolve(moment, contexts=contexts), going


def follow(contract: Contract, policy: Predictor, moment: Moment) -> tuple[Array, None]:
    """A policy's own next actions [N,T,A], as a `Controller` gives them."""
    proposed = policy.ask(moment.query(moment.idle()), one_batch=True).actions
    assert proposed is not None
    return proposed[:, 0, : contract.interval(policy.capabilities)], None


def play(
    contract: Contract, start: Moment, controllers: Sequence[Controller], label: str
) -> Episodes:
    """Each controller plays an equal share of the episodes in `start`, in order.

    Episodes that have taken the same number of actions, and take the same number next, go to the
    task together, whoever controls them.
    """
    episodes, count = Episodes(contract, start), len(start.rows)
    owner = np.arange(count) * len(controllers) // count
    live, began = [(np.arange(count), start)], time.monotonic()
    with blame(f"task {start.task.spec.name!r}"):
        while live:
            numbers, moment = live.pop()
            step, seconds = moment.contexts.step, time.monotonic() - began
            left = f", about {seconds * (contract.steps / step - 1):,.0f} s left" if step else ""
            start.first.chunk.cache.note(f"{label}: step {step} of {contract.steps}{left}")
            lengths = np.zeros(len(numbers), int)
            for index, controller in enumerate(controllers):
                if len(own := np.flatnonzero(owner[numbers] == index)):
                    lengths[own] = episodes.decide(numbers[own], moment.select(own), controller)
            for length in np.unique(lengths).tolist():
                part = np.flatnonzero(lengths == length)
                later, going = episodes.execute(numbers[part], moment.select(part), length)
                if len(going):
                    live.append((numbers[part][going], later.select(going)))
    return episodes


def _step(task: Task, contexts: Contexts, actions: Array) -> tuple[Contexts, Futures]:
    """The contexts after `actions[C,T,A]`, and the one branch that led there."""
    if own := getattr(task, "play", None):
        later, futures = own(contexts, actions)
    else:
        later = task.using(Stepping).advance(contexts, actions)
        futures = task.rollout(contexts, actions[:, None])
    if not np.allclose(futures.states[:, 0, -1], later.state, equal_nan=True):
        raise ModelError(
            f"task {task.spec.name!r}: replaying actions with rollout() does not end in the state "
            "that advance() reached"
        )
    return later, futures
