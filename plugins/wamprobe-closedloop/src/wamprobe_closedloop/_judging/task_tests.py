"""Refuses a task whose own `succeeds` or `observe` would be taken for a fault of the model."""

import numpy as np

from wamprobe_core import Array, Chunk, Contexts, Task, UsageError
from wamprobe_core.plugin import Observing, SuccessTest, blame, checked_success

from .._playing import Episodes

_BORDERLINE = 0.02
"""The share of episodes on which the two tests of success may differ through rounding."""


def check_shapes(task: Task, contexts: Contexts) -> None:
    """Check the shapes that `succeeds` and `observe` give on a few true states."""
    name, states = f"task {task.spec.name!r}", np.tile(contexts.state[:, None, None], (1, 3, 4, 1))
    with blame(name):
        if task.defines("succeeds"):
            checked_success(task.using(SuccessTest).succeeds(states, contexts.goal), states)
        wanted = [contexts.observation, contexts.proprio]
        seen = task.using(Observing).observe(contexts.state) if task.defines("observe") else wanted
    if list(map(np.shape, seen)) != (shapes := list(map(np.shape, wanted))):
        raise UsageError(
            f"{name}: observe() must give the observations and the proprioception, here a pair of "
            f"the shapes {shapes[0]} and {shapes[1]}"
        )


def check_success_test(chunk: Chunk, true: Episodes, known: Array) -> None:
    """Check `succeeds` on `known[N,S,D]`: the true states, with only what the model can give."""
    goal = np.tile(chunk.contexts.goal, (len(known) // len(chunk), 1))
    name, played = chunk.task.spec.name, np.arange(known.shape[1]) < true.lengths[:, None]
    with blame(f"task {name!r}"), np.errstate(invalid="ignore"):
        steps = np.asarray(chunk.task.using(SuccessTest).succeeds(known[:, None], goal), bool)[:, 0]
    if (differing := (steps & played).any(axis=1) != true.success).mean() > _BORDERLINE:
        raise UsageError(
            f"task {name!r}: on {differing.sum()} of {len(known)} true episodes, succeeds() "
            "differs from the simulator's own success. The two must agree, and succeeds() may "
            "read only what the model predicts"
        )
