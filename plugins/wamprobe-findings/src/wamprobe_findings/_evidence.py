"""The one standard of evidence: a cause is named only if undoing it works on other contexts."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Generic, TypeVar

import attrs
import numpy as np

from wamprobe_core import Array, Case, Estimate, Finding, FindingCard
from wamprobe_core.plugin import MIN_SAMPLES, listed

LEVEL = 0.99
"""The level of the intervals that decide. It is above 95%, as several claims are tried."""
REMOVED = 0.5
"""The share of the error that a correction must remove."""
GOOD = 0.5
"""The most error that a corrected model may keep, as a share of that of predicting no change."""
NEGLIGIBLE = 0.01
"""An error below this share of that of predicting no change needs no explanation."""
_FOLDS = 5
_ALL_ORDERS_UP_TO = 6
T = TypeVar("T")
Fit = Callable[[Array], tuple[T, Array]]
"""Fits a correction to the contexts in a mask [C], and gives it with all contexts' errors [C]."""


def mean(values: Array, weights: Array | None = None) -> float:
    """The weighted mean of the `values[C]` that are not NaN, or NaN."""
    weights = np.where(np.isnan(values), 0.0, 1.0 if weights is None else weights)
    return float(np.nansum(values * weights) / weights.sum()) if weights.any() else np.nan


def ratios(top: Array, bottom: Array) -> tuple[Array, Array]:
    """The values and the weights [C] of a ratio of sums."""
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0), bottom


def exceeds(
    case: Case, limit: float, values: Array, weights: Array | None = None, share: bool = False
) -> bool:
    """Whether the mean of `values[C]` reaches `limit`, and is surely above half of it."""
    if not mean(values, weights) >= limit:
        return False
    return interval(case, values, weights, share)[0] > limit / 2


def interval(
    case: Case, values: Array, weights: Array | None = None, share: bool = False
) -> tuple[float, float]:
    """The interval that decides a claim. With too few contexts or episodes it has no ends."""
    bounds = (0, 1) if share else (None, None)
    found = case.estimate(values, weights, bounds=bounds, bounded=share, level=LEVEL)
    return found.ci if found.ci and found.n >= MIN_SAMPLES else (-np.inf, np.inf)


def shown(case: Case, values: Array, weights: Array | None = None, share: bool = False) -> Estimate:
    """The estimate for a finding's evidence. It counts only the contexts that have a value."""
    found = case.estimate(values, weights, bounds=(0, 1) if share else (None, None), bounded=share)
    return attrs.evolve(found, undefined=0)


@attrs.frozen(eq=False)
class Cause:
    """The fault that is reported if a correction works."""

    card: FindingCard
    fault: str
    """A sentence that says what is wrong."""
    remedy: str
    """What was tried, as the subject of "cuts the error by 92%"."""


@attrs.frozen(eq=False)
class Correction(Generic[T]):
    """A correction with its errors [C], which are NaN in the contexts that did not test it."""

    case: Case
    choice: T
    before: Array
    after: Array
    """Each context's error under a correction that was chosen without it."""
    baseline: Array
    """The error of predicting no change."""
    squared: bool = True
    """Whether the errors are squares."""

    @property
    def removed(self) -> float:
        """The share of the error that it removes."""
        return 1 - mean(*ratios(self.after, self.before))

    @property
    def left(self) -> float:
        """The corrected error, as a share of the error of predicting no change."""
        tested = ~np.isnan(self.after)
        return float(self.after[tested].sum() / (self.baseline[tested].sum() or np.nan))

    @property
    def works(self) -> bool:
        """Whether it surely removes most of the error, and leaves a good model."""
        return self.left <= GOOD and self.beats(self.before)

    def beats(self, errors: Array) -> bool:
        """Whether it surely removes most of these `errors[C]`, and they were worth removing."""
        errors = np.where(np.isnan(self.after), np.nan, errors)
        removed = ratios(errors - self.after, errors)
        matters = mean(*ratios(errors, self.baseline)) > NEGLIGIBLE
        if not (matters and mean(*removed) >= REMOVED):
            return False
        # Where one context has most of the error, equal weights give the narrower interval.
        shares = ratios(self.after, errors + self.after)[0]
        most = (1 - REMOVED / 2) / (2 - REMOVED / 2)
        is_sure = exceeds(self.case, REMOVED, *removed)
        return is_sure or interval(self.case, shares, share=True)[1] < most

    def finding(self, cause: Cause, output: str = "", of: str = "") -> Finding:
        """The finding that says what was tried and what it did. `of` narrows "the error"."""
        cut = 1 - (1 - self.removed) ** (0.5 if self.squared else 1)
        text = f"{cause.fault} {cause.remedy} cuts the error{of} by {min(cut, 1 - NEGLIGIBLE):.0%}."
        label = f"share of the {'squared error' if self.squared else 'error'} that this removes"
        shares = ratios(self.before - self.after, self.before)
        removed = attrs.evolve(self.case.estimate(*shares, bounds=(None, 1)), undefined=0)
        return Finding(cause.card, text, {label: removed}, output)


