"""The findings on policies and on control: actions that do not fit, idle tasks and optimism."""

import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Trial

from . import _cards as cards
from ._evidence import exceeds, interval, mean, shown

_OFTEN = 0.25
"""The share of a policy's steps that must be clipped."""
_WIDE, _NORMALISED = 100, 2
"""Actions look normalised if their range is `_WIDE` or more and they stay within `_NORMALISED`."""
_SMALL_EFFECT = 0.6
"""A mean difference below this many standard deviations does not tell two controllers apart."""
_NOTABLE = 0.05
"""The least optimism that is worth a finding."""


def _measure_actions(trial: Trial) -> dict[str, Array]:
    """[C]: whether every action with a wide range stays near -1..1 or 0..1."""
    wide = np.subtract(trial.task.action_high, trial.task.action_low) >= _WIDE
    if not wide.any():  # Then a policy in closed loop is not asked again.
        return {"normalised": np.zeros(len(trial.chunk))}
    assert trial.predicted.actions is not None
    small = np.abs(trial.predicted.actions[..., wide]) <= _NORMALISED
    return {"normalised": small.all(axis=(1, 2, 3)).astype(float)}


def _judge_actions(case: Case) -> list[Finding]:
    task, small = case.setup.task, case.measured["normalised"]
    if exceeds(case, 1 - _OFTEN, small, share=True):
        limits = f"{min(task.action_low):g} to {max(task.action_high):g}"
        text = f"Its actions stay within ±{_NORMALISED}, where the task takes {limits}."
        evidence = {"share of contexts where they do": shown(case, small, share=True)}
        return [Finding(cards.ACTIONS_NORMALISED, text, evidence)]
    clipped = case.values.get("clipped_actions")
    if clipped is None or not exceeds(case, _OFTEN, clipped, share=True):
        return []
    text = (
        f"Its actions pass the task's limits in {mean(clipped):.0%} of the steps, so what is "
        "executed is not what it asked for."
    )
    return [
        Finding(cards.ACTIONS_CLIPPED, text, {"clipped_actions": case.metrics["clipped_actions"]})
    ]


def _judge_task(case: Case) -> list[Finding]:
    if not {"simulator", "random"} <= case.baselines.keys():
        return []
    best, random = (case.baselines[row]["closed_loop_return"] for row in ("simulator", "random"))
    low, high = interval(case, best - random)
    if low > 0 or high > _SMALL_EFFECT * np.std(best - random):
        return []
    text = (
        "The simulator's own planner does no better than random choices here, so matching it says "
        "nothing about the model."
    )
    evidence = {"the simulator's return minus that of random": shown(case, best - random)}
    return [Finding(cards.UNINFORMATIVE_TASK, text, evidence)]


def _judge_optimism(case: Case) -> list[Finding]:
    optimism = mean(case.values["optimism"])
    low, high = interval(case, case.values["optimism"])
    if abs(optimism) < _NOTABLE or low <= 0 <= high:
        return []
    evidence = {"optimism": case.metrics["optimism"]}
    how_much = f"the policies' success by {100 * abs(optimism):.0f} percentage points"
    if optimism < 0:
        return [Finding(cards.PESSIMISTIC, f"It understates {how_much}.", evidence)]
    evidence["false_success"] = false = case.metrics["false_success"]
    shows = f"shows {false.value:.0%} of the episodes that truly fail as successes"
    return [Finding(cards.OPTIMISTIC, f"It overstates {how_much}, and {shows}.", evidence)]


ACTIONS = Diagnosis(_judge_actions, _measure_actions, requires=("actions",), needs=())
TASK = Diagnosis(_judge_task, needs=())
OPTIMISM = Diagnosis(_judge_optimism, needs=())
