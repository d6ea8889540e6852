"""The causal pack's findings: what each kind of output is examined for, and in which order."""

from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Setup, Trial, View
from wamprobe_core.plugin import PREDICTION, Need
from wamprobe_metrics_causal._probes import ask_all, sees_change
from wamprobe_metrics_causal.plugin import LATENTS, SPACES, STATES, Space, lacks_positions

from . import informative, leaks, positions, response
from .support import FEWEST_CONTEXTS, Measured, judged, prefixed, too_few, under

_FOLLOWS = 0.6
"""A reader's branch identification that is surely above this beats chance."""


def _spaces(setup: Setup) -> list[Space]:
    return [space for space in SPACES if not (setup.lacks([space.noun]) or space.skip(setup))]


def _probed(trial: Trial) -> Space | None:
    """The output in which leaks are sought. Frames and latents need a truth that was rendered."""
    return _first_usable(trial.setup, trial.chunk.views, judged(trial))


def _first_usable(setup: Setup, views: Sequence[View], spaces: Sequence[Space]) -> Space | None:
    is_rendered = setup.views and set(setup.views) <= set(views)
    usable = (s for s in _spaces(setup) if s is STATES or is_rendered or s in spaces)
    return None if setup.lacks(["action_conditioned", "callable"]) else next(usable, None)


def _probe(trial: Trial) -> None:
    """A leak passes for other faults, so the probes are asked whichever metrics were chosen."""
    if _probed(trial):
        ask_all(trial)


def _sees_change(trial: Trial) -> bool:
    return bool(_probed(trial)) and trial.shared(sees_change)


def _measure(trial: Trial) -> dict[str, Array]:
    spaces = _spaces(trial.setup)
    measured = prefixed("task", informative.measure_returns(trial))
    measured |= prefixed("leaks", leaks.measure(trial, _probed(trial)))
    if _has_positions(trial.setup):
        measured |= prefixed("positions", positions.measure(trial))
    if STATES in spaces:
        STATES.effects(trial)  # Cheap, unlike frames and latents, which wait for a metric.
    for space in spaces:
        measured |= prefixed(space.noun, response.measure(space, trial))
    if LATENTS in spaces:
        measured |= prefixed(LATENTS.noun, informative.measure_collapse(trial))
    return measured


def _has_positions(setup: Setup) -> bool:
    return not (setup.lacks(["states"]) or lacks_positions(setup))


def _judge_states(case: Case) -> list[Finding]:
    if not _has_positions(case.setup):
        return []
    return positions.judge(attrs.evolve(case, measured=under("positions", case.measured)))


def _judge_overlap(space: Space, case: Case) -> list[Finding]:
    """Overlap supports no finding where a reader shows that the motion follows the action."""
    overlaps = tuple(f"{other.prefix}branch_identification" for other in SPACES)
    for key, seen in case.metrics.items():
        is_read = key.endswith("_branch_identification") and key not in overlaps
        if is_read and seen.ci and seen.ci[0] > _FOLLOWS:
            return []
    return [attrs.evolve(found, about=space.noun) for found in response.judge(space, case)]


def _judge(case: Case) -> list[Finding]:
    if case.setup.task.branches < 2:
        enough = _has_positions(case.setup) and case.contexts >= FEWEST_CONTEXTS
        return _judge_states(case) if enough else []
    if case.contexts < FEWEST_CONTEXTS:
        return [
            too_few(
                f"A verdict on how it follows the action needs at least {FEWEST_CONTEXTS} "
                f"contexts, and this run has {case.contexts}."
            )
        ]
    found = leaks.judge(case, under("leaks", case.measured))
    spaces = [space for space in _spaces(case.setup) if _was_measured(space, case.measured)]
    for space in spaces:
        evidence = under(space.noun, case.measured)
        if space is LATENTS and (collapsed := informative.judge_collapse(evidence)):
            found += collapsed
        elif obstacle := informative.judge_futures(space, evidence):
            # Later kinds of output add nothing by saying that they cannot be judged.
            found += obstacle if space is spaces[0] else []
        else:
            found += _judge_states(case) if space is STATES else _judge_overlap(space, case)
    if any(f.id != "too-few-contexts" and not leaks.is_noise(case.setup, f.id) for f in found):
        found = [finding for finding in found if finding.id != "too-few-contexts"]
    found += informative.judge_returns(case, under("task", case.measured))
    first_of_each: dict[str, Finding] = {}
    for finding in found:
        first_of_each.setdefault(finding.id, finding)
    return list(first_of_each.values())


def _was_measured(space: Space, measured: Measured) -> bool:
    return not np.isnan(under(space.noun, measured)["separated"]).all()


_PROBING = Need(_probe, probe=True, sees_change=_sees_change)
DIAGNOSIS = Diagnosis(_judge, _measure, needs=(PREDICTION, _PROBING), contexts=256)
