"""One sentence for each way to split the error, where the error gathers there."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from wamprobe_core import Array, Case, StateGroup, Trial
from wamprobe_core.plugin import Answer, format_number, metric_name

from .._evidence import listed, name_contexts
from ._errors import GATHERS, Errors, times
from ._regions import worst_episode, worst_region

_LISTED = 4
"""The most steps or names that one sentence lists."""


def on_steps(errors: Errors, answer: Answer) -> str:
    """The steps at which the error is past the limit for yes."""
    horizon = errors.case.metrics.get("trusted_horizon")
    if horizon and horizon.value is not None and metric_name(errors.key) == "relative_error":
        if horizon.value:
            return f"It can be trusted up to step {horizon.value:.0f}."
        return "It is off from the first step on."
    if not (curve := errors.case.curves.get(errors.key)) or answer.yes is None:
        return ""
    shares = np.nansum(errors.per_context(curve.values), axis=0) / errors.baseline.sum()
    runs = itertools.groupby(zip(curve.x, shares, strict=True), lambda step: step[1] > answer.yes)
    spans = [[step for step, _ in run] for is_past, run in runs if is_past]
    if len(spans) == 1 and spans[0][-1] == curve.x[-1]:
        first = spans[0][0]
        return (
            f"It is off from {'the first step' if first == curve.x[0] else f'step {first:g}'} on."
        )
    words = [f"{span[0]:g} to {span[-1]:g}" if span[1:] else f"{span[0]:g}" for span in spans]
    return f"It is off only at steps {_listed(words)}." if words else ""


def on_jumps(errors: Errors) -> str:
    """The steps at which the error rises far more than at the steps on both sides."""
    if not (curve := errors.case.curves.get(errors.key)):
        return ""
    rises = np.diff(errors.per_context(curve.values), axis=1, prepend=0)
    totals = np.nansum(rises, axis=0)
    even = np.abs(totals).mean()
    steps = [
        f"{curve.x[step]:g}"
        for step in range(1, len(totals) - 1)
        if totals[step] > GATHERS * even
        and all(
            errors.is_surely_positive(rises[:, step] - GATHERS * rises[:, other])
            for other in (step - 1, step + 1)
        )
    ]
    return f"Its error jumps at step{'s' * (len(steps) > 1)} {_listed(steps)}." if steps else ""


def on_parts(errors: Errors, answer: Answer) -> str:
    """The groups or cameras that are past the limit, if others are not."""
    name, case = metric_name(errors.key), errors.case
    past: list[str] = []
    within: list[str] = []
    for key, found in case.metrics.items():
        if key != name == metric_name(key) and found.value is not None and answer.yes is not None:
            part = Errors.of(case, key, answer.reference)
            is_past = part.error.sum() > answer.yes * part.baseline.sum()
            (past if is_past else within).append(repr(key.partition("/")[2]))
    if past and within:
        return f"It falls short on {_listed(past)}, and not on {_listed(within)}."
    return ""


def measure_columns(trial: Trial) -> dict[str, Array]:
    """Each state column's final error [C,D], as a mean and a mean square over the branches."""
    if trial.predicted.states is None:
        return {}
    errors = trial.predicted.states[:, :, -1] - trial.true_states[:, :, -1]
    return {"mean": errors.mean(axis=1), "square": (errors * errors).mean(axis=1)}


def on_columns(errors: Errors) -> str:
    """The column of the worst group that holds most of its error, and whether that is constant."""
    case = errors.case
    group = _judged_group(case, errors.key)
    if not group or group.is_rotation or "square" not in case.measured:
        return ""
    squares = case.measured["square"][:, list(group.indices)]
    column = group.indices[int(squares.sum(axis=0).argmax())]
    square, mean = case.measured["square"][:, column], case.measured["mean"][:, column]
    if not errors.is_surely_positive(square - GATHERS * (squares.sum(axis=1) - square)):
        return ""
    name, offset = _column_name(case, column), float(mean.mean())
    rest = square - 2 * offset * mean + offset**2
    if errors.is_surely_positive(offset**2 - GATHERS**2 * rest):
        size = f"{format_number(offset, 2)} {group.unit}".rstrip()
        return f"Most of the error is one offset in {name}, which is {size} at the last step."
    return f"Most of the error is in {name}." if len(group.indices) > 1 else ""


