"""Whether the numbers can be believed: a broken truth, a leak of it, and rollouts that blow up."""

from collections.abc import Sequence

import numpy as np

from wamprobe_core import Array, Case, Finding
from wamprobe_core.plugin import listed
from wamprobe_metrics_causal.plugin import ROUNDING, length

from . import _cards as cards
from ._evidence import (
    NEGLIGIBLE,
    REMOVED,
    exceeds,
    in_contexts,
    interval,
    mean,
    ratios,
    shown,
)
from ._paths import FIRST_STEPS, ComparedPaths, with_start

_JUMP = 5
"""A jump is this many times longer than the second-longest step of nine in ten branches."""
_BLOWN_UP = 10
"""A rollout diverges if its error is this many times both the usual error and the true move."""


def broken_truth(case: Case, paths: ComparedPaths) -> tuple[Array, list[Finding]]:
    """The contexts [C] whose recorded truth is implausible, if they hold most of the error."""
    actions, none = case.measured["actions"], np.zeros(len(paths.start), bool)
    if not case.setup.task.recorded or paths.truth.shape[2] < 3:
        return none, []
    goes_on = paths.scored.repeat(paths.stride, axis=2)[:, :, 1:] > 0
    steps, changes = (length(np.diff(x, axis=2)) * goes_on for x in (paths.truth, actions))
    usual = np.quantile(np.sort(steps, axis=2)[:, :, -2], 0.9)
    # One large action makes two changes, so the third largest is a usual one.
    commanded = changes > _JUMP * np.sort(changes, axis=2)[:, :, -3:].min(axis=2, keepdims=True)
    still, moves, effort = steps == 0, steps > paths.zero[:, None, None], length(actions[:, :, 1:])
    pauses = effort[:, :, 1:-1] < np.minimum(effort[:, :, :-2], effort[:, :, 2:]) / 2
    stutters = still[:, :, 1:-1] & moves[:, :, :-2] & moves[:, :, 2:] & ~pauses
    # A robot may truly reach its target in one step, but then even a poor model does.
    early, late = np.sqrt(paths.by_step(paths.predicted_effects)[:, [0, -1]].T)
    flat = still.all(axis=(1, 2)) & goes_on.any(axis=(1, 2)) & (late > 2 * early)
    idle = flat & np.isnan(paths.counted) & (actions != actions[:, :1]).any(axis=(1, 2, 3))
    kinds = {
        "jumps, as at a reset,": ((steps > _JUMP * usual) & ~commanded).any(axis=(1, 2))
        & (usual > 0),
        "repeats one step": stutters.any(axis=(1, 2)) | (flat & (paths.counted == 1)),
        "stands still against its actions": idle & (idle.sum() < (~idle).sum()),
    }
    broken = np.any(list(kinds.values()), axis=0)
    errors = paths.by_step(paths.predicted - paths.true).sum(axis=1)
    others = NEGLIGIBLE * mean(paths.baseline) if broken.all() else errors[~broken].mean()
    if not others < (1 - REMOVED) * errors.mean():
        return none, []
    how = " or ".join(kind for kind, marked in kinds.items() if marked.any())
    return broken, [in_contexts(case, cards.BROKEN_TRUTH, f"The truth {how}", broken)]


def diverging(case: Case, paths: ComparedPaths) -> tuple[Array, list[Finding]]:
    """The contexts [C] that are not finite, or whose error dwarfs the others' and the true move."""
    errors = paths.by_step(paths.predicted - paths.true).max(axis=1)
    reach = paths.by_step(paths.true - paths.start[:, None, None]).max(axis=1)
    usual = np.maximum(reach, max(np.median(reach), np.median(errors)))
    blown = ((errors > _BLOWN_UP**2 * usual) & (usual > 0)) | (case.measured["diverged"] > 0)
    if not blown.any():
        return blown, []
    return blown, [in_contexts(case, cards.DIVERGES, "Its rollouts diverge", blown)]


