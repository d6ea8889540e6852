"""Are the samples spread as the truth is? Metrics of a model that draws several futures."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, SetMetric, Setup, TaskSpec, Trial, Values
from wamprobe_core.plugin import Features, Result

from ._effects import divide
from ._groups import WHOLE, Groups, effect_groups, parts_of, predicted_of, resolution, true_columns
from ._scores import REDRAWS, Target, sampled, stacked_states, state_target
from ._spaces import STATES
from ._steps import at_end, over_branches, over_steps

CENTRAL = 0.9
"""The share of the samples' distribution that `coverage` asks the truth to lie in."""


def _groups(task: TaskSpec) -> Groups:
    return task.position_groups or effect_groups(task)


def _per_part(measure: Callable[[Trial, Target], Any], trial: Trial) -> dict[str, Any]:
    """Over the position groups together, as `state_fde` is, and per group if there are several."""
    groups, has_positions = _groups(trial.task), bool(trial.task.position_groups)
    parts = parts_of(trial.setup, groups, every=not has_positions)
    if groups[1:] and not (has_positions and predicted_of(trial.setup, groups) == groups):
        del parts[WHOLE]
    elif measure is _spread_and_error:  # Its interval is slow, so the whole must do.
        parts = {WHOLE: groups}
    return {name: measure(trial, trial.shared(state_target, part)) for name, part in parts.items()}


def _energy(trial: Trial, target: Target) -> Values:
    return at_end(trial, target.energy, curve=len(target.samples) > 1)


def _floor(trial: Trial, target: Target) -> Values:
    return at_end(trial, target.floor)


def _best(trial: Trial, target: Target) -> Values:
    best = target.errors[..., -1:].argmin(axis=0)[None]
    errors = np.take_along_axis(target.errors, best, axis=0)[0]
    return attrs.evolve(at_end(trial, errors), basis=f"the best of {len(target.errors)}")


def _spread_and_error(trial: Trial, target: Target) -> Features:
    error = target.distance(target.samples.mean(axis=0), target.true)
    ends = [over_branches(trial, each)[:, -1] for each in (target.spread, error)]
    return Features(np.column_stack(ends))


def _spearman(rows: Array) -> float:
    return correlation(*map(centred_ranks, rows.T))


def correlation(first: Array, second: Array) -> float:
    """Pearson's correlation of two arrays [N]; NaN if either is constant."""
    if (first == first[0]).all() or (second == second[0]).all():
        return math.nan
    first, second = first - first.mean(), second - second.mean()
    return max(-1.0, min(1.0, float(first @ second / math.sqrt(first @ first * (second @ second)))))


def centred_ranks(values: Array) -> Array:
    """Ranks [N] with a mean of 0. Equal values share theirs."""
    _, levels, ties = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((ties.cumsum() - (ties + len(values)) / 2)[levels])


def _ordered_groups(setup: Setup) -> Groups:
    return tuple(group for group in setup.groups if group.kind != "flag" and not group.is_rotation)


def _coverage(trial: Trial) -> Result:
    parts = parts_of(trial.setup, _ordered_groups(trial.setup))
    return {suffix: _covered(trial, groups) for suffix, groups in parts.items()}


def _covered(trial: Trial, groups: Groups) -> Values:
    columns = trial.task.columns(groups)
    true = trial.shared(true_columns)[..., columns]
    offsets = trial.shared(stacked_states)[0][..., columns] - true
    zeros = np.column_stack([resolution(trial.chunk, [g]) for g in groups for _ in g.indices])
    # The samples cut their distribution into equal shares. With ties, the truth spans several.
    shares, zero = len(offsets) + 1, zeros[:, None, None]
    low, high = (offsets < -zero).sum(axis=0) / shares, ((offsets <= zero).sum(axis=0) + 1) / shares
    inside = np.minimum(high, (1 + CENTRAL) / 2) - np.maximum(low, (1 - CENTRAL) / 2)
    varies = np.ptp(true, axis=(1, 2)) > zeros
    uncertain = (high - low < 1).any(axis=(1, 2)) & (varies | (trial.scored[0].size == 1))
    credit = np.einsum("cksd,cd->cks", inside.clip(min=0) / (high - low), uncertain)
    count = uncertain.sum(axis=1)[:, None, None]
    values = over_steps(trial, divide(credit, count, count > 0), bounded=True)
    reason = "the samples and the truth do not differ"
    return attrs.evolve(values, reason=reason, notes={"ideal": CENTRAL})


