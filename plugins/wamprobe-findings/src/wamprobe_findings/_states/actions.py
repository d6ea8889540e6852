"""Corrections of a model's actions, which only asking it again can try.

Where the dynamics are not linear, no correction of the predicted paths undoes a slip in the
actions. A call is dear, so one branch of a few contexts is asked, and hopeless slips drop out.
"""

import functools
from collections.abc import Callable, Iterator, Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Case, Chunk, Setup, Task, TaskSpec, Trial
from wamprobe_metrics_causal.plugin import positions

from .._corrections import simplest
from .causes import Cause
from .corrections import Tried
from .motion import Motion, Scene, branches, pooled
from .support import Measured

_CONTEXTS = 16
_HEAT = 3
"""Every slip is tried on so many of a chunk's worst contexts, and the promising on the others."""
_FINALISTS = 2
_PROMISING = 0.75
"""The most error that a finalist may have left in the heat, as a share of the model's own."""
_FITS = 0.5
"""The most squared error, as a share of the squared true move, that a corrected model may keep."""
_MOST_SWAPS = 8
Undo = Callable[[Array], Array]
"""Maps the task's actions [C,K,T,A] to those that the model may have wanted."""


def _slips(task: TaskSpec) -> Iterator[tuple[Cause, Undo]]:
    low, high = np.array(task.action_low), np.array(task.action_high)
    bounded = np.isfinite(low) & np.isfinite(high) & (low < high)
    low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
    centre, half, plain = (low + high) / 2, (high - low) / 2, np.eye(task.action_size)
    # A recording's range is only where the robot happened to go.
    origin = 0 * centre if task.recorded else centre
    arm = [column for column in range(task.action_size) if column not in task.gripper_actions]

    def wired(matrix: Array) -> Undo:
        return lambda actions: origin + (actions - origin) @ matrix

    def slip(name: str, text: str) -> Cause:
        return Cause(name, text, "the actions are put right")

    opposite = "It takes its actions with the opposite sign."
    yield slip("reversed-effect", opposite), wired(plain * (1 - 2 * plain[arm].sum(axis=0)))
    for i in range(task.action_size) if len(arm) > 1 else task.gripper_actions:
        text = f"Its axes are mixed up: the sign of action column {i} is flipped."
        yield slip("mixed-axes", text), wired(plain * (1 - 2 * plain[i]))
    # Neighbours are the likeliest to be confused.
    pairs = sorted(((i, j) for i in arm for j in arm if i < j), key=lambda pair: pair[1] - pair[0])
    for i, j in pairs[:_MOST_SWAPS]:
        text = f"Its axes are mixed up: action columns {i} and {j} are swapped."
        step = plain[i] - plain[j]
        yield slip("mixed-axes", text), wired(plain - np.outer(step, step))
    if centre.any() or (half != 1).any():
        text = "It fits once its actions are normalised, from the task's range to between -1 and 1."
        yield slip(_by_size(half.mean()), text), lambda actions: (actions - centre) / half
    for factor in 4, 1 / 4:
        text = f"It fits once its actions are multiplied by about {factor:g}."
        yield slip(_by_size(1 / factor), text), wired(factor * plain)
    if task.horizon > 1:
        text = "It takes each action 1 step late."
        later = np.minimum(np.arange(task.horizon) + 1, task.horizon - 1)
        yield slip("time-offset", text), lambda actions: actions[:, :, later]
        text = "It fits once its actions are added up: it takes relative actions for absolute ones."
        yield slip("relative-actions", text), functools.partial(np.cumsum, axis=2)
    if task.horizon > 1 and task.recorded:
        text = "It fits once it is given the changes of its actions: it takes targets for moves."
        yield slip("relative-actions", text), lambda a: np.diff(a, axis=2, prepend=a[:, :, :1])


def _by_size(size: float) -> str:
    return "strong-effect" if size > 1 else "weak-effect"


def _chosen(episodes: Sequence[object] | Array | None, count: int) -> Array:
    """[count]: the contexts to ask about. Neighbours from one episode would be one sample."""
    labels = np.arange(count) if episodes is None else np.asarray(episodes)[:count]
    is_new = np.r_[True, labels[1:] != labels[:-1]]
    return np.asarray(is_new & (is_new.cumsum() <= _CONTEXTS))


