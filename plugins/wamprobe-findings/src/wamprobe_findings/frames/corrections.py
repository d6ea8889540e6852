"""A cause is named only when undoing it helps, on contexts other than those that chose how."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Generic, TypeVar

import attrs
import numpy as np

from wamprobe_core import Array

from .quantity import Quantity

MOST = 0.5, 0.25
"""The share of the error that a correction must remove, and the least its interval may reach."""
_FOLDS = 5
T = TypeVar("T")


@attrs.frozen(eq=False)
class Correction(Generic[T]):
    """One kind of correction, such as a turn or a shift, after it was chosen and checked."""

    choice: T
    """The member of its kind that fits all the contexts best."""
    before: Array
    """[C]: each context's error without it."""
    after: Array
    """[C]: each context's error under the member that the other contexts chose."""
    episodes: Array | None = None

    @property
    def removed(self) -> Quantity:
        """The share of the error that it removes."""
        return Quantity.ratio(self.before - self.after, self.before, self.episodes)

    @property
    def works(self) -> bool:
        """Whether it surely removes most of the error."""
        if not self.removed.value >= MOST[0]:
            return False
        # Where nearly all of the error goes, the values pile up at a bound, as shares do.
        shares = Quantity.ratio(self.after, self.before + self.after).values
        left = Quantity(shares, is_share=True, episodes=self.episodes)
        return self.removed.above(*MOST) or left.interval[1] < (1 - MOST[1]) / (2 - MOST[1])

    def beats(self, other: "Correction[T]") -> bool:
        """Whether it surely removes most of the error that `other` leaves."""
        floor = 0.01 * other.before  # What is left of an exact fit is rounding.
        return attrs.evolve(self, before=other.after + floor, after=self.after + floor).works


def try_correction(
    before: Array,
    members: Mapping[T, Array] | Callable[[Array], tuple[T, Array]],
    episodes: Array | None = None,
) -> Correction[T]:
    """Choose a correction on some contexts and check it on the others, each part in turn.

    `before[C]` is each context's error, or NaN to leave the context out. `members` gives the errors
    [C] after each member of one kind of correction, and the first wins a tie. For a fitted
    correction it is a function, which fits on the contexts in a mask [C] and returns the fit with
    the errors of all contexts. The contexts of one of `episodes[C]` stay in one part.
    """
    known = ~np.isnan(before)
    if isinstance(members, Mapping):
        errors = np.array(list(members.values()))
        known &= ~np.isnan(errors).any(axis=0)
        members = functools.partial(_least, list(members), errors)
    units = np.arange(len(before)) if episodes is None else episodes[: len(before)]
    folds = np.full(len(before), -1)
    folds[known] = np.unique(units[known], return_inverse=True)[1] % _FOLDS
    after = np.full(len(before), np.nan)
    for fold in range(folds.max(initial=0) + 1):
        if (others := known & (folds != fold)).any():
            after[folds == fold] = members(others)[1][folds == fold]
    choice, _ = members(known)
    return Correction(choice, np.where(np.isnan(after), np.nan, before), after, episodes)


def _least(names: list[T], errors: Array, rows: Array) -> tuple[T, Array]:
    best = int(errors[:, rows].sum(axis=1).argmin())
    return names[best], errors[best]


def simplest(corrections: Iterable[Correction[T]]) -> Correction[T] | None:
    """The first correction that works, unless a later one removes most of what it leaves.

    List them from the simplest on, all measured by the same error.
    """
    best = None
    for correction in corrections:
        if (best is None or correction.beats(best)) and correction.works:
            best = correction
    return best
