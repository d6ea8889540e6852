"""Gates on the difference between two models, which pass, fail or stay inconclusive."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Literal

import attrs
import numpy as np
from typing_extensions import Self

from wamprobe_core import Array, MetricCard, UsageError
from wamprobe_core.plugin import LIMITS, MIN_SAMPLES, format_number, suggest

from .._stats.intervals import estimate
from .._stats.paired import ALPHA, adjusted_p_values
from .pairing import Pairing, Pairings, Side, shares_of_alpha
from .sets import SetPairing

_POWER = 0.8
_LOST = "the new model leaves it undefined on {} more contexts"
_TOO_FEW = f"it rests on {{}} {{}}, and a verdict needs {MIN_SAMPLES}"


@attrs.frozen
class Gate:
    """The new model may be worse by `margin`: in the metric's unit, or a share of the old value."""

    text: str
    key: str
    margin: float
    relative: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        key, _, margin = (part.strip() for part in text.rpartition(":"))
        relative = margin.endswith("%")
        try:
            value = float(margin.removesuffix("%")) / (100 if relative else 1)
        except ValueError:
            value = math.nan
        if not key or not 0 <= value < math.inf:
            raise UsageError(
                f"a gate is METRIC:MARGIN with a margin of 0 or more, such as 5% or 0.02, "
                f"not {text!r}"
            )
        return cls(text, key, value, relative)


Status = Literal["pass", "fail", "inconclusive"]


@attrs.frozen
class GateResult:
    """How one gate ended for one pair of models."""

    old_model: str
    new_model: str
    gate: str
    status: Status
    reason: str
    contexts_needed: int | None = None


def check_gate(gate: Gate, sides: Sequence[tuple[Side, Side]], left_out: dict[str, str]) -> None:
    """Refuse a gate on a metric that is unknown, unranked or not comparable."""
    known = {key: side for both in sides for side in both for key in side.entry.metrics}
    if gate.key not in known:
        entry = sides[0][1].entry
        used = ", ".join(answer.metric for answer in entry.verdict.values() if answer.metric)
        why = entry.skipped.get(gate.key) or suggest(gate.key, known)
        hint = f". The verdict rests on {used}" if used and gate.key in entry.skipped else ""
        raise UsageError(f"neither run has the metric {gate.key!r}; {why}{hint}")
    side = known[gate.key]
    card = side.record.card(gate.key)
    if card.direction == "none" or (card.interval == "none" and gate.key not in side.pairable):
        raise UsageError(f"{gate.key} does not rank models, so it cannot be a gate")
    if gate.key in left_out:
        raise UsageError(f"{gate.key} cannot be a gate here, as {left_out[gate.key]}")


def judge_gates(
    gates: Sequence[Gate], sides: Sequence[tuple[Side, Side]], pairings: Pairings
) -> list[GateResult]:
    """Every gate on every pair of models, with one error rate for them all."""
    cases = [(gate, before, after) for before, after in sides for gate in gates]
    found = [pairings.get((before.model, after.model, gate.key)) for gate, before, after in cases]
    means = {i: (cases[i][0], p) for i, p in enumerate(found) if isinstance(p, Pairing)}
    sets = {i: (cases[i][0], p) for i, p in enumerate(found) if isinstance(p, SetPairing)}
    for_means, for_each_set = shares_of_alpha(len(means), len(sets))
    unit = sides[0][0].record.samples
    ends = dict(zip(means, _judge_means(list(means.values()), for_means, unit), strict=True))
    ends |= {i: _judge_set(*case, for_each_set, unit) for i, case in sets.items()}
    results = []
    for index, (gate, before, after) in enumerate(cases):
        end: _End = "inconclusive", "the old model lacks this metric", None
        if gate.key not in after.pairable:
            end = "fail", "the new model lacks this metric", None
        results.append(GateResult(before.model, after.model, gate.text, *ends.get(index, end)))
    return results


_End = tuple[Status, str, int | None]
"""A gate's status, the reason, and the number of contexts that would decide it."""


