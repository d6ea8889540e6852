"""Corrections of a model's absolute positions, for faults that cancel out between branches."""

from collections.abc import Callable

import attrs
import numpy as np

from wamprobe_core import Array, Case, Finding

from . import _cards as cards
from ._evidence import REMOVED, Cause, best_pairing, try_correction
from ._paths import ComparedPaths

Corrected = Callable[[Array], Array] | Array
"""The corrected paths [C,K,S,D], or a function that fits them to the contexts in a mask [C]."""


def _confirmed(
    case: Case, paths: ComparedPaths, cause: Cause, corrected: Corrected, left: float = 1
) -> list[Finding]:
    """The finding, if the correction works and leaves under the share `left` of the error."""

    def errors(rows: Array) -> tuple[Cause, Array]:
        own = corrected(rows) if callable(corrected) else corrected
        return cause, paths.inner(own - paths.true)

    # However few steps are judged, they are held against standing still over all of them.
    moves = paths.by_step(paths.true - paths.start[:, None, None]).sum(axis=1) * paths.counted
    before = paths.inner(paths.predicted - paths.true)
    tried = try_correction(case, before, errors, moves * np.mean(paths.step_weights))
    works = 1 - tried.removed < left and tried.works
    return [tried.finding(cause, of=paths.named("of"))] if works else []


def misplaced(case: Case, paths: ComparedPaths) -> list[Finding]:
    """The states lack their start, belong to other contexts, or are on another scale."""
    first = attrs.evolve(paths, step_weights=np.arange(paths.scored.shape[2]) == 0)
    still = np.nansum(paths.inner(paths.true - paths.start[:, None, None]))
    # A decoder's slight bias is no fault of wiring, if the effects are right.
    if paths.has_branches and np.nansum(paths.inner(paths.predicted - paths.true)) <= still:
        return _unanchored(case, first)
    return _unanchored(case, first) or _reordered(case, paths) or _rescaled(case, paths, first)


def _unanchored(case: Case, first: ComparedPaths) -> list[Finding]:
    """The first step fits once the present state is added to it."""
    added = first.predicted + first.start[:, None, None]

    def less_one_place(rows: Array) -> Array:
        return np.asarray(added - (added - first.true)[rows, :, 0].mean(axis=(0, 1)))

    origins: dict[str, Corrected] = {"zero, as changes do": added}
    # Where all contexts start alike, a fixed place is only an offset.
    if first.start.var(axis=0).sum() > 2 * first.predicted[:, :, 0].var(axis=0).sum(axis=1).mean():
        origins["one fixed place"] = less_one_place
    for origin, corrected in origins.items():
        fault = f"Its states do not start from the present state, but from {origin}."
        cause = Cause(cards.IGNORES_START, fault, "Adding that state")
        if found := _confirmed(case, first, cause, corrected):
            return found
    return []


def _rescaled(case: Case, paths: ComparedPaths, first: ComparedPaths) -> list[Finding]:
    """A factor and an offset per column, fitted to the first step, put all steps right."""
    fault = "Its states are off by a factor or an offset, from the first step on."
    cause = Cause(cards.STATE_SCALE, fault, "Rescaling each column")

    def fit(rows: Array) -> Array:
        # The mean over branches holds no effect, so a wrong gain cannot pass for a factor. The
        # prediction is regressed on the truth, so that shrinking noise earns nothing.
        own, true = (side[rows, :, 0].mean(axis=1) for side in (paths.predicted, paths.true))
        together = ((true - true.mean(axis=0)) * own).mean(axis=0)
        varies = (true.std(axis=0) > paths.zero.max()) & (together != 0)
        factor = np.divide(true.var(axis=0), together, out=np.ones_like(together), where=varies)
        return np.asarray(factor * (paths.predicted - own.mean(axis=0)) + true.mean(axis=0))

    # With two numbers to fit for each column, it must halve the error and not only its square.
    return _confirmed(case, first, cause, fit) and _confirmed(case, paths, cause, fit, REMOVED**2)


def _reordered(case: Case, paths: ComparedPaths) -> list[Finding]:
    """Stored predictions that belong to other contexts."""
    contexts, _, steps = paths.scored.shape
    if case.setup.answers_again or contexts < case.contexts:
        return []
    # The first step chooses the order, and the effects test it: any scattered starts can be paired.
    own, true = (side[:, :, 0].reshape(contexts, -1) for side in (paths.predicted, paths.true))
    by_start = paths.predicted[best_pairing(true @ own.T)]
    by_branch = paths.predicted.reshape(-1, contexts, *paths.predicted.shape[2:]).swapaxes(0, 1)
    later = attrs.evolve(paths, step_weights=np.arange(steps) > 0)
    for fault, reordered in (
        ("Its contexts are in another order than the truth's.", by_start),
        ("Its rows are in the order of branches first, not of contexts first.", by_branch),
    ):
        cause = Cause(cards.WRONG_ORDER, fault, "Reordering them")
        spoilt = np.nansum(attrs.evolve(paths, predicted=reordered).error) > np.nansum(paths.error)
        if not spoilt and (found := _confirmed(case, later, cause, reordered)):
            return found
    return []


def drifting(case: Case, paths: ComparedPaths) -> list[Finding]:
    """All branches of all contexts share one error."""
    fault = f"It drifts{paths.named('in')}: the same way from every start, whatever the action."
    cause = Cause(cards.NOOP_DRIFT, fault, "Subtracting that drift")
    return _confirmed(case, paths, cause, lambda rows: paths.predicted - paths.shared_error(rows))
