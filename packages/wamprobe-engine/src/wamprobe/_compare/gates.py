"""Gates on the difference between two models, which pass, fail or stay inconclusive."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist
from typing import Literal

import attrs
import numpy as np
from typing_extensions import Self

from wamprobe_core import Array, MetricCard, UsageError
from wamprobe_core.plugin import LIMITS, MIN_SAMPLES, format_number, suggest

from .._stats.intervals import estimate
from .._stats.paired import ALPHA
from .matching import Side
from .pairing import Pairing, SetPairing, family_p_values

_POWER = 0.8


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
    gates: Sequence[Gate],
    sides: Sequence[tuple[Side, Side]],
    pairings: Mapping[tuple[str, str, str], Pairing],
) -> list[GateResult]:
    """Every gate on every pair of models. `pairings` are by old model, new model and key."""
    cases = [(old.model, new, gate) for old, new in sides for gate in gates]
    found = [(gate, pairings.get((old, new.model, gate.key))) for old, new, gate in cases]
    ends = judge_family([(gate, p) for gate, p in found if p], sides[0][0].record.samples)
    results = []
    for (old, new, gate), (_, pairing) in zip(cases, found, strict=True):
        end: _End = "inconclusive", "the old model lacks this metric", None
        if pairing:
            end = next(ends)
        elif gate.key not in new.pairable:
            end = "fail", "the new model lacks this metric", None
        results.append(GateResult(old, new.model, gate.text, *end))
    return results


_End = tuple[Status, str, int | None]
"""A gate's status, the reason, and the number of contexts that would decide it."""


def judge_family(cases: Sequence[tuple[Gate, Pairing]], unit: str) -> Iterator[_End]:
    """How each gate ends, with one error rate for them all. `unit` is what `n` counts."""
    pairings = [pairing for _, pairing in cases]
    excesses = [pairing.harm(gate.margin, gate.relative) for gate, pairing in cases]
    losses = [pairing.lost for pairing in pairings if not isinstance(pairing, SetPairing)]
    p_worse = family_p_values(pairings, excesses + losses)
    p_lost = iter(p_worse[len(cases) :])
    p_within = family_p_values(pairings, [-excess for excess in excesses])
    for index, (gate, pairing) in enumerate(cases):
        is_set, n = isinstance(pairing, SetPairing), pairing.n
        surely_lost = not is_set and (next(p_lost) <= ALPHA or not n)
        excess = excesses[index][~np.isnan(excesses[index])]
        margin = _margin(gate, pairing.card, pairing.overall(pairing.old))
        if p_worse[index] <= ALPHA:
            yield "fail", f"worse than the margin of {margin}", None
        elif (lost := int(np.nansum(pairing.lost))) > 0:
            reason = f"the new model leaves it undefined on {lost} more contexts"
            yield "fail" if surely_lost else "inconclusive", reason, None
        elif n < MIN_SAMPLES:
            yield "inconclusive", f"it rests on {n} {unit}, and a verdict needs {MIN_SAMPLES}", None
        elif not np.nan_to_num(pairing.harm()).any():
            yield "pass", f"the same on all {n} {unit}", None
        elif p_within[index] <= ALPHA and (is_set or _upper_bound(excess) <= 0):
            yield "pass", f"no worse than the margin of {margin}", None
        elif is_set:
            reason = f"its interval holds the margin of {margin}; try more {unit}"
            yield "inconclusive", reason, None
        elif needed := _contexts_needed(excess, pairing, len(losses)):
            yield "inconclusive", f"about {needed:,} {unit} would decide it", needed
        else:
            reason = f"too sparse, or too near the margin, to say how many {unit} would decide it"
            yield "inconclusive", reason, None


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
    differing = np.count_nonzero(np.nan_to_num(pairing.harm()))
    if differing < MIN_SAMPLES or not excess.mean():
        return None
    z = NormalDist().inv_cdf(1 - ALPHA / family) + NormalDist().inv_cdf(_POWER)
    defined = max((z * excess.std(ddof=1) / excess.mean()) ** 2 + z * z / 2, 1.5 * len(excess))
    needed = defined * np.count_nonzero(~np.isnan(pairing.lost)) / len(excess)
    return math.ceil(needed) if needed <= LIMITS["contexts"] else None
