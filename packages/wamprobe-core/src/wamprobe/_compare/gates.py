"""Differences between two models, and gates that pass, fail or stay inconclusive."""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import Literal, Self

import attrs
import numpy as np

from .._base.arrays import Array
from .._base.errors import UsageError
from .._base.limits import LIMITS
from .._base.options import suggest
from .._record.record import RunRecord
from .._record.text import format_number
from .._stats.intervals import Estimate, estimate
from .._stats.paired import ALPHA, adjusted_p_values
from .pairing import Pairing, Side, incomparable, match_models, pair

MIN_CONTEXTS = 5
"""With fewer, no pattern of signs has a chance below 5%."""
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
                f"a gate is METRIC:MARGIN with a margin of 0 or more, as in state_fde:5% or "
                f"top1_regret:0.02, not {text!r}"
            )
        return cls(text, key, value, relative)


@attrs.frozen
class Difference:
    old_model: str
    new_model: str
    metric: str
    old: float
    new: float
    difference: Estimate
    """New minus old, over the contexts where both are defined."""
    p_adjusted: float
    verdict: Literal["better", "worse", "differs", ""]


@attrs.frozen
class Verdict:
    old_model: str
    new_model: str
    gate: str
    status: Literal["pass", "fail", "inconclusive"]
    reason: str
    contexts_needed: int | None = None


@attrs.frozen
class Comparison:
    differences: list[Difference]
    gates: list[Verdict]
    left_out: dict[str, str]
    """Metrics of both runs that cannot be paired, with the reason."""


def compare(
    old: RunRecord,
    new: RunRecord,
    gates: Iterable[str] = (),
    *,
    old_model: str | None = None,
    new_model: str | None = None,
) -> Comparison:
    """Pair two runs by context. `gates` are texts such as "state_fde:5%"."""
    parsed = [Gate.parse(text) for text in gates]
    sides = match_models(old, new, old_model, new_model)
    pairings, left_out = {}, {}
    for before, after in sides:
        for key in (key for key in after.table.values if key in before.table.values):
            if reason := incomparable(before, after, key):
                left_out[key] = reason
            else:
                pairings[before.model, after.model, key] = pair(before, after, key)
    for gate in parsed:
        _check_gate(gate, sides, left_out)
    dropped = set(old.own_models) - {side.model for both in sides for side in both}
    if parsed and dropped and not (old_model or new_model):
        raise UsageError(f"the new run lacks the model {min(dropped)!r}; choose with --old-model")
    return Comparison(_differences(pairings), _judge(parsed, sides, pairings), left_out)


Pairings = dict[tuple[str, str, str], Pairing]


def _check_gate(gate: Gate, sides: Sequence[tuple[Side, Side]], left_out: dict[str, str]) -> None:
    everyone = [side for both in sides for side in both]
    known = {
        key: side
        for side in everyone
        for key in side.record.summary["models"][side.model]["metrics"]
    }
    if gate.key not in known:
        raise UsageError(f"neither run has the metric {gate.key!r}; {suggest(gate.key, known)}")
    per_context = any(gate.key in side.table.values for side in everyone)
    if known[gate.key].record.card(gate.key).direction == "none" or not per_context:
        raise UsageError(f"{gate.key} does not rank models, so it cannot be a gate")
    if gate.key in left_out:
        raise UsageError(f"{gate.key} cannot be a gate here, as {left_out[gate.key]}")


def _differences(pairings: Pairings) -> list[Difference]:
    defined = {names: pairing for names, pairing in pairings.items() if pairing.n}
    if not defined:
        return []
    changes = [_without_rounding(p.new - p.old, p) for p in defined.values()]
    p_values = adjusted_p_values(np.stack(changes, axis=1), two_sided=True)
    differences = []
    for (names, pairing), change, p in zip(defined.items(), changes, p_values, strict=True):
        verdict: Literal["better", "worse", "differs", ""] = ""
        if p <= ALPHA:
            harm = np.nanmean(pairing.harm())
            unranked = pairing.card.direction == "none" or abs(harm) < abs(np.nanmean(change)) / 2
            verdict = "differs" if unranked else "worse" if harm > 0 else "better"
        means = float(np.nanmean(pairing.old)), float(np.nanmean(pairing.new))
        interval = estimate(change[~np.isnan(change)])
        differences.append(Difference(*names, *means, interval, float(p), verdict))
    return differences