def _unexplained(paths: ComparedPaths, targets: Array, *inputs: Array) -> Array:
    """[C]: what no linear function of `inputs[C,K,S,...]` explains of `targets[C,K,S,D]`."""
    table = np.concatenate([*inputs, np.ones_like(targets[..., :1])], axis=-1)
    scored = paths.scored > 0
    return paths.inner(targets - table @ np.linalg.lstsq(table[scored], targets[scored], None)[0])


def _taken(case: Case, paths: ComparedPaths) -> Array:
    """[C,K,S,F]: the actions of each predicted step, with a column for each category."""
    actions = case.measured["actions"]
    for column in case.setup.task.discrete_actions:
        categories = actions[..., [column]] == np.unique(actions[..., column])
        actions = np.concatenate([actions, categories], axis=-1)
    return actions.reshape(*paths.scored.shape, paths.stride * actions.shape[3])


def copied(case: Case, groups: Sequence[ComparedPaths]) -> list[Finding]:
    """Some steps of some groups equal a recorded truth that no simple formula gives."""
    setup = case.setup  # A model that is asked sees no true step.
    if setup.answers_again or setup.sees_truth or not setup.task.recorded or setup.task.analytic:
        return []
    parts, evidence = [], {}
    for paths in (paths for paths in groups if paths.name):
        rounding = np.square(ROUNDING * np.abs(paths.true).max(axis=(1, 2, 3)))[:, None]
        moving = paths.by_step(paths.true_effects) * NEGLIGIBLE**2 > rounding
        equal = np.where(moving, paths.by_step(paths.predicted - paths.true) <= rounding, np.nan)
        steps = [step for step, same in enumerate(equal.T) if exceeds(case, 1, same, share=True)]
        if not steps:
            continue
        before = with_start(paths.true, paths.start)[:, :, :-1]
        missed = _unexplained(paths, paths.true, before, _taken(case, paths))
        if np.nansum(missed) > ROUNDING * np.nansum(paths.inner(paths.true - before)):
            last = steps[-1]
            until = f" up to step {(last + 1) * paths.stride}" if 0 in equal[:, last:] else ""
            parts.append(f"{paths.name!r}{until}")
            label = f"share of contexts where {paths.name!r} is exact"
            evidence[label] = shown(case, equal[:, last], share=True)
    if not parts:
        return []
    text = f"Its predictions equal the truth to the last digit, for {listed(parts)}."
    return [Finding(cards.TRUTH_LEAK, text, evidence)]


def teacher_forced(case: Case, paths: ComparedPaths) -> list[Finding]:
    """Its errors recur and yet never add up, as each step starts from the true previous state."""
    steps, taken = paths.scored.shape[2], _taken(case, paths)
    if case.setup.answers_again or steps < FIRST_STEPS or not taken.size:
        return []
    if paths.groups[0].kind != "position":  # The errors of a damped velocity need not add up.
        return []
    errors = paths.predicted_effects - paths.true_effects
    if not paths.has_branches:  # A constant offset recurs too, and never grows.
        errors = errors - paths.shared_error(paths.counted == 1)
    moves = np.diff(paths.true_effects, axis=2, prepend=0)
    # The products of neighbouring steps hold the error that recurs, and no sampling noise.
    recurring = paths.by_step(errors, np.roll(errors, 1, axis=2)) * paths.counted[:, None]
    first, last, sizes = recurring[:, 1], recurring[:, -1], paths.by_step(moves)
    if interval(case, *ratios(first, sizes[:, 0]))[0] <= 0:
        return []
    growth = np.nansum(last) / np.nansum(first)
    if_added_up = steps * (steps - 1) / 2 * max(1, sizes[:, -1].sum() / sizes[:, 0].sum())
    own, true = (
        _unexplained(paths, paths.predicted, taken, with_start(side, paths.start)[:, :, :-1])
        for side in (paths.predicted, paths.true)
    )
    follows_truth = interval(case, *ratios(own - true, own))[0] > 0
    if not (follows_truth and growth < (1 - REMOVED) * if_added_up):
        return []
    text = (
        "Each step seems to start from the true previous state, as under teacher forcing: its "
        "errors recur from step to step, and yet they never add up."
    )
    label = "recurring squared error at the last step, over that at the first"
    return [Finding(cards.TRUTH_LEAK, text, {label: shown(case, *ratios(last, abs(first)))})]
