"""Where a model's error lies. It is description, so it needs no correction to confirm it."""

import itertools
import re

import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Trial
from wamprobe_core.plugin import Answer, format_number, listed, metric_name
from wamprobe_metrics_causal.plugin import masked_mean

from ._cards import FAILS_IN_REGION, INACCURATE
from ._evidence import NEGLIGIBLE, interval, name_contexts, plural
from ._regions import GATHERS, excess, worst_episode, worst_region

_LISTED = 4
"""The most steps or names that one sentence lists."""
_CONTEXTS = 2048
"""More contexts would only slow the searches by column, branch and start."""


class _Errors:
    """One metric's error [C] and its reference's, which are 0 where the metric has no value."""

    def __init__(self, case: Case, key: str, reference: str | None) -> None:
        self.case, self.key, values = case, key, case.values[key]
        self.weights = np.where(np.isnan(values), 0.0, case.weights.get(key, 1.0))
        divisor = case.references[reference].values[key] if reference else 1.0
        self.error, self.baseline = (np.nan_to_num(x * self.weights) for x in (values, divisor))

    @property
    def on_part(self) -> str:
        """Words for the group or camera that the error is of, or nothing if it is of the whole."""
        part = self.key.partition("/")[2]
        return f" on {part!r}" if part else ""

    def weighted(self, values: Array) -> Array:
        """A curve or the branches, [C,N], on the scale of `error`. It is NaN where undefined."""
        return np.where(self.weights[:, None] > 0, values * self.weights[:, None], np.nan)

    def is_surely_positive(self, values: Array) -> bool:
        """Whether the interval of the mean of `values[C]` lies above 0."""
        return bool(np.nansum(values) > 0 and interval(self.case, values)[0] > 0)


def _judge(case: Case) -> list[Finding]:
    answer = case.verdict["accurate"]
    if answer.value is None or answer.metric is None or answer.metric not in case.values:
        return []
    errors = _Errors(case, answer.metric, answer.reference)
    if answer.value <= NEGLIGIBLE**0.5 or not errors.baseline.sum() > 0:
        return []
    gathering = [split(errors) for split in (_on_jumps, _on_columns, _on_branches)]
    starts = _on_episodes(errors) or _on_regions(errors)
    if answer.answer != "yes" and not starts:
        gathering.append(_on_contexts(errors))
    if answer.answer not in ("partly", "no"):
        # An error that gathers in a few contexts widens the interval, and so may leave it unsure.
        text = " ".join(filter(None, [*gathering, starts]))
        return [Finding(FAILS_IN_REGION, text)] if text else []
    sentences = filter(None, [_on_steps(errors, answer), _on_parts(errors, answer), *gathering])
    evidence = {answer.metric: case.metrics[answer.metric]}
    findings = [Finding(INACCURATE, " ".join(sentences) or "No step or part stands out.", evidence)]
    return [*findings, Finding(FAILS_IN_REGION, starts)] if starts else findings


def _on_steps(errors: _Errors, answer: Answer) -> str:
    """The steps at which the error is past the limit for yes."""
    horizon = errors.case.metrics.get("trusted_horizon")
    if horizon and horizon.value is not None and metric_name(errors.key) == "relative_error":
        if horizon.value:
            return f"It can be trusted up to step {horizon.value:.0f}."
        return "It is off from the first step on."
    if not (curve := errors.case.curves.get(errors.key)) or answer.yes is None:
        return ""
    shares = np.nansum(errors.weighted(curve.values), axis=0) / errors.baseline.sum()
    runs = itertools.groupby(zip(curve.x, shares, strict=True), lambda step: step[1] > answer.yes)
    spans = [[step for step, _ in run] for is_past, run in runs if is_past]
    if len(spans) == 1 and spans[0][-1] == curve.x[-1]:
        first = "the first step" if spans[0][0] == curve.x[0] else f"step {spans[0][0]:g}"
        return f"It is off from {first} on."
    words = [f"{span[0]:g} to {span[-1]:g}" if span[1:] else f"{span[0]:g}" for span in spans]
    return f"It is off only at steps {listed(words, _LISTED)}." if words else ""


def _on_jumps(errors: _Errors) -> str:
    """The steps at which the error rises far more than at the steps on both sides."""
    if not (curve := errors.case.curves.get(errors.key)):
        return ""
    rises = np.diff(errors.weighted(curve.values), axis=1, prepend=0)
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
    noun = plural("step", len(steps))
    return f"Its error jumps at {noun} {listed(steps, _LISTED)}." if steps else ""


