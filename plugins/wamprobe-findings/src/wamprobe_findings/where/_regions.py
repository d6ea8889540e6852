"""Finds the starts, or the episode, on which an error gathers."""

from collections.abc import Callable

import attrs
import numpy as np

from wamprobe_core import Array
from wamprobe_core.plugin import MIN_SAMPLES

from .._evidence import LEVEL
from ._errors import GATHERS, Errors

_MOST_CONTEXTS = 2048
"""More contexts would only slow the search."""
_PERMUTATIONS = 199


@attrs.frozen(eq=False)
class Region:
    """The contexts whose start has one column beyond a threshold."""

    column: int
    threshold: float
    is_above: bool
    inside: Array
    """[C]"""


def worst_region(errors: Errors) -> Region | None:
    """The best single threshold on any column, if shuffling the errors seldom gives a better."""
    rows = np.flatnonzero(errors.scale > 0)[:_MOST_CONTEXTS]
    starts, count = errors.case.starts[rows].T, len(rows)
    if not starts.size or count < 2 * MIN_SAMPLES:
        return None
    order = starts.argsort(axis=1)
    ascending, below = np.take_along_axis(starts, order, axis=1), np.arange(1, count)
    # A cut after `below` contexts must separate two values, and leave enough on both sides.
    allowed = (np.diff(ascending) > 0) & (np.minimum(below, count - below) >= MIN_SAMPLES)
    weights = allowed / np.sqrt(below * (count - below))

    def contrasts(ranks: Array) -> Array:
        return np.asarray(ranks[order].cumsum(axis=1)[:, :-1] * weights)

    ranks = _centred_ranks(errors.error[rows])
    found = contrasts(ranks)
    column, cut = np.unravel_index(np.abs(found).argmax(), found.shape)
    threshold, is_above = float(ascending[column, cut : cut + 2].mean()), found[column, cut] < 0
    inside = (errors.case.starts[:, column] > threshold) == is_above
    episodes = errors.case.episodes
    units = rows if episodes is None else episodes[rows]
    if not allowed.any() or errors.excess(inside) < GATHERS:
        return None
    if not _is_rare(lambda ranks: np.abs(contrasts(ranks)).max(), ranks, units):
        return None
    return Region(int(column), threshold, bool(is_above), inside)


def worst_episode(errors: Errors) -> tuple[str, Array] | None:
    """The episode with the highest error, and its contexts [C], if the error gathers there."""
    if errors.case.episodes is None:
        return None
    rows = np.flatnonzero(errors.scale > 0)
    names, episode, sizes = np.unique(
        errors.case.episodes[rows], return_inverse=True, return_counts=True
    )

    def totals(values: Array) -> Array:
        return np.asarray(np.bincount(episode, values) / np.sqrt(sizes))

    ranks = _centred_ranks(errors.error[rows])
    name = str(names[totals(ranks).argmax()])
    inside = errors.case.episodes == name
    gathers = errors.excess(inside) >= GATHERS
    # The claim is about this one episode, so its windows are the sample.
    return (name, inside) if gathers and _is_rare(lambda r: totals(r).max(), ranks, rows) else None


def _centred_ranks(values: Array) -> Array:
    """Ranks [C] with a mean of 0. Equal values share theirs."""
    ascending = np.sort(values)
    ranks = np.searchsorted(ascending, values) + np.searchsorted(ascending, values, "right")
    return np.asarray(ranks - ranks.mean())


def _is_rare(statistic: Callable[[Array], float], values: Array, units: Array) -> bool:
    """A permutation test, in which the values [C] of one of the `units[C]` stay together."""
    _, unit = np.unique(units, return_inverse=True)
    places, rng = unit.argsort(kind="stable"), np.random.default_rng(0)
    observed, shuffled, beaten = statistic(values), np.empty_like(values), 1
    for _ in range(_PERMUTATIONS):
        shuffled[places] = values[rng.permutation(unit.max() + 1)[unit].argsort(kind="stable")]
        beaten += statistic(shuffled) >= observed
        if beaten > round((1 - LEVEL) * (1 + _PERMUTATIONS)):
            return False
    return True
