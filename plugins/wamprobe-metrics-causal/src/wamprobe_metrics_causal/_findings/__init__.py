"""The causal pack's findings. Each module measures its own evidence and judges it."""

import numpy as np

from wamprobe import Array, Case, Diagnosis, Finding, Setup, Trial

from .._spaces import LATENTS, SPACES, STATES, Space, judged
from . import axes, columns, drift, informative, leaks, response, size, start, timing
from .support import Measured, prefixed, too_few, under

_FEWEST_CONTEXTS = 8
_ON_STATES = {
    "start": start,
    "axes": axes,
    "columns": columns,
    "size": size,
    "timing": timing,
    "drift": drift,
}


def _spaces(setup: Setup) -> list[Space]:
    return [space for space in SPACES if not (setup.lacks([space.noun]) or space.skip(setup))]


def _measure(trial: Trial) -> dict[str, Array]:
    spaces = _spaces(trial.setup)
    measured = prefixed("task", informative.measure_returns(trial))
    if STATES in spaces:
        STATES.effects(trial)  # Cheap, unlike frames and latents, which wait for a metric.
        for name, module in _ON_STATES.items():
            measured |= prefixed(name, module.measure(trial))
    for space in spaces:
        measured |= prefixed(space.noun, response.measure(space, trial))
    if LATENTS in spaces:
        measured |= prefixed(LATENTS.noun, informative.measure_collapse(trial))
    if spaces and not trial.setup.lacks(["action_conditioned", "callable"]):
        measured |= prefixed("leaks", leaks.measure(trial, next(iter(judged(trial)), None)))
    return measured


def _judge_states(case: Case) -> list[Finding]:
    """A cause that accounts for the other measurements ends the search."""
    setup, measured = case.setup, case.measured
    if unanchored := start.judge(under("start", measured)):
        # Later steps have lost the earlier ones, so only the first shows that actions are read.
        if timing.responds_at_once(under("timing", measured)):
            return unanchored
        return unanchored + [f for f in response.judge(STATES, case) if f.id == "ignores-actions"]
    if miswired := axes.judge(setup, under("axes", measured)):
        return miswired
    if miswired := columns.judge(setup.task, under("columns", measured)):
        return miswired
    sizes = size.Sizes(setup, under("size", measured))
    frozen = sizes.frozen()
    if shifted := timing.judge(setup, under("timing", measured)):
        return shifted + frozen
    if not frozen and (blind := response.judge(STATES, case)):
        return blind
    found = frozen + sizes.misjudged() + drift.judge(under("drift", measured))
    return found or sizes.unsettled()


def _judge(case: Case) -> list[Finding]:
    if case.setup.task.branches < 2:
        return []
    if case.contexts < _FEWEST_CONTEXTS:
        return [
            too_few(
                f"A verdict on how it follows the action needs at least {_FEWEST_CONTEXTS} "
                f"contexts, and this run has {case.contexts}."
            )
        ]
    found = leaks.judge(case.setup, under("leaks", case.measured))
    spaces = [space for space in _spaces(case.setup) if _was_measured(space, case.measured)]
    for space in spaces:
        evidence = under(space.noun, case.measured)
        if space is LATENTS and (collapsed := informative.judge_collapse(evidence)):
            found += collapsed
        elif obstacle := informative.judge_futures(space, evidence):
            # Later kinds of output add nothing by saying that they cannot be judged.
            found += obstacle if space is spaces[0] else []
        else:
            found += _judge_states(case) if space is STATES else response.judge(space, case)
    if any(f.id != "too-few-contexts" and not leaks.is_noise(case.setup, f.id) for f in found):
        found = [finding for finding in found if finding.id != "too-few-contexts"]
    found += informative.judge_returns(under("task", case.measured))
    first_of_each: dict[str, Finding] = {}
    for finding in found:
        first_of_each.setdefault(finding.id, finding)
    return list(first_of_each.values())


def _was_measured(space: Space, measured: Measured) -> bool:
    return not np.isnan(under(space.noun, measured)["separated"]).all()


DIAGNOSIS = Diagnosis(_judge, _measure, contexts=512)