def _chosen_of(task: Task, indices: Array) -> Array:
    """[C]: which of these contexts are asked about."""
    count = int(indices.max()) + 1
    return np.asarray(_chosen(task.episodes(np.arange(count)), count)[indices])


def can_ask(trial: Trial) -> bool:
    is_due = not trial.sample and _chosen_of(trial.chunk.task, trial.chunk.indices).any()
    return bool(is_due) and _takes_any_actions(trial.setup)


def _takes_any_actions(setup: Setup) -> bool:
    if setup.sees_truth and setup.lacks(["simulator"]):  # It could only look up the candidates.
        return False
    return not setup.lacks(["action_conditioned", "callable"])


def measure(trial: Trial, scene: Scene | None) -> dict[str, Array]:
    """[C,2+slips]: the lead group's squared true move, its error, and its error without each slip.

    They are NaN where the model was not asked, as it is not without a `scene`.
    """
    undos = [undo for _, undo in _slips(trial.task)] if trial.task.action_size else []
    errors = np.full((len(trial.chunk), 2 + len(undos)), np.nan)
    if scene is None:
        return {"errors": errors}
    lead = scene.lead
    rows = np.flatnonzero(_chosen_of(trial.chunk.task, trial.chunk.indices) & (lead.counted == 1))
    # A slip shows best where the model is most wrong, and not at all under the no-op.
    misses = np.square(lead.predicted - lead.true).sum(axis=(2, 3))
    if (noop := trial.chunk.candidates.noop) is not None:
        misses[branches(trial) == noop[:, None]] *= not lead.has_branches
    branch = misses.argmax(axis=1)
    true = lead.true[np.arange(len(branch)), branch]
    origin = lead.true[:, :, :1].mean(axis=1) if lead.start is None else lead.start[:, None]
    errors[rows, 0] = np.square(true - origin)[rows].sum(axis=(1, 2))
    errors[rows, 1:] = misses.max(axis=1, keepdims=True)[rows]

    def ask(some: Array, slip: int) -> None:
        paths = _answer(trial, lead, some, branch[some], undos[slip])
        errors[some, 2 + slip] = np.square(paths - true[some]).sum(axis=(1, 2))

    scales = errors[:, 0] + errors[:, 1]
    worst_first = rows[(errors[rows, 0] / (scales[rows] + 1e-300)).argsort(kind="stable")]
    heat, others = np.sort(worst_first[:_HEAT]), np.sort(worst_first[_HEAT:])
    for slip in range(len(undos)) if heat.size else ():
        ask(heat, slip)
    own, *totals = (errors[heat, 1:] / (scales[heat, None] + 1e-300)).sum(axis=0)
    for slip in np.argsort(totals, kind="stable")[:_FINALISTS].tolist():
        if others.size and totals[slip] < _PROMISING * own:
            ask(others, slip)
    return {"errors": errors}


def _answer(trial: Trial, lead: Motion, rows: Array, branch: Array, undo: Undo) -> Array:
    """The lead group's path [c,S,D] for one branch in each of the contexts at `rows`."""
    query = trial.chunk.shared(Chunk.select, rows).query(nfe=trial.query.nfe)
    picked = np.arange(len(rows))[:, None], branches(trial)[rows, branch][:, None]
    query = attrs.evolve(query, actions=undo(query.actions[picked]), names=query.names[picked])
    states = trial.model.ask(query).states
    assert states is not None
    (group,) = (group for group in positions(trial.setup) if group.name == lead.name)
    return pooled(states[:, 0], group)


def correction(case: Case, scene: Scene, measured: Measured) -> Tried | None:
    """The slip whose undoing removes most of the error, if the model was asked."""
    table = np.where(scene.whole.kept[:, None], measured["errors"], np.nan)
    true, before, *after = table.T
    # Chunks in which it was right were not asked, and a correction might spoil them.
    due = scene.lead.counted[_chosen(case.episodes, len(before))]
    if not after or np.isfinite(before).sum() < np.nansum(due) / 2:
        return None
    # No context may outweigh the others among so few.
    scale = true + before
    members = {
        cause: left / scale for (cause, _), left in zip(_slips(case.setup.task), after, strict=True)
    }
    found = simplest([scene.whole.tried(before / scale, members)])
    return found if found and np.nansum(found.after) < _FITS * np.nansum(true / scale) else None