def _without_rounding(change: Array, pairing: Pairing) -> Array:
    """Signs of rounding errors must not count as evidence."""
    return np.where(np.abs(change) <= 1e-9 * np.nanmax(np.abs(pairing.old)), 0.0, change)


def _judge(
    gates: Sequence[Gate], sides: Sequence[tuple[Side, Side]], pairings: Pairings
) -> list[Verdict]:
    cases = [(gate, before, after) for before, after in sides for gate in gates]
    found = [pairings.get((before.model, after.model, gate.key)) for gate, before, after in cases]
    if not cases:
        return []
    excess = np.full((len(sides[0][0].record.context_ids), len(cases)), np.nan)
    lost = excess.copy()
    for column, ((gate, _, _), pairing) in enumerate(zip(cases, found, strict=True)):
        if pairing:
            lost[:, column] = pairing.lost
        if pairing and pairing.n:
            excess[:, column] = _without_rounding(pairing.harm(gate.margin, gate.relative), pairing)
    p_worse, p_lost = np.split(adjusted_p_values(np.hstack([excess, lost])), 2)
    p_within = adjusted_p_values(-excess)

    verdicts = []
    for column, ((gate, before, after), pairing) in enumerate(zip(cases, found, strict=True)):
        sample = excess[:, column][~np.isnan(excess[:, column])]
        undefined = int(np.nansum(lost[:, column]))
        status: Literal["pass", "fail", "inconclusive"] = "inconclusive"
        needed = None
        if gate.key not in after.table.values:
            status, reason = "fail", "the new model lacks this metric"
        elif pairing is None:
            reason = "the old model lacks this metric"
        elif p_worse[column] <= ALPHA:
            status, reason = "fail", f"worse than the margin of {_allowed(gate, pairing)}"
        elif undefined > 0:
            status = "fail" if p_lost[column] <= ALPHA or not pairing.n else status
            reason = f"the new model leaves it undefined on {undefined} more contexts"
        elif len(sample) < MIN_CONTEXTS:
            reason = f"it rests on {len(sample)} contexts, and a verdict needs {MIN_CONTEXTS}"
        elif not _without_rounding(pairing.harm(), pairing)[~np.isnan(pairing.old)].any():
            status, reason = "pass", f"the same on all {len(sample)} contexts"
        elif p_within[column] <= ALPHA and _upper_bound(sample) <= 0:
            status, reason = "pass", f"no worse than the margin of {_allowed(gate, pairing)}"
        else:
            needed = _contexts_needed(sample, pairing, len(cases))
            reason = "too sparse, or too near the margin, to say how many contexts would decide it"
            reason = f"about {needed:,} contexts would decide it" if needed else reason
        verdicts.append(Verdict(before.model, after.model, gate.text, status, reason, needed))
    return verdicts


def _allowed(gate: Gate, pairing: Pairing) -> str:
    """The margin in both forms, so that a forgotten percent sign shows."""
    old = abs(float(np.nanmean(pairing.old)))
    margin = gate.margin * old if gate.relative else gate.margin
    share = f" ({100 * margin / old:,.0f}% of the old value)" if old else ""
    return f"{format_number(margin)} {pairing.card.unit}".rstrip() + share


def _upper_bound(excess: Array) -> float:
    """Flipping signs assumes symmetry, which rare large harm breaks; this bound allows for skew."""
    interval = estimate(excess, level=1 - 2 * ALPHA).ci
    assert interval
    return interval[1]


def _contexts_needed(excess: Array, pairing: Pairing, family: int) -> int | None:
    """Contexts for an 80% chance of a verdict, if the true difference is the one seen."""
    differing = np.count_nonzero(np.nan_to_num(_without_rounding(pairing.harm(), pairing)))
    if differing < MIN_CONTEXTS or not excess.mean():
        return None
    z = NormalDist().inv_cdf(1 - ALPHA / family) + NormalDist().inv_cdf(_POWER)
    defined = max((z * excess.std(ddof=1) / excess.mean()) ** 2 + z * z / 2, 1.5 * len(excess))
    needed = defined * np.count_nonzero(~np.isnan(pairing.lost)) / len(excess)
    return math.ceil(needed) if needed <= LIMITS["contexts"] else None
