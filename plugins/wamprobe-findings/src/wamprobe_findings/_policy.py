"""Actions that do not fit the task's range."""

import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Trial

from ._evidence import Quantity

_OFTEN = 0.25, 0.1
"""A finding needs the share of clipped steps above the first, and its interval above the second."""
_MOST = 0.75, 0.5
"""The same for the share of contexts whose actions look normalised."""
_WIDE, _NORMALISED = 100, 2
"""An action looks normalised if its range is `_WIDE` or more and it stays within `_NORMALISED`."""


def _measure(trial: Trial) -> dict[str, Array]:
    """[C]: whether every action with a wide range stays near -1..1 or 0..1."""
    wide = np.subtract(trial.task.action_high, trial.task.action_low) >= _WIDE
    if not wide.any():
        return {"normalised": np.zeros(len(trial.chunk))}
    actions = trial.predicted.actions
    assert actions is not None
    small = np.abs(actions[..., wide]) <= _NORMALISED
    return {"normalised": np.asarray(small.all(axis=(1, 2, 3)), dtype=np.float64)}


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