def try_correction(
    case: Case,
    before: Array,
    members: Mapping[T, Array] | Fit[T],
    baseline: Array,
    squared: bool = True,
) -> Correction[T]:
    """Choose a correction on some contexts and test it on the others, each part in turn.

    `before[C]` is each context's error, or NaN to leave the context out. `members` holds the errors
    [C] after each member of one kind of correction, of which the first wins a tie, or is a `Fit`.
    The contexts of one episode stay in one part.
    """
    known = ~np.isnan(before)
    if isinstance(members, Mapping):
        known &= ~np.isnan(list(members.values())).any(axis=0)
        members = functools.partial(least, list(members.items()))
    samples = np.arange(len(before)) if case.episodes is None else case.episodes[: len(before)]
    folds = np.full(len(before), -1)
    folds[known] = np.unique(samples[known], return_inverse=True)[1] % _FOLDS
    after = np.full(len(before), np.nan)
    for fold in range(folds.max(initial=0) + 1):
        if (others := known & (folds != fold)).any():
            after[folds == fold] = members(others)[1][folds == fold]
    before = np.where(np.isnan(after), np.nan, before)
    return Correction(case, members(known)[0], before, after, baseline, squared)


def least(members: Iterable[tuple[T, Array]], rows: Array) -> tuple[T, Array]:
    """The member whose errors [C] have the least sum over the contexts in the mask `rows`."""
    return min(members, key=lambda member: float(member[1][rows].sum()))


def simplest(corrections: Iterable[Correction[T]]) -> Correction[T] | None:
    """The last correction that works and removes most of what each earlier one leaves.

    List them from the simplest on, all measured by the same error.
    """
    best = None
    earlier: list[Array] = []
    for correction in corrections:
        if correction.works and all(map(correction.beats, earlier)):
            best = correction
        earlier.append(correction.after)
    return best


def best_pairing(matches: Array) -> Array:
    """[n]: a column for each row of `matches[n,n]`, with the largest total match."""
    if len(set(best := matches.argmax(axis=1))) == len(best):
        return np.asarray(best)
    if len(best) <= _ALL_ORDERS_UP_TO:
        orders = np.array(list(itertools.permutations(rows := range(len(best)))))
        return np.asarray(orders[matches[rows, orders].sum(axis=1).argmax()])
    from scipy.optimize import linear_sum_assignment  # Importing it takes longer than a small run.

    return np.asarray(linear_sum_assignment(matches, maximize=True)[1])


def try_branch_order(case: Case, before: Array, costs: Array, baseline: Array) -> Correction[Array]:
    """Try one order of the branches. `costs[C,i,j]` is the error of branch i against true one j."""
    plain = np.arange(costs.shape[1])

    def fit(rows: Array) -> tuple[Array, Array]:
        total = costs[rows].sum(axis=0)
        may_work = total.min(axis=1).sum() < (1 - REMOVED / 2) * before[rows].sum()
        order = best_pairing(-total) if may_work else plain
        return order, costs[:, plain, order].sum(axis=1)

    return try_correction(case, before, fit, baseline)


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def in_contexts(case: Case, card: FindingCard, words: str, marked: Array) -> Finding:
    """A finding that was seen directly in the contexts of a mask [C], and that names them."""
    evidence = {"share of contexts": shown(case, marked.astype(float), share=True)}
    return Finding(card, f"{words} in {name_contexts(case, marked)}.", evidence)


def name_contexts(case: Case, marked: Array) -> str:
    """The contexts in a mask [C], in words."""
    ids = [case.ids[row] for row in np.flatnonzero(marked).tolist()]
    seen = f"the first {len(marked)}" if len(marked) < case.contexts else len(marked)
    return f"{len(ids)} of {seen} contexts: {listed(ids, 5)}"
