"""The episodes that a model plays in the simulator, one from each context of a chunk."""

import numpy as np

from wamprobe_core import Array, Chunk, ModelError, Trial
from wamprobe_core.plugin import Predictor, Query, Scoring, blame

from ._baselines import is_simulator, simulator_on
from ._contract import Contract
from ._moments import Moment, from_reset
from ._planners import plan_with
from ._playing import Episodes, follow, play
from ._roles import is_policy


def own_episodes(trial: Trial, contract: Contract) -> Episodes:
    """The episodes that the trial's model plays."""
    if is_simulator(trial.model):
        return simulator_episodes(trial, contract)
    return _play(contract, trial.model, from_reset(trial).query)


def simulator_episodes(trial: Trial, contract: Contract) -> Episodes:
    """The episodes of the same planner on simulator futures, played once for all models."""
    return from_reset(trial).chunk.shared(_play_simulator, contract)


def returns_of(chunk: Chunk, episodes: Episodes) -> Array:
    """Returns [N]: the task's scorer on each episode's states, or else the sum of its rewards.

    Episode n starts from the chunk's context n modulo C. A terminated episode stays in its last
    state up to the step limit, as a branch does, so that ending early avoids no cost.
    """
    task, returns = chunk.task, episodes.rewards.copy()
    if "scorer" in task.spec.provides:
        goal = np.tile(chunk.contexts.goal, (len(returns) // len(chunk), 1))
        lengths = np.where(episodes.terminated, episodes.states.shape[1], episodes.lengths)
        with blame(f"task {task.spec.name!r}"):
            for length in np.unique(lengths):
                rows = np.flatnonzero(lengths == length)
                steps = np.minimum(np.arange(length), episodes.lengths[rows, None] - 1)
                states = episodes.states[rows[:, None], steps][:, None]
                returns[rows] = task.using(Scoring).score(states, goal[rows])[:, 0]
    if not np.isfinite(returns).all() or np.isinf(episodes.states).any():
        raise ModelError(f"task {task.spec.name!r}: an episode's states or return are not finite")
    return returns


def _play_simulator(chunk: Chunk, contract: Contract) -> Episodes:
    return _play(contract, simulator_on(chunk.task.spec), chunk.query())


def _play(contract: Contract, model: Predictor, first: Query) -> Episodes:
    control = follow if is_policy(model.setup, contract.as_policy) else plan_with
    return play(contract, Moment.start(first), [control(contract, model)], repr(model.id))