def on_branches(errors: Errors) -> str:
    """The kind of branch on which the error gathers. Names that differ in a number are one kind."""
    if errors.key not in errors.case.branches:
        return ""
    values = errors.per_context(errors.case.branches[errors.key])
    names, which = np.unique(errors.case.branch_names, return_inverse=True)
    kinds = np.array([re.sub(r"(?<=\D)[-_ ]\d+$", "", name) for name in names.tolist()])
    kind_of = kinds[which].reshape(values.shape)
    gaps = {
        kind: (_mean_where(values, kind_of == kind), _mean_where(values, kind_of != kind))
        for kind in np.unique(kinds).tolist()
    }
    kind = max(gaps, key=lambda kind: np.nansum(gaps[kind][0] - GATHERS * gaps[kind][1]))
    own, others = gaps[kind]
    # Beside the no-op alone, any branch that moves would stand out.
    if (kind_of == kind).mean() > 0.5 or not errors.is_surely_positive(own - GATHERS * others):
        return ""
    both = ~np.isnan(own + others)
    ratio = own[both].sum() / max(others[both].sum(), 1e-300)
    return f"On the branch {kind!r}, its error is {times(ratio)} as high as on the others."


def on_episodes(errors: Errors) -> str:
    if not (found := worst_episode(errors)):
        return ""
    ratio = times(errors.excess(found[1]))
    return f"In episode {found[0]}, its error is {ratio} as high as in the others."


def on_regions(errors: Errors) -> str:
    if not (region := worst_region(errors)):
        return ""
    return (
        f"Its error is {times(errors.excess(region.inside))} as high where "
        f"{_column_name(errors.case, region.column)} starts "
        f"{'above' if region.is_above else 'below'} {format_number(region.threshold)}, as in "
        f"{region.inside.sum()} of {errors.case.contexts} contexts."
    )


def on_contexts(errors: Errors) -> str:
    """The few contexts that hold most of the error. It claims nothing of other contexts."""
    known = errors.scale > 0
    far = errors.error > GATHERS**2 * np.median(errors.error[known])
    far &= errors.error * errors.baseline.sum() > errors.baseline * errors.error.sum()
    if errors.error[far].sum() <= GATHERS * errors.error[~far].sum():
        return ""
    return f"Most of the error is in {name_contexts(errors.case, far)}."


def _column_name(case: Case, column: int) -> str:
    """A state column in words, by its axis or its group where they tell it."""
    for group in case.setup.task.state_groups:
        if group.indices == (column,):
            return repr(group.name)
        if column in group.indices and len(group.axes) == len(group.indices):
            return f"{group.axes[group.indices.index(column)]!r} of {group.name!r}"
        if column in group.indices:
            return f"column {column} ({group.name!r})"
    return f"column {column}"


def _judged_group(case: Case, key: str) -> StateGroup | None:
    """The group that `relative_error` has its value from, if the verdict rests on that."""
    groups = case.setup.groups if metric_name(key) == "relative_error" else ()
    worst = (g for g in groups if case.metrics.get(f"relative_error/{g.name}") == case.metrics[key])
    return groups[0] if len(groups) == 1 else next(worst, None)


def _mean_where(values: Array, chosen: Array) -> Array:
    """[C] from `values[C,K]`; NaN where no chosen branch has a value."""
    chosen = chosen & ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(values.sum(axis=1, where=chosen, dtype=float) / chosen.sum(axis=1))


def _listed(words: Sequence[str]) -> str:
    return listed(words if len(words) <= _LISTED else [*words[: _LISTED - 1], "others"])
