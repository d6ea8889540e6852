"""Actions that do not fit the task's range: how often they are clipped."""

from wamprobe_core import Array, Metric, TaskSpec, Trial, Values

from ._chunks import NEEDS, USUAL, action_card, legal_actions

_OVERSHOOT = 0.05
"""The share of an action's range by which it may pass a limit unnoticed. A sampler that aims at a
limit, as for a gripper, passes it a little."""


def clipped_share(task: TaskSpec, actions: Array) -> Array:
    """[C]: the share of the steps of `actions[C,T,A]` that clipping changes noticeably."""
    excess = abs(actions - legal_actions(task, actions))
    slack = [_OVERSHOOT * (b - a) for a, b in zip(task.action_low, task.action_high, strict=True)]
    share: Array = (excess > slack).any(axis=2).mean(axis=1)
    return share


def _compute(trial: Trial) -> Values:
    return Values(clipped_share(trial.task, USUAL(trial)))


_CARD = action_card(
    name="clipped_actions",
    definition="The share of executed steps in which an action of the model passes the task's "
    "limit by more than 5% of its range, and is clipped.",
    requires=("actions", "simulator"),
    range=(0, 1),
    misleads="Actions that are too small, or wrong within the limits, score 0. A policy that was "
    "trained with clipping may rely on it.",
)
clipped_actions = Metric(_CARD, _compute, needs=NEEDS)
