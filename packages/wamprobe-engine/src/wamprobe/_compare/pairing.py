"""Two models on one suite, paired by context."""

import math
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, MetricCard, UsageError

from .._record.record import RunRecord
from .._record.results import ContextValues
from .._record.summary import ModelSummary, Summary
from .._stats.intervals import by_episode
from .sets import SetPairing

_TRUTH_TOLERANCE = 1e-3
"""Simulators differ a little between processors, and that is still the same suite."""


@attrs.frozen
class Side:
    """One model of one run."""

    record: RunRecord
    model: str

    @property
    def table(self) -> ContextValues:
        return self.record.tables[self.model]

    @property
    def entry(self) -> ModelSummary:
        return self.record.typed.models[self.model]

    @property
    def pairable(self) -> list[str]:
        """The keys that have a value per context, or one per resample of the contexts."""
        entries = self.entry.metrics.items()
        return [key for key, entry in entries if key in self.table.values or entry.resamples]


@attrs.frozen(eq=False)
class Pairing:
    """One metric of both models. Values are NaN where either model has none.

    C counts episodes where contexts share them.
    """

    key: str
    card: MetricCard
    old: Array
    """[C]; for a ratio of sums, linearised so that their mean is the ratio."""
    new: Array
    lost: Array
    """[C]: on how many more contexts the new model is undefined than the old one."""

    @property
    def n(self) -> int:
        return int((~np.isnan(self.old)).sum())

    def harm(self, margin: float = 0.0, relative: bool = False) -> Array:
        """[C]: by how much the new model is worse, beyond a margin."""
        allowed = margin * np.sign(np.nanmean(self.old)) * self.old if relative else margin
        return np.asarray(self._badness(self.new) - self._badness(self.old) - allowed)

    def without_rounding(self, change: Array) -> Array:
        """`change[C]` with rounding errors set to 0, as their signs are no evidence."""
        return np.where(np.abs(change) <= 1e-9 * np.nanmax(np.abs(self.old)), 0.0, change)

    def _badness(self, values: Array) -> Array:
        if self.card.direction == "one":  # It is the mean that should be near 1.
            return np.asarray((values - 1) * math.copysign(1, np.nanmean(values) - 1))
        return np.asarray(self.card.badness(values))


Pairings = dict[tuple[str, str, str], Pairing | SetPairing]
"""By old model, new model and key."""


def shares_of_alpha(means: int, sets: int) -> tuple[float, float]:
    """The share of the error rate for the joint test of the means, and for each set metric's."""
    total = max(1, means + sets)
    return max(1, means) / total, 1 / total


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
    """Refuse two runs whose contexts cannot be paired, saying how they differ."""
    before, after = old.typed, new.typed
    ours, theirs = _suite_facts(before), _suite_facts(after)
    # Stored truth keeps its fingerprint under whatever name and seed it is scored.
    labels = ("task", "seed") if ours["fingerprint"] == theirs["fingerprint"] else ()
    for name in ours:
        if ours[name] != theirs[name] and name not in labels:
            first, second = before.task.options, after.task.options
            changed = [key for key in first | second if first.get(key) != second.get(key)]
            options = f". These options differ: {', '.join(changed)}" if changed else ""
            raise UsageError(
                f"the runs are on different suites, so they cannot be paired: the {name} is "
                f"{ours[name]} in one and {theirs[name]} in the other"
                f"{options if name == 'fingerprint' else ''}"
            )
    if before.task.look != after.task.look and all(map(_rests_on_frames, (before, after))):
        raise UsageError(
            "the runs cannot be paired, as their frames were drawn in different looks; run one "
            "again with the task's other look"
        )
    checksums = zip(*(s.provenance.suite_checksum for s in (before, after)), strict=True)
    if old.context_ids != new.context_ids or any(
        a and b and not math.isclose(a, b, rel_tol=_TRUTH_TOLERANCE) for a, b in checksums
    ):
        raise UsageError(
            "the runs are on different suites: their settings agree, but their contexts or true "
            "futures do not. Did the task or its simulator change?"
        )


def _rests_on_frames(summary: Summary) -> bool:
    """Whether a model saw frames. For stored predictions, assume so if the task has cameras."""
    seen = any(model.layout.cameras for model in summary.models.values())
    return seen or (summary.task.recorded and bool(summary.task.cameras))


def _suite_facts(summary: Summary) -> dict[str, Any]:
    return {
        "task": summary.task.name,
        "seed": summary.seed,
        "number of contexts": summary.contexts,
        "horizon": summary.task.horizon,
        "fingerprint": summary.provenance.suite_fingerprint[:16],
        "contract": summary.settings.contract,
    }


def incomparable(old: Side, new: Side, key: str) -> str | None:
    """Why the same key does not mean the same thing for both models, or None."""
    versions = [side.record.card(key).version for side in (old, new)]
    if versions[0] != versions[1]:
        return f"its definition is version {versions[0]} in one run and {versions[1]} in the other"
    bases = [side.entry.metrics[key].basis for side in (old, new)]
    if bases[0] != bases[1]:
        return f"it was measured differently: {bases[0]} and {bases[1]}"
    before, after = (attrs.asdict(side.entry.layout) for side in (old, new))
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


def pair(old: Side, new: Side, key: str) -> Pairing | SetPairing:
    """One of the `pairable` keys of both models."""
    card = new.record.card(key)
    if key not in new.table.values:
        return SetPairing.of(card, old.entry.metrics[key], new.entry.metrics[key])
    episodes = old.record.episodes
    count = len(old.record.context_ids)
    units = np.arange(count) if episodes is None else np.unique(episodes, return_inverse=True)[1]
    shared = min(len(old.table.values[key]), len(new.table.values[key]))
    missing = [np.isnan(side.table.values[key][:shared]) for side in (old, new)]
    both = np.flatnonzero(~missing[0] & ~missing[1])
    columns = np.full((3, units.max() + 1), np.nan)
    for column, side in zip(columns, (old, new), strict=False):
        values, weights = side.table.values[key][both], side.table.weights.get(key)
        weights = None if weights is None else weights[both]
        if episodes is not None:
            values, weights = by_episode(values, weights, units[both])
        if weights is not None and len(both):
            ratio = np.average(values, weights=weights)
            values = ratio + (values - ratio) * weights / weights.mean()
        column[np.unique(units[both])] = values
    reached = np.unique(units[:shared])
    lost = np.bincount(units[:shared], missing[1].astype(float) - missing[0])
    columns[2, reached] = lost[reached]
    return Pairing(key, card, columns[0], columns[1], columns[2])
