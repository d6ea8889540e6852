"""Asks a policy for action chunks and executes them. Each is asked for and executed once.

Axes: C contexts, T steps of the policy's chunk, A action, X coordinates of the effector.
"""

from functools import partial

import attrs
import numpy as np

from wamprobe_core import Array, Futures, MetricCard, Setup, StateGroup, TaskSpec, Trial, Values
from wamprobe_core.plugin import PREDICTION, Need, Query, derive_seeds

PREFIXES = (8, 16, 32)
MAX_NFE_LEVELS = 6
action_card = partial(MetricCard, family="Actions", direction="lower")
distance_card = partial(action_card, range=(0, None), interval="unbounded")


def usual_nfe(trial: Trial) -> int | None:
    """The sampler's step count that the rest of the run uses."""
    return trial.query.nfe or max(trial.model.capabilities.nfe, default=None)


def nfe_levels(trial: Trial) -> list[int]:
    """The declared step counts, ascending. A long list is thinned evenly on a log scale."""
    declared = np.unique(np.array(trial.model.capabilities.nfe, dtype=int))
    if len(declared) <= MAX_NFE_LEVELS:
        return list(declared.tolist())
    wanted = np.geomspace(declared[0], declared[-1], MAX_NFE_LEVELS)
    nearest = np.abs(np.log(declared / wanted[:, None])).argmin(axis=1)
    return list(np.unique(declared[nearest]).tolist())


def single_branch(trial: Trial, seed: int, nfe: int | None) -> Query:
    """One row per context: the no-op's, so that the order of the candidates does not matter."""
    query, noop = trial.query, trial.chunk.candidates.noop
    rows = np.arange(len(trial.chunk))
    branch = np.zeros_like(rows) if noop is None else noop
    other_seeds = derive_seeds(query.seeds, "policy", seed) % 2**31
    return attrs.evolve(
        query,
        actions=query.actions[rows, branch, None],
        names=query.names[rows, branch, None],
        seeds=other_seeds if seed else query.seeds,
        nfe=nfe,
    )


def ask(trial: Trial, seed: int, nfe: int | None) -> Array:
    """The policy's chunk, [C,T,A]. Seed 0 is the context's own."""
    if trial.model.capabilities.outputs == ("actions",) and (seed, nfe) == (0, usual_nfe(trial)):
        outputs = trial.predicted
    else:
        outputs = trial.model.ask(single_branch(trial, seed, nfe))
    assert outputs.actions is not None
    return outputs.actions[:, 0]


def _usual_actions(trial: Trial) -> Array:
    return trial.shared(ask, 0, usual_nfe(trial))


USUAL = Need(_usual_actions)
"""The chunk that is drawn with the seed and the NFE of the run."""
NEEDS = PREDICTION, USUAL


def legal_actions(task: TaskSpec, actions: Array) -> Array:
    """The nearest `actions[...,A]` that the task allows."""
    legal, discrete = actions.clip(task.action_low, task.action_high), list(task.discrete_actions)
    legal[..., discrete] = legal[..., discrete].round()
    return np.asarray(legal)


def executed(trial: Trial, actions: Array) -> Futures:
    """What follows `actions[C,T,A]`, held to the action limits, from the context's saved state."""
    # Keyed by content: a deterministic policy's equal chunks are simulated once.
    return trial.shared(_simulate, legal_actions(trial.task, actions))


def _simulate(trial: Trial, actions: Array) -> Futures:
    return trial.chunk.futures(actions[:, None])


def lacks_effector(setup: Setup) -> str | None:
    return None if _effector(setup.task) else "the task has no position group named effector"


def effector(task: TaskSpec, states: Array) -> Array:
    """[...,X] from `states[...,D]`. Several points count as their root mean square in distances."""
    group = _effector(task)
    assert group
    return np.asarray(states[..., list(group.indices)] / np.sqrt(group.points))


def effector_path(trial: Trial, actions: Array) -> Array:
    """[C,T,X]; step 0 is after the first action."""
    return effector(trial.task, executed(trial, actions).states[:, 0])


def by_prefix(per_step: Array, **basis: object) -> dict[str, Values]:
    """`per_step[C,T]` at the chunk's end, and after each prefix that the chunk reaches."""
    length = per_step.shape[1]
    steps = {"": length, **{str(n): n for n in PREFIXES if n <= length}}
    return {key: Values(per_step[:, n - 1], basis=basis | {"steps": n}) for key, n in steps.items()}


def _effector(task: TaskSpec) -> StateGroup | None:
    return next((group for group in task.position_groups if group.name == "effector"), None)
