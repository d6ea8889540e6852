"""The episodes that a model plays in the simulator, one from each context of a chunk."""

import numpy as np

from wamprobe_core import Array, Chunk, ModelError, Trial
from wamprobe_core.plugin import Predictor, Query, Scoring, blame

from ._baselines import is_simulator, simulator_on
from ._contract import Contract
from ._moments import Moment
from ._planners import plan_with
from ._playing import Episodes, follow, play
from ._roles import is_policy


def own_episodes(trial: Trial, contract: Contract) -> Episodes:
    """The episodes that the trial's model plays."""
    if is_simulator(trial.model):
        return simulator_episodes(trial, contract)
    return _play(contract, trial.model, trial.query)


def simulator_episodes(trial: Trial, contract: Contract) -> Episodes:
    """The episodes of the same planner on simulator futures, played once for all models."""
    return trial.chunk.shared(_play_simulator, contract)


def returns_of(chunk: Chunk, episodes: Episodes) -> Array:
    """Returns [C]: the task's scorer on each episode's states, or else the sum of its rewards."""
    task, returns = chunk.task, episodes.rewards.copy()
    if "scorer" in task.spec.provides:
        with blame(f"task {task.spec.name!r}"):
            for length in np.unique(episodes.lengths):
                rows = episodes.lengths == length
                states = episodes.states[rows, None, :length]
                returns[rows] = task.using(Scoring).score(states, chunk.contexts.goal[rows])[:, 0]
    if not (np.isfinite(returns).all() and np.isfinite(episodes.states).all()):
        raise ModelError(f"task {task.spec.name!r}: an episode's states or return are not finite")
    return returns


def _play_simulator(chunk: Chunk, contract: Contract) -> Episodes:
    return _play(contract, simulator_on(chunk.task.spec), chunk.query())


def _play(contract: Contract, model: Predictor, first: Query) -> Episodes:
    control = follow if is_policy(model.setup, contract.as_policy) else plan_with
    return play(contract, Moment.start(first), [control(contract, model)], repr(model.id))