def _lacks_groups(setup: Setup) -> str | None:
    groups = predicted_of(setup, _groups(setup.task))
    return None if groups else "the model predicts no position group"


def _lacks_samples(setup: Setup) -> str | None:
    if setup.samples > 1:
        return _lacks_groups(setup)
    if setup.capabilities.stochastic:
        return "it needs several samples, as with --samples 16"
    return "the model draws no samples"


def _lacks_ordered_columns(setup: Setup) -> str | None:
    if not _ordered_groups(setup):
        return "the model predicts only flags and rotations, whose values have no order"
    return _lacks_samples(setup)


_card = partial(MetricCard, requires=("states",), family="Sampled futures")
_distance_card = partial(
    _card, version=STATES.version, unit="position", range=(0, None), interval="unbounded"
)
_ENERGY = _distance_card(
    name="energy_score",
    question="accurate",
    definition="The samples' mean final error, less half the mean distance between two of them. "
    "The true distribution has the lowest, and the mean does not depend on the number of samples. "
    "An ensemble's members are its whole distribution, so there the two may be the same member. "
    "For one sample it is state_fde. Without position groups, each group has its own.",
    direction="lower",
    misleads="It says little about how the columns depend on each other. One sample of a "
    "stochastic model earns nothing for its spread.",
    reference_order=("oracle = 0", "oracle > noisy", "oracle > copy-last"),
)
_FLOOR = _distance_card(
    name="noise_floor",
    definition=f"The error that the task's own noise leaves, from {REDRAWS} further draws of each "
    "true future. For a model with several samples, it is the energy score of those draws. For a "
    "stochastic model with one, it is their mean error, and for any other, the error of their "
    "mean. Accuracy is judged on the error beyond it.",
    requires=("states", "noise"),
    direction="none",
    misleads="It leaves out what the model cannot observe, and noise in the observations.",
)
_BEST = _distance_card(
    name="best_of_n_fde",
    definition="The final error of each branch's best sample, which papers call minFDE.",
    direction="lower",
    misleads="It rewards guessing widely: more samples and more spread improve it, and the true "
    "distribution need not win. Use it only to compare with a paper that takes as many samples.",
)
_COVERAGE = _card(
    name="coverage",
    definition=f"How often the truth lies in the central {CENTRAL:.0%} of the samples, over "
    "columns, steps and branches. It is taken from the truth's rank among them, so a calibrated "
    f"model has {CENTRAL} with any number of samples. Flags, rotations and constant columns are "
    "left out.",
    range=(0, 1),
    direction="none",
    misleads="With M samples below 19, it cannot fall under (19 - M) / 20, which is 0.7 for five. "
    "A biased model has a low value whatever its spread, and a useless wide one can be calibrated.",
)
_SPEARMAN = _card(
    name="spread_error_spearman",
    definition="Whether the model is unsure where it is wrong. It is the Spearman correlation, "
    "over contexts, of the distance between its final samples with the error of their mean.",
    range=(-1, 1),
    direction="higher",
    misleads="It ignores the size of the spread. Where all contexts are equally noisy, even the "
    "true distribution has 0.",
    aggregation="one correlation over all contexts",
)

_SPREAD = partial(_per_part, _spread_and_error)
FLOOR = Metric(_FLOOR, partial(_per_part, _floor), _lacks_groups, per_sample=sampled)
METRICS: list[Metric | SetMetric] = [
    Metric(_ENERGY, partial(_per_part, _energy), _lacks_groups, per_sample=sampled),
    Metric(_COVERAGE, _coverage, _lacks_ordered_columns, per_sample=sampled),
    SetMetric(_SPEARMAN, _SPREAD, _spearman, _lacks_samples, per_sample=sampled),
    FLOOR,
    Metric(_BEST, partial(_per_part, _best), _lacks_samples, per_sample=sampled),
]
