"""Are the samples spread as the truth is? Metrics of a model that draws several futures."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, SetMetric, Setup, StateGroup, Trial, Values
from wamprobe_core.plugin import Features, Result

from ._effects import divide, length
from ._groups import effect_groups, gives_parts, positions, predicted_of, resolution
from ._scores import REDRAWS, Target, sampled, state_target
from ._spaces import STATES, WHOLE
from ._steps import at_end, over_branches, over_steps

CENTRAL = 0.9
"""The share of the samples' distribution that `coverage` asks the truth to lie in."""


def _per_part(measure: Callable[[Trial, Target], Any], trial: Trial) -> dict[str, Any]:
    """Over the position groups together, as `state_fde` is, and per group if there are several."""
    task = trial.task
    groups = task.position_groups or effect_groups(task)
    parts: dict[str, Sequence[StateGroup]] = {}
    if len(groups) == 1 or (task.position_groups and positions(trial.setup) == list(groups)):
        parts[WHOLE] = groups
    if not parts or gives_parts(trial.setup, groups):
        parts |= {group.name: [group] for group in predicted_of(trial.setup, groups)}
    return {suffix: measure(trial, state_target(trial, part)) for suffix, part in parts.items()}


def _energy(trial: Trial, target: Target) -> Values:
    return at_end(trial, target.energy, with_curve=len(target.samples) > 1)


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


def _spreads_and_errors(trial: Trial) -> dict[str, Features]:
    """Values per group are given only if there is no overall one, as each interval is slow."""
    parts = _per_part(_spread_and_error, trial)
    return {WHOLE: parts[WHOLE]} if WHOLE in parts else parts


def _correlation(rows: Array) -> float:
    spread, error = map(_centred_ranks, rows.T)
    sizes = length(spread) * length(error)
    return float(np.clip(spread @ error / sizes, -1, 1)) if sizes else np.nan


def _centred_ranks(values: Array) -> Array:
    _, levels, ties = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((ties.cumsum() - (ties + len(values)) / 2)[levels])


def _coverage(trial: Trial) -> Result:
    groups = [g for g in trial.setup.groups if g.kind != "flag" and not g.is_rotation]
    each = {group.name: _covered(trial, group) for group in groups}
    parts = {WHOLE: list(each.values())}
    if gives_parts(trial.setup, groups):
        parts |= {name: [covered] for name, covered in each.items()}
    result = {}
    for suffix, covered in parts.items():
        credit, columns = (np.sum(side, axis=0) for side in zip(*covered, strict=True))
        shares = divide(credit, columns[:, None, None], columns[:, None, None] > 0)
        values = over_steps(trial, shares, bounded=True)
        reason = "the samples and the truth do not differ"
        result[suffix] = attrs.evolve(values, reason=reason, notes={"ideal": CENTRAL})
    return result


def _covered(trial: Trial, group: StateGroup) -> tuple[Array, Array]:
    """The credit [C,K,S] summed over the group's uncertain columns, and their number [C]."""
    target, zero = state_target(trial, [group]), resolution(trial.chunk, [group])
    offsets, zero = target.samples - target.true, zero[:, None, None, None]
    # The samples cut their distribution into equal shares. With ties, the truth spans several.
    shares = len(offsets) + 1
    low, high = (offsets < -zero).sum(axis=0) / shares, ((offsets <= zero).sum(axis=0) + 1) / shares
    inside = np.minimum(high, (1 + CENTRAL) / 2) - np.maximum(low, (1 - CENTRAL) / 2)
    varies = np.ptp(target.true, axis=(1, 2)) > zero[:, 0, 0]
    uncertain = (high - low < 1).any(axis=(1, 2)) & (varies | (trial.scored[0].size == 1))
    credit = np.einsum("cksd,cd->cks", inside.clip(min=0) / (high - low), uncertain)
    return credit, uncertain.sum(axis=1)


def _lacks_groups(setup: Setup) -> str | None:
    groups = setup.task.position_groups or effect_groups(setup.task)
    return None if set(groups) & set(setup.groups) else "the model predicts no position group"


def _lacks_samples(setup: Setup) -> str | None:
    if setup.samples > 1:
        return _lacks_groups(setup)
    if setup.capabilities.stochastic:
        return "it needs several samples, as with --samples 16"
    return "the model draws no samples"


def _lacks_ordered_columns(setup: Setup) -> str | None:
    if all(group.kind == "flag" or group.is_rotation for group in setup.groups):
        return "the model predicts only flags and rotations, whose values have no order"
    return _lacks_samples(setup)


_card = functools.partial(
    MetricCard, requires=("states",), family="Sampled futures", reference_order=()
)
_distance_card = functools.partial(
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
    unit="",
    range=(0, 1),
    direction="none",
    misleads="With M samples below 19, it cannot fall under (19 - M) / 20, which is 0.7 for five. "
    "A biased model has a low value whatever its spread, and a useless wide one can be calibrated.",
)
_SPEARMAN = _card(
    name="spread_error_spearman",
    definition="Whether the model is unsure where it is wrong. It is the Spearman correlation, "
    "over contexts, of the distance between its final samples with the error of their mean.",
    unit="",
    range=(-1, 1),
    direction="higher",
    misleads="It ignores the size of the spread. Where all contexts are equally noisy, even the "
    "true distribution has 0.",
    aggregation="one correlation over all contexts",
)

BEST_OF_N = Metric(_BEST, functools.partial(_per_part, _best), _lacks_samples, per_sample=sampled)
FLOOR = Metric(_FLOOR, functools.partial(_per_part, _floor), _lacks_groups, per_sample=sampled)
METRICS: list[Metric | SetMetric] = [
    Metric(_ENERGY, functools.partial(_per_part, _energy), _lacks_groups, per_sample=sampled),
    Metric(_COVERAGE, _coverage, _lacks_ordered_columns, per_sample=sampled),
    SetMetric(_SPEARMAN, _spreads_and_errors, _correlation, _lacks_samples, per_sample=sampled),
    FLOOR,
    BEST_OF_N,
]