def _on_parts(errors: _Errors, answer: Answer) -> str:
    """The groups or cameras that are past the limit, worst first, and those surely within it."""
    name, case, limit = metric_name(errors.key), errors.case, answer.yes or np.inf
    shares, within = {}, []
    for key, found in case.metrics.items():
        if key != name and metric_name(key) == name and found.value is not None:
            part, label = _Errors(case, key, answer.reference), repr(key.partition("/")[2])
            shares[label] = share = part.error.sum() / (part.baseline.sum() or 1e-300)
            if found.ci and share * found.ci[1] <= limit * found.value:
                within.append(label)
    past = sorted((p for p in shares if shares[p] > limit), key=lambda part: -shares[part])
    if len(past) in (0, len(shares)):
        return ""
    cleared = f", and not on {listed(within, _LISTED)}" if within else ""
    return f"It falls short on {listed(past, _LISTED)}{cleared}."


def _measure_columns(trial: Trial) -> dict[str, Array]:
    """Each state column's final error [C,D], as a mean and a mean square over the branches."""
    if trial.predicted.states is None:
        return {}
    errors = trial.predicted.states[:, :, -1] - trial.true_states[:, :, -1]
    return {"mean": errors.mean(axis=1), "square": (errors * errors).mean(axis=1)}


def _on_columns(errors: _Errors) -> str:
    """The column of the worst group that holds most of its error, and whether that is constant."""
    case, key = errors.case, errors.key
    groups = case.setup.groups if metric_name(key) == "relative_error" else ()
    worst = (g for g in groups if case.metrics.get(f"relative_error/{g.name}") == case.metrics[key])
    group = groups[0] if len(groups) == 1 else next(worst, None)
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


def _on_branches(errors: _Errors) -> str:
    """The kind of branch on which the error gathers. Names that differ in a number are one kind."""
    if errors.key not in errors.case.branches:
        return ""
    values = errors.weighted(errors.case.branches[errors.key])[:_CONTEXTS]
    names, which = np.unique(errors.case.branch_names[:_CONTEXTS], return_inverse=True)
    kind_of = np.array([re.sub(r"(?<=\D)[-_ ]\d+$", "", name) for name in names.tolist()])
    kinds, known, values = np.unique(kind_of).tolist(), ~np.isnan(values), np.nan_to_num(values)
    masks = [(kind_of == kind)[which].reshape(values.shape) for kind in kinds]
    means = [[masked_mean(values, side & known) for side in (mask, ~mask)] for mask in masks]
    worst = np.argmax([np.nansum(own - GATHERS * others) for own, others in means])
    own, others = means[worst]
    # Beside the no-op alone, any branch that moves would stand out.
    if masks[worst].mean() > 0.5 or not errors.is_surely_positive(own - GATHERS * others):
        return ""
    both = ~np.isnan(own + others)
    times = _times(own[both].sum() / max(others[both].sum(), 1e-300))
    return f"On the branch {kinds[worst]!r}, its error is {times} as high as on the others."


def _on_episodes(errors: _Errors) -> str:
    if errors.case.episodes is None:
        return ""
    known = errors.weights > 0
    episodes, sizes = errors.case.episodes[known], (errors.error[known], errors.baseline[known])
    if (name := worst_episode(episodes, *sizes)) is None:
        return ""
    times = _times(excess(*sizes, episodes == name))
    return f"In episode {name}, its error{errors.on_part} is {times} as high as in the others."


def _on_regions(errors: _Errors) -> str:
    case, rows = errors.case, np.flatnonzero(errors.weights > 0)[:_CONTEXTS]
    sizes = errors.error[rows], errors.baseline[rows]
    episodes = None if case.episodes is None else case.episodes[rows]
    if not (region := worst_region(case.starts[rows], *sizes, episodes)):
        return ""
    inside = (case.starts[:, region.column] > region.threshold) == region.is_above
    return (
        f"Its error{errors.on_part} is {_times(excess(*sizes, inside[rows]))} as high where "
        f"{_column_name(case, region.column)} starts {'above' if region.is_above else 'below'} "
        f"{format_number(region.threshold)}, as in {inside.sum()} of {case.contexts} contexts."
    )


def _on_contexts(errors: _Errors) -> str:
    """The few contexts that hold most of the error. It claims nothing of other contexts."""
    far = errors.error > GATHERS**2 * np.median(errors.error[errors.weights > 0])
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


def _times(ratio: float) -> str:
    return "over 100 times" if ratio > 100 else f"{ratio:.0f} times"


DIAGNOSIS = Diagnosis(_judge, _measure_columns, contexts=_CONTEXTS)
