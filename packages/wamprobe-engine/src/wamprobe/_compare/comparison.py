"""The differences between two runs."""

from collections.abc import Iterable
from typing import Literal

import attrs

from wamprobe_core import Estimate, UsageError
from wamprobe_core.plugin import MIN_SAMPLES, listed, metric_name

from .._record.record import RunRecord
from .._stats.paired import ALPHA
from .gates import Gate, GateResult, check_gate, judge_gates
from .matching import Side, incomparable, match_models
from .pairing import Pairing, family_p_values, pair


@attrs.frozen
class Difference:
    """One metric of two models."""

    old_model: str
    new_model: str
    metric: str
    old: float
    new: float
    difference: Estimate
    """New minus old, over the contexts where both are defined."""
    p_adjusted: float
    """The two-sided p-value, adjusted for all the differences of the comparison."""
    verdict: Literal["better", "worse", "differs", ""]


@attrs.frozen
class Comparison:
    """What `compare` found."""

    differences: list[Difference]
    gates: list[GateResult]
    left_out: dict[str, str]
    """Metrics of both runs that cannot be paired, with the reason."""
    conclusion: str
    """Which model is better on what, or that there is no winner, in words."""


def compare(
    old: RunRecord,
    new: RunRecord,
    gates: Iterable[str] = (),
    *,
    old_model: str | None = None,
    new_model: str | None = None,
) -> Comparison:
    """Pair two runs by context.

    A gate is `METRIC:MARGIN`, where the margin is in the metric's unit or a percentage of the old
    value. `old_model` and `new_model` choose among the models of a run that has several.
    """
    parsed = [Gate.parse(text) for text in gates]
    sides = match_models(old, new, old_model, new_model)
    pairings, left_out, rows, other_parts = {}, {}, {}, {}
    for before, after in sides:
        for key in (key for key in after.pairable if key in before.pairable):
            if reason := incomparable(before, after, key):
                left_out[key] = reason
                continue
            names = before.model, after.model, key
            pairings[names] = pair(before, after, key)
            # A gate may set one model's worst group against the other's, but a row would mislead.
            if before.entry.metrics[key].worst_part != after.entry.metrics[key].worst_part:
                other_parts[key] = "each model's worst group is another; see the groups' own rows"
            elif pairings[names].n:
                rows[names] = pairings[names]
    for gate in parsed:
        check_gate(gate, sides, left_out)
    dropped = set(old.own_models) - {side.model for both in sides for side in both}
    if parsed and dropped and not (old_model or new_model):
        raise UsageError(f"the new run lacks the model {min(dropped)!r}; choose with --old-model")
    differences = _differences(rows)
    conclusion = " ".join(_conclusion(before, after, differences) for before, after in sides)
    results = judge_gates(parsed, sides, pairings)
    return Comparison(differences, results, left_out | other_parts, conclusion)


def _conclusion(old: Side, new: Side, differences: list[Difference]) -> str:
    own = [d for d in differences if (d.old_model, d.new_model) == (old.model, new.model)]
    if not own:
        return "The runs share no metric that is defined for both models."
    # A metric that needs no output measures a cost, and says nothing of the predictions.
    own = [d for d in own if new.record.card(d.metric).requires != ("callable",)] or own
    if not any(d.old != d.new or d.p_adjusted < 1 for d in own):
        return "There is no winner: the predictions score the same on every metric."
    if (most := max(d.difference.n for d in own)) <= MIN_SAMPLES:
        needed = f"more than {MIN_SAMPLES} {new.record.samples}"
        return f"There is no winner: a difference needs {needed}, and there are {most}."
    deciding = _verdict_metrics(old, new)
    own = [d for d in own if metric_name(d.metric) in deciding] or own
    own.sort(key=lambda d: ("/" in d.metric, not new.record.card(d.metric).headline))
    better, worse = ([d.metric for d in own if d.verdict == way] for way in ("better", "worse"))
    first, second = new.model, old.model
    if first == second:
        first, second = f"the new {first}", f"the old {second}"
    if better and worse:
        both = f"{first} is better on {listed(better, 4)}, and {second} on {listed(worse, 4)}"
        return f"There is no winner: {both}."
    if better or worse:
        return (
            f"The winner is {first if better else second}: it is better on "
            f"{listed(better or worse, 4)}, and worse on nothing that the verdict rests on."
        )
    metrics = listed([d.metric for d in own], 4)
    return f"There is no winner: neither {first} nor {second} is surely better on {metrics}."


def _verdict_metrics(*sides: Side) -> set[str]:
    """The metrics that the verdicts rest on. The verdict of a sampling model takes precedence."""
    sampled = [side for side in sides if side.record.typed.is_sampled(side.entry)]
    answers = (answer for side in sampled or sides for answer in side.entry.verdict.values())
    return {metric_name(answer.metric) for answer in answers if answer.metric}


def _differences(pairings: dict[tuple[str, str, str], Pairing]) -> list[Difference]:
    """`pairings` are by old model, new model and key."""
    changes = [pairing.change() for pairing in pairings.values()]
    p_values = family_p_values(list(pairings.values()), changes, two_sided=True)
    differences = []
    for (names, pairing), change, p in zip(pairings.items(), changes, p_values, strict=True):
        low, high = pairing.card.range
        widest = (None, None) if low is None or high is None else (low - high, high - low)
        found, harm = pairing.estimate(change, widest), pairing.overall(pairing.harm())
        verdict: Literal["better", "worse", "differs", ""] = ""
        if p <= ALPHA:
            unranked = pairing.card.direction == "none" or abs(harm) < abs(found.value or 0) / 2
            verdict = "differs" if unranked else "worse" if harm > 0 else "better"
        old, new = pairing.overall(pairing.old), pairing.overall(pairing.new)
        differences.append(Difference(*names, old, new, found, float(p), verdict))
    return differences
