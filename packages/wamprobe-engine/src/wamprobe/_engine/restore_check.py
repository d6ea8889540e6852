"""Checks that every branch really starts from the same state."""

from collections.abc import Iterator

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Futures, SimulatorTask, Task
from wamprobe_core.plugin import CheckError, before_end, blame, hold_last


def check_restore(task: Task, seed: int = 0, contexts: int | None = None) -> None:
    """Compare restored branches with runs that were never interrupted.

    Repeating a branch is not enough: a snapshot that misses something can repeat perfectly.
    Without `contexts`, this is the short form that runs before every evaluation.
    """
    if "simulator" not in task.spec.provides:
        return
    count = contexts or (4 if task.spec.chunk_size >= 8 else 1)
    chunk = Chunk.make(task, seed, range(count))
    restored = chunk.truth
    rows = np.arange(count)
    # A different branch per context, and never the no-op, which hides the most.
    branch = (restored.states.shape[1] - 1 - rows) % restored.states.shape[1]
    if chunk.candidates.noop is not None:
        branch = np.where(branch == chunk.candidates.noop, branch - 1, branch)
    actions = chunk.candidates.actions[rows, branch][:, None]
    with blame(f"task {task.spec.name!r}"):
        straight = task.uninterrupted(chunk.indices, chunk.contexts.seeds, actions)
    if straight.terminated is not None:  # Hold the last state, as a chunk does.
        states = hold_last(straight.states, before_end(straight.terminated))
        straight = attrs.evolve(straight, states=states)
    require_same(chunk, chunk.futures(actions), straight, "the run that was never interrupted")


def require_same(chunk: Chunk, restored: Futures, other: Futures, what: str) -> None:
    """Refuse the task if two futures differ, naming the field."""
    # Vectorised tasks may round differently in another batch shape; a simulator may not.
    rounding = 0.0 if isinstance(chunk.task, SimulatorTask) else 1e-12
    for name, ours, theirs in _fields(chunk.task, restored, other):
        difference = np.abs(ours.astype(np.float64) - theirs)
        # Rewards are only read off the state, and some are summed in no fixed order (PushT's).
        slack = 1e-12 if ours is restored.returns or ours is restored.rewards else rounding
        if (bad := ~(difference <= slack * np.abs(ours).max(initial=0))).any():
            where = np.argwhere(bad)[0]
            step = f" from step {where[2]}" if len(where) > 2 else ""
            raise CheckError(
                f"task {chunk.task.spec.name!r} does not restore exactly: in context "
                f"{chunk.ids[where[0]]}, {name} differs from {what}{step}, by up to "
                f"{np.nanmax(difference):.3g}. Its snapshot misses some state, or it draws "
                "random numbers that the context's seed does not decide"
            )


def _fields(task: Task, ours: Futures, theirs: Futures) -> Iterator[tuple[str, Array, Array]]:
    for group in task.spec.state_groups:
        columns = list(group.indices)
        name = f"the state group {group.name!r}"
        yield name, ours.states[..., columns], theirs.states[..., columns]
    for name, array in attrs.asdict(ours, recurse=False).items():
        if isinstance(array, np.ndarray) and getattr(theirs, name) is not None:
            yield f"the field {name!r}", array, getattr(theirs, name)
    for view in ours.frames.keys() & theirs.frames.keys():
        yield f"the camera {view.camera!r}", ours.frames[view], theirs.frames[view]
