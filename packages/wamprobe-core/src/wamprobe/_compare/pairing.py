"""Two models on one suite, paired by context."""

import math
from typing import Any

import attrs
import numpy as np

from .._api.card import MetricCard
from .._base.arrays import Array
from .._base.errors import UsageError
from .._record.record import RunRecord, Table

_TRUTH_TOLERANCE = 1e-3
"""Simulators differ a little between processors, and that is still the same suite."""


@attrs.frozen
class Side:
    record: RunRecord
    model: str

    @property
    def table(self) -> Table:
        return self.record.tables[self.model]


@attrs.frozen(eq=False)
class Pairing:
    """One metric of both models. Values are NaN where either model has none."""

    key: str
    card: MetricCard
    old: Array
    """[C]; for a ratio of sums, linearised so that their mean is the ratio."""
    new: Array
    lost: Array
    """[C]: 1 where only the new model is undefined, -1 where only the old one is."""

    @property
    def n(self) -> int:
        return int((~np.isnan(self.old)).sum())

    def harm(self, margin: float = 0.0, relative: bool = False) -> Array:
        """[C]: by how much the new model is worse, beyond a margin."""
        allowed = margin * np.sign(np.nanmean(self.old)) * self.old if relative else margin
        return np.asarray(self._badness(self.new) - self._badness(self.old) - allowed)

    def _badness(self, values: Array) -> Array:
        if self.card.direction == "one":  # It is the mean that should be near 1.
            return np.asarray((values - 1) * math.copysign(1, np.nanmean(values) - 1))
        return np.asarray(self.card.badness(values))


def match_models(
    old: RunRecord, new: RunRecord, old_model: str | None = None, new_model: str | None = None
) -> list[tuple[Side, Side]]:
    """The named models; else each run's only one, a run's only two, or those with equal ids."""
    require_same_suite(old, new)
    ours, theirs = old.own_models, new.own_models
    if old_model or new_model:
        names = [(_pick(old, old_model, new_model), _pick(new, new_model, old_model))]
    elif old is new and len(ours) == 2:
        names = [(ours[0], ours[1])]
    elif len(ours) == len(theirs) == 1:
        names = [(ours[0], theirs[0])]
    else:
        names = [] if old is new else [(id_, id_) for id_ in ours if id_ in theirs]
    if not names:
        raise UsageError(
            f"say which models to compare with --old-model ({', '.join(old.tables)}) "
            f"and --new-model ({', '.join(new.tables)})"
        )
    return [(Side(old, before), Side(new, after)) for before, after in names]


def _pick(record: RunRecord, name: str | None, other: str | None) -> str:
    own = record.own_models
    return record.model_id(name or (own[0] if len(own) == 1 else other))


def require_same_suite(old: RunRecord, new: RunRecord) -> None:
    before, after = old.summary, new.summary
    ours, theirs = _suite_facts(before), _suite_facts(after)
    # Stored truth keeps its fingerprint under whatever name and seed it is scored.
    labels = ("task", "seed") if ours["fingerprint"] == theirs["fingerprint"] else ()
    for name in ours:
        if ours[name] != theirs[name] and name not in labels:
            raise UsageError(
                f"the runs are on different suites, so they cannot be paired: the {name} is "
                f"{ours[name]} in one and {theirs[name]} in the other"
            )
    checksums = zip(*(s["provenance"]["suite_checksum"] for s in (before, after)), strict=True)
    if old.context_ids != new.context_ids or any(
        a and b and not math.isclose(a, b, rel_tol=_TRUTH_TOLERANCE) for a, b in checksums
    ):
        raise UsageError(
            "the runs are on different suites: their settings agree, but their contexts or true "
            "futures do not. Did the task or its simulator change?"
        )


def _suite_facts(summary: dict[str, Any]) -> dict[str, Any]:
    return {
        "task": summary["task"]["name"],
        "seed": summary["seed"],
        "number of contexts": summary["contexts"],
        "horizon": summary["task"]["horizon"],
        "fingerprint": summary["provenance"]["suite_fingerprint"][:16],
        "closed-loop contract": summary["settings"].get("contract"),
    }


def incomparable(old: Side, new: Side, key: str) -> str | None:
    """Why the same key does not mean the same thing for both models, or None."""
    entries = [side.record.summary["models"][side.model] for side in (old, new)]
    bases = [entry["metrics"][key].get("notes", {}).get("basis") for entry in entries]
    if bases[0] != bases[1]:
        return f"it was measured differently: {bases[0]} and {bases[1]}"
    before, after = (entry["layout"] for entry in entries)
    requires = new.record.card(key).requires
    aspects = []
    if {"states", "frames", "latents"} & set(requires):
        aspects.append("stride")
    if "states" in requires and "/" not in key:
        aspects.append("position_groups")
    if "frames" in requires:
        aspects.append("cameras")
    for aspect in aspects:
        if before[aspect] != after[aspect]:
            words = aspect.replace("_", " ")
            return f"the models differ in their {words}: {before[aspect]} and {after[aspect]}"
    return None


def pair(old: Side, new: Side, key: str) -> Pairing:
    count = len(old.record.context_ids)
    shared = min(len(old.table.values[key]), len(new.table.values[key]))
    missing = [np.isnan(side.table.values[key][:shared]) for side in (old, new)]
    both = np.flatnonzero(~missing[0] & ~missing[1])
    columns = np.full((3, count), np.nan)
    for column, side in zip(columns, (old, new), strict=False):
        values = side.table.values[key][both]
        if key in side.table.weights and len(both):
            weights = side.table.weights[key][both]
            ratio = np.average(values, weights=weights)
            values = ratio + (values - ratio) * weights / weights.mean()
        column[both] = values
    columns[2, :shared] = missing[1].astype(float) - missing[0]
    return Pairing(key, new.record.card(key), columns[0], columns[1], columns[2])
