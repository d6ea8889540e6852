"""The loop that plays episodes, in a simulator or inside a model. S is the contract's steps."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Contexts, Futures, ModelError, Task
from wamprobe_core.plugin import Predictor, Stepping, blame
from wamprobe_metrics_policy import legal_actions

from ._contract import Contract
from ._moments import Moment


@attrs.frozen(eq=False)
class Move:
    actions: Array
    """[N,T,A]: what to execute next."""
    chosen: Array | None = None
    """[N]: the index of the chosen candidate. None for a policy, whose actions are clipped."""


Controller = Callable[[Moment], Move]


@attrs.frozen(eq=False)
class Episodes:
    """N episodes. The arrays are filled up to each one's length."""

    lengths: Array
    """[N]"""
    wanted: Array
    """[N,S,A], as the controller gave them."""
    actions: Array
    """[N,S,A], as executed."""
    chosen: Array
    """[N,S]: the winning candidate, at each step where a planner chose one, and else -1."""
    states: Array
    """[N,S,D]"""
    rewards: Array
    """[N]: the sum of each episode's rewards, on a task without a scorer."""
    success: Array
    """[N], at each episode's last step."""
    terminated: Array
    """[N]: whether the environment, or a model in its place, ended the episode."""

    @classmethod
    def empty(cls, count: int, steps: int, state_size: int, action_size: int) -> "Episodes":
        return cls(
            lengths=np.zeros(count, int),
            wanted=np.zeros((count, steps, action_size)),
            actions=np.zeros((count, steps, action_size)),
            chosen=np.full((count, steps), -1),
            states=np.zeros((count, steps, state_size)),
            rewards=np.zeros(count),
            success=np.zeros(count, bool),
            terminated=np.zeros(count, bool),
        )


def follow(contract: Contract, policy: Predictor) -> Controller:
    """The controller that executes a policy's own actions."""

    def move(moment: Moment) -> Move:
        proposed = policy.ask(moment.query(moment.idle()), one_batch=True).actions
        assert proposed is not None
        return Move(proposed[:, 0, : contract.interval(policy.capabilities)])

    return move


def play(
    contract: Contract, start: Moment, controllers: Sequence[Controller], label: str
) -> Episodes:
    """Each controller plays an equal share of the episodes in `start`, in order.

    Episodes that have taken the same number of actions, and take the same number next, go to the
    task together, whoever controls them.
    """
    count, spec = len(start.rows), start.task.spec
    episodes = Episodes.empty(
        count, contract.steps, start.contexts.state.shape[1], spec.action_size
    )
    owner = np.arange(count) * len(controllers) // count
    live = [(np.arange(count), start)]
    with blame(f"task {spec.name!r}"):
        while live:
            numbers, moment = live.pop()
            step = moment.contexts.step
            start.first.chunk.cache.note(f"{label}: step {step} of {contract.steps}")
            lengths = np.zeros(len(numbers), int)
            for index, controller in enumerate(controllers):
                if len(own := np.flatnonzero(owner[numbers] == index)):
                    move = controller(moment.select(own))
                    lengths[own] = _write_move(episodes, numbers[own], moment, move)
            for length in np.unique(lengths):
                part = np.flatnonzero(lengths == length)
                later, going = _execute(
                    contract, episodes, numbers[part], moment.select(part), int(length)
                )
                if len(going):
                    live.append((numbers[part][going], later.select(going)))
    return episodes


def _write_move(episodes: Episodes, numbers: Array, moment: Moment, move: Move) -> int:
    """Record the move in the episodes, and return how many of its actions fit into them."""
    spec, step = moment.task.spec, moment.contexts.step
    actions = move.actions[:, : episodes.actions.shape[1] - step]
    span = slice(step, step + actions.shape[1])
    episodes.wanted[numbers, span] = actions
    if move.chosen is None:
        actions = legal_actions(spec, actions)
    else:
        episodes.chosen[numbers, step] = move.chosen
    episodes.actions[numbers, span] = actions
    return int(actions.shape[1])


def _execute(
    contract: Contract, episodes: Episodes, numbers: Array, moment: Moment, length: int
) -> tuple[Moment, Array]:
    """The moment after the next `length` actions, and the positions of the episodes that go on."""
    task, step = moment.task, moment.contexts.step
    span = slice(step, step + length)
    contexts, futures = _play_actions(task, moment.contexts, episodes.actions[numbers, span])
    success, terminated = (
        np.zeros((len(numbers), length), bool) if flags is None else flags[:, 0].astype(bool)
        for flags in (futures.success, futures.terminated)
    )
    ends = terminated | (success & contract.ends_at_success)
    ended = ends.any(axis=1)
    taken = np.where(ended, ends.argmax(axis=1) + 1, length)
    last = np.arange(len(numbers)), taken - 1
    episodes.states[numbers, span] = futures.states[:, 0]
    episodes.lengths[numbers] = step + taken
    episodes.success[numbers] = success[last]
    episodes.terminated[numbers] = terminated[last]
    episodes.rewards[numbers] += _reward(futures, taken)
    going = np.flatnonzero(~ended & (span.stop < contract.steps))
    return attrs.evolve(moment, contexts=contexts), going


def _play_actions(task: Task, contexts: Contexts, actions: Array) -> tuple[Contexts, Futures]:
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


def _reward(futures: Futures, taken: Array) -> Array | float:
    """[N]: the reward of the first `taken[N]` steps, or of all if the task gives only the sum."""
    if futures.rewards is not None:
        return np.asarray(futures.rewards[:, 0].cumsum(axis=1)[np.arange(len(taken)), taken - 1])
    return 0.0 if futures.returns is None else futures.returns[:, 0]
