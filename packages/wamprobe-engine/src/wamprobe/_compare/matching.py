"""Which models of two runs are compared, and whether their suites and metrics are alike."""

import math
from typing import Any

import attrs

from wamprobe_core import UsageError

from .._record.record import RunRecord
from .._record.results import ContextValues
from .._record.summary import ModelSummary, Summary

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
    """Refuse two runs whose contexts cannot be paired."""
    if difference := suite_difference(old, new):
        raise UsageError(f"the runs cannot be paired, as {difference}")


def suite_difference(old: RunRecord, new: RunRecord) -> str | None:
    """Why the contexts of two runs cannot be paired, or None."""
    before, after = old.typed, new.typed
    ours, theirs = _suite_facts(before), _suite_facts(after)
    # Stored truth keeps its fingerprint under whatever name and seed it is scored.
    labels = ("task", "seed") if ours["fingerprint"] == theirs["fingerprint"] else ()
    for name in ours:
        if ours[name] != theirs[name] and name not in labels:
            first, second = before.task.options, after.task.options
            changed = [key for key in first | second if first.get(key) != second.get(key)]
            options = f". These options differ: {', '.join(changed)}" if changed else ""
            values = f"the {name} is {ours[name]} in one and {theirs[name]} in the other"
            return f"they are on different suites: {values}{options * (name == 'fingerprint')}"
    if before.task.look != after.task.look and all(map(_rests_on_frames, (before, after))):
        return "their frames were drawn in different looks; run one again with the other look"
    checksums = zip(*(s.provenance.suite_checksum for s in (before, after)), strict=True)
    if old.context_ids != new.context_ids or any(
        a and b and not math.isclose(a, b, rel_tol=_TRUTH_TOLERANCE) for a, b in checksums
    ):
        return (
            "they are on different suites: their settings agree, but their contexts or true "
            "futures do not. Did the task or its simulator change?"
        )
    return None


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
    requires = set(new.record.card(key).requires)
    matters = {
        "stride": requires & {"states", "frames", "latents"},
        "position_groups": "states" in requires and "/" not in key,
        "cameras": "frames" in requires,
    }
    for aspect in filter(matters.get, matters):
        before, after = (getattr(side.entry.layout, aspect) for side in (old, new))
        if before != after:
            return f"the models differ in their {aspect.replace('_', ' ')}: {before} and {after}"
    return None
