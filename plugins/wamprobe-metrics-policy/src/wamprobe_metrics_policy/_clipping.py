"""Actions that do not fit the task's range: how often they are clipped, and wrong units."""

import numpy as np

from wamprobe.plugin import Quantity
from wamprobe_core import (
    Array,
    Case,
    Diagnosis,
    Finding,
    Metric,
    MetricCard,
    TaskSpec,
    Trial,
    Values,
)

from . import _chunks

_OVERSHOOT = 0.05
"""The share of an action's range by which it may pass a limit unnoticed. A sampler that aims at a
limit, as for a gripper, passes it a little."""
_OFTEN = 0.25, 0.1
"""A finding needs the share of clipped steps above the first, and its interval above the second."""
_MOST = 0.75, 0.5
"""The same for the share of contexts whose actions look normalised."""
_WIDE, _NORMALISED = 100, 2
"""An action looks normalised if its range is `_WIDE` or more and it stays within `_NORMALISED`."""


def clipped_share(task: TaskSpec, actions: Array) -> Array:
    """[C]: the share of the steps of `actions[C,T,A]` that clipping changes noticeably."""
    excess = abs(actions - actions.clip(task.action_low, task.action_high))
    slack = [_OVERSHOOT * (b - a) for a, b in zip(task.action_low, task.action_high, strict=True)]
    share: Array = (excess > slack).any(axis=2).mean(axis=1)
    return share


def _compute(trial: Trial) -> Values:
    return Values(clipped_share(trial.task, _chunks.actions(trial, _chunks.usual_sampling(trial))))


clipped_actions = Metric(
    MetricCard(
        name="clipped_actions",
        family="Actions",
        definition="The share of executed steps in which an action of the model passes the task's "
        "limit by more than 5% of its range, and is clipped.",
        requires=("actions", "simulator"),
        unit="",
        range=(0, 1),
        direction="lower",
        misleads="Actions that are too small, or wrong within the limits, score 0. A policy that "
        "was trained with clipping may rely on it.",
        reference_order=(),
    ),
    _compute,
    needs=_chunks.NEEDS,
)


def executed_actions(trial: Trial) -> list[Array]:
    """A list to get with `trial.shared`, to which a command appends the actions [C,T,A] it played.

    The diagnosis then reads those, and asks the policy nothing more.
    """
    return []


def _measure(trial: Trial) -> dict[str, Array]:
    """[C]: whether every action with a wide range stays near -1..1 or 0..1."""
    wide = np.subtract(trial.task.action_high, trial.task.action_low) >= _WIDE
    played = trial.shared(executed_actions)
    actions = played[0][:, None] if played else trial.predicted.actions
    assert actions is not None
    small = np.abs(actions[..., wide]) <= _NORMALISED
    return {"normalised": np.asarray(small.all(axis=(1, 2, 3)) & wide.any(), dtype=np.float64)}


def _judge(case: Case) -> list[Finding]:
    return _normalised(case) or _clipped(case)


def _normalised(case: Case) -> list[Finding]:
    small = case.measured["normalised"]
    if not (share := Quantity(small, is_share=True, episodes=case.episodes)).above(*_MOST):
        return []
    task = case.setup.task
    return [
        Finding(
            "actions-normalised",
            f"Its actions stay within ±{_NORMALISED:g}, where the task takes "
            f"{min(task.action_low):g} to {max(task.action_high):g}.",
            {"share of contexts where they do": share.estimate()},
            check_next="Actions are in the task's own units. Undo the policy's normalisation.",
        )
    ]


def _clipped(case: Case) -> list[Finding]:
    if "clipped_actions" not in case.values:
        return []
    share = Quantity(case.values["clipped_actions"], is_share=True, episodes=case.episodes)
    if not share.above(*_OFTEN):
        return []
    return [
        Finding(
            "actions-clipped",
            f"Its actions pass the task's limits in {share.value:.0%} of the steps, so what is "
            "executed is not what it asked for.",
            {"clipped_actions": case.metrics["clipped_actions"]},
            check_next="Actions are in the task's own units. Look for a normalisation that is not "
            "undone, or for positions where the task takes changes.",
        )
    ]


DIAGNOSIS = Diagnosis(_judge, _measure, requires=("actions",), needs=())