def _judge_means(cases: Sequence[tuple[Gate, Pairing]], share: float, unit: str) -> Iterator[_End]:
    if not cases:
        return
    lost = np.column_stack([pairing.lost for _, pairing in cases])
    excess = np.full(lost.shape, np.nan)
    for column, (gate, pairing) in enumerate(cases):
        if pairing.n:
            excess[:, column] = pairing.without_rounding(pairing.harm(gate.margin, gate.relative))
    p_worse, p_lost = np.split(adjusted_p_values(np.hstack([excess, lost])) / share, 2)
    p_within = adjusted_p_values(-excess) / share
    for column, (gate, pairing) in enumerate(cases):
        sample = excess[:, column][~np.isnan(excess[:, column])]
        undefined = int(np.nansum(lost[:, column]))
        margin = _margin(gate, pairing.card, float(np.nanmean(pairing.old)) if pairing.n else 0)
        if p_worse[column] <= ALPHA:
            yield "fail", f"worse than the margin of {margin}", None
        elif undefined > 0:
            surely = p_lost[column] <= ALPHA or not pairing.n
            yield "fail" if surely else "inconclusive", _LOST.format(undefined), None
        elif len(sample) < MIN_SAMPLES:
            yield "inconclusive", _TOO_FEW.format(len(sample), unit), None
        elif not pairing.without_rounding(pairing.harm())[~np.isnan(pairing.old)].any():
            yield "pass", f"the same on all {len(sample)} {unit}", None
        elif p_within[column] <= ALPHA and _upper_bound(sample) <= 0:
            yield "pass", f"no worse than the margin of {margin}", None
        elif needed := _contexts_needed(sample, pairing, len(cases)):
            yield "inconclusive", f"about {needed:,} {unit} would decide it", needed
        else:
            reason = f"too sparse, or too near the margin, to say how many {unit} would decide it"
            yield "inconclusive", reason, None


def _judge_set(gate: Gate, pairing: SetPairing, share: float, unit: str) -> _End:
    excess = pairing.harm(gate.margin, gate.relative)
    margin = _margin(gate, pairing.card, pairing.old[0])
    if pairing.p_above_zero(excess) <= ALPHA * share:
        return "fail", f"worse than the margin of {margin}", None
    if pairing.lost > 0:
        return "inconclusive", _LOST.format(pairing.lost), None
    if pairing.n < MIN_SAMPLES:
        return "inconclusive", _TOO_FEW.format(pairing.n, unit), None
    if not np.nan_to_num(pairing.harm()).any():
        return "pass", f"the same on all {pairing.n} {unit}", None
    if pairing.p_above_zero(-excess) <= ALPHA * share:
        return "pass", f"no worse than the margin of {margin}", None
    return "inconclusive", f"its interval holds the margin of {margin}; try more {unit}", None


def _margin(gate: Gate, card: MetricCard, old: float) -> str:
    """The margin in both forms, so that a forgotten percent sign shows."""
    margin = gate.margin * abs(old) if gate.relative else gate.margin
    share = f" ({100 * margin / abs(old):,.0f}% of the old value)" if old else ""
    return f"{format_number(margin)} {card.unit}".rstrip() + share


def _upper_bound(excess: Array) -> float:
    """Flipping signs assumes symmetry, which rare large harm breaks; this bound allows for skew."""
    interval = estimate(excess, level=1 - 2 * ALPHA).ci
    assert interval
    return interval[1]


def _contexts_needed(excess: Array, pairing: Pairing, family: int) -> int | None:
    """Contexts for an 80% chance of a verdict, if the true difference is the one seen."""
    differing = np.count_nonzero(np.nan_to_num(pairing.without_rounding(pairing.harm())))
    if differing < MIN_SAMPLES or not excess.mean():
        return None
    z = NormalDist().inv_cdf(1 - ALPHA / family) + NormalDist().inv_cdf(_POWER)
    defined = max((z * excess.std(ddof=1) / excess.mean()) ** 2 + z * z / 2, 1.5 * len(excess))
    needed = defined * np.count_nonzero(~np.isnan(pairing.lost)) / len(excess)
    return math.ceil(needed) if needed <= LIMITS["contexts"] else None
