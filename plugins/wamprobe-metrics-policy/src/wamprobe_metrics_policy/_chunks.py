"""Asks a policy for action chunks and executes them. Each is asked for and executed once.

Axes: C contexts, T steps of the policy's chunk, A action, P points of the effector, X coordinates.
"""

import attrs
import numpy as np

from wamprobe_core import (
    Array,
    Futures,
    ModelCapabilities,
    Setup,
    StateGroup,
    TaskSpec,
    Trial,
    Values,
)
from wamprobe_core.plugin import PREDICTION, Need, Query, derive_seeds

PREFIXES = (8, 16, 32)
MAX_NFE_LEVELS = 6


@attrs.frozen
class Sampling:
    """One way to draw a chunk. Seed 0 is the context's own."""

    seed: int
    nfe: int | None


def usual_sampling(trial: Trial) -> Sampling:
    """The seed and NFE that the rest of the run uses."""
    return Sampling(0, trial.query.nfe or max(trial.model.capabilities.nfe, default=None))


def nfe_levels(model: ModelCapabilities) -> list[int]:
    """The declared step counts, ascending. A long list is thinned evenly on a log scale."""
    declared = np.unique(np.array(model.nfe, dtype=int))
    if len(declared) <= MAX_NFE_LEVELS:
        return list(declared.tolist())
    wanted = np.geomspace(declared[0], declared[-1], MAX_NFE_LEVELS)
    nearest = np.abs(np.log(declared / wanted[:, None])).argmin(axis=1)
    return list(np.unique(declared[nearest]).tolist())


def single_branch(trial: Trial, sampling: Sampling) -> Query:
    """One row per context: the no-op's, so that the order of the candidates does not matter."""
    query, noop = trial.query, trial.chunk.candidates.noop
    rows = np.arange(len(trial.chunk))
    branch = np.zeros_like(rows) if noop is None else noop
    other_seeds = derive_seeds(query.seeds, "policy", sampling.seed) % 2**31
    return attrs.evolve(
        query,
        actions=query.actions[rows, branch, None],
        names=query.names[rows, branch, None],
        seeds=other_seeds if sampling.seed else query.seeds,
        nfe=sampling.nfe,
    )


def actions(trial: Trial, sampling: Sampling) -> Array:
    """The policy's chunk, [C,T,A]."""
    return trial.shared(_ask, sampling)


def _ask(trial: Trial, sampling: Sampling) -> Array:
    if trial.model.capabilities.outputs == ("actions",) and sampling == usual_sampling(trial):
        outputs = trial.predicted
    else:
        outputs = trial.model.ask(single_branch(trial, sampling))
    assert outputs.actions is not None
    return outputs.actions[:, 0]


def _usual_actions(trial: Trial) -> Array:
    return actions(trial, usual_sampling(trial))


USUAL = Need(_usual_actions)
"""The chunk that is drawn with the seed and the NFE of the run."""
NEEDS = PREDICTION, USUAL


def legal_actions(task: TaskSpec, actions: Array) -> Array:
    """The nearest `actions[...,A]` that the task allows."""
    legal, discrete = actions.clip(task.action_low, task.action_high), list(task.discrete_actions)
    legal[..., discrete] = legal[..., discrete].round()
    return np.asarray(legal)


def executed(trial: Trial, sampling: Sampling) -> Futures:
    """What follows the chunk, held to the action limits, from the context's saved state."""
    legal = legal_actions(trial.task, actions(trial, sampling))
    # Keyed by content: a deterministic policy's equal chunks are simulated once.
    return trial.shared(_simulate, legal)


def _simulate(trial: Trial, actions: Array) -> Futures:
    return trial.chunk.futures(actions[:, None])


def lacks_effector(setup: Setup) -> str | None:
    return None if _effector(setup.task) else "the task has no position group named effector"


def effector_points(task: TaskSpec, states: Array) -> Array:
    """[...,P,X] from `states[...,D]`."""
    group = _effector(task)
    assert group
    columns = states[..., list(group.indices)]
    return columns.reshape(*states.shape[:-1], -1, len(group.axes or group.indices))


def effector_path(trial: Trial, sampling: Sampling) -> Array:
    """[C,T,P,X]; step 0 is after the first action."""
    return effector_points(trial.task, executed(trial, sampling).states[:, 0])


def distance(points: Array, others: Array) -> Array:
    """[...] between two arrays [...,P,X]: the root mean square over the effector's points."""
    return np.asarray(np.sqrt(np.square(points - others).sum(axis=-1).mean(axis=-1)))


def basis(steps: int, **more: object) -> dict[str, object]:
    """The settings behind a value. `compare` pairs values only if these are equal."""
    return {"steps": steps, **more}


def by_prefix(per_step: Array, **more: object) -> dict[str, Values]:
    """`per_step[C,T]` at the chunk's end, and after each prefix that the chunk reaches."""
    length = per_step.shape[1]
    steps = {"": length, **{str(n): n for n in PREFIXES if n <= length}}
    return {key: Values(per_step[:, n - 1], basis=basis(n, **more)) for key, n in steps.items()}


def _effector(task: TaskSpec) -> StateGroup | None:
    return next((group for group in task.position_groups if group.name == "effector"), None)
