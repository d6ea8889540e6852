"""Corrections of a model's absolute positions, for faults that cancel out between branches."""

import attrs
import numpy as np

from wamprobe_core import Array, Case, Finding

from . import _cards as cards
from ._effects import named
from ._evidence import REMOVED, Cause, Fit, best_pairing, try_correction
from ._paths import ComparedPaths


def _confirmed(
    case: Case,
    paths: ComparedPaths,
    fit: Fit[Cause],
    step_weights: Array | float = 1.0,
    left: float = 1,
) -> Finding | None:
    """`fit` gives corrected paths. They are judged against standing still over all steps."""
    weighted = attrs.evolve(paths, step_weights=step_weights)

    def errors(rows: Array) -> tuple[Cause, Array]:
        cause, corrected = fit(rows)
        return cause, weighted.inner(corrected - paths.true)

    before = weighted.inner(paths.predicted - paths.true)
    still = paths.inner(paths.true - paths.start[:, None, None]) * np.mean(step_weights)
    tried = try_correction(case, before, errors, still)
    return (
        tried.finding(tried.choice, of=named(paths, "of"))
        if 1 - tried.removed < left and tried.works
        else None
    )


def unanchored(case: Case, paths: ComparedPaths) -> Finding | None:
    """The first step fits once the present state is added to it."""
    start, first = paths.start[:, None, None], np.arange(paths.scored.shape[2]) == 0
    fault, remedy = "Its states do not start from the present state, but", "Adding that state"

    def from_zero(_: Array) -> tuple[Cause, Array]:
        cause = Cause(cards.IGNORES_START, f"{fault} from zero, as changes do.", remedy)
        return cause, paths.predicted + start

    def from_one_place(rows: Array) -> tuple[Cause, Array]:
        place = (paths.predicted + start - paths.true)[rows, :, 0].mean(axis=(0, 1))
        cause = Cause(cards.IGNORES_START, f"{fault} from one fixed place.", remedy)
        return cause, paths.predicted + start - place

    # Where all contexts start alike, the second is only an offset.
    varies = (
        paths.start.var(axis=0).sum() > paths.predicted[:, :, 0].var(axis=0).sum(axis=1).mean() * 2
    )
    fits = [from_zero, from_one_place] if varies else [from_zero]
    return next(filter(None, (_confirmed(case, paths, fit, first) for fit in fits)), None)


def rescaled(case: Case, paths: ComparedPaths) -> Finding | None:
    """A factor and an offset per column, fitted to the first step, put all steps right."""
    fault = "Its states are off by a factor or an offset, from the first step on."
    cause = Cause(cards.STATE_SCALE, fault, "Rescaling each column")

    def fit(rows: Array) -> tuple[Cause, Array]:
        # The mean over branches holds no effect, so a wrong gain cannot pass for a factor. The
        # prediction is regressed on the truth, so that shrinking noise earns nothing.
        own, true = (side[rows, :, 0].mean(axis=1) for side in (paths.predicted, paths.true))
        together = ((true - true.mean(axis=0)) * own).mean(axis=0)
        varies = (true.std(axis=0) > paths.zero.max()) & (together != 0)
        factor = np.divide(true.var(axis=0), together, out=np.ones_like(together), where=varies)
        return cause, factor * (paths.predicted - own.mean(axis=0)) + true.mean(axis=0)

    first = np.arange(paths.scored.shape[2]) == 0
    # With two numbers to fit for each column, it must halve the error and not only its square.
    return _confirmed(case, paths, fit, first) and _confirmed(case, paths, fit, left=REMOVED**2)


def drifting(case: Case, paths: ComparedPaths) -> Finding | None:
    """All branches of all contexts share one error."""
    fault = f"It drifts{named(paths, 'in')}: the same way from every start, whatever the action."
    cause = Cause(cards.NOOP_DRIFT, fault, "Subtracting that drift")

    def fit(rows: Array) -> tuple[Cause, Array]:
        return cause, paths.predicted - paths.shared_error(rows)

    return _confirmed(case, paths, fit) if paths.has_branches else None


def other_contexts(case: Case, paths: ComparedPaths) -> Finding | None:
    """Stored predictions that belong to other contexts."""
    contexts, _, steps = paths.scored.shape
    if case.setup.answers_again or contexts < case.contexts:
        return None
    # The first step chooses the order, and the effects test it: any scattered starts can be paired.
    own, true = (side[:, :, 0].reshape(contexts, -1) for side in (paths.predicted, paths.true))
    order = best_pairing(true @ own.T)
    by_branch = paths.predicted.reshape(-1, contexts, *paths.predicted.shape[2:]).swapaxes(0, 1)
    orders = {
        "Its contexts are in another order than the truth's.": paths.predicted[order],
        "Its rows are in the order of branches first, not of contexts first.": by_branch,
    }
    for fault, reordered in orders.items():
        fit = Cause(cards.WRONG_ORDER, fault, "Reordering them"), reordered
        spoilt = np.nansum(attrs.evolve(paths, predicted=reordered).error) > np.nansum(paths.error)
        found = not spoilt and _confirmed(case, paths, lambda _: fit, np.arange(steps) > 0)  # noqa: B023
        if found:
            return found
    return None
