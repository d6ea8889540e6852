"""What both reports say, as plain text that each then escapes in its own way."""

import functools
from typing import NamedTuple

import numpy as np

from wamprobe import RunRecord
from wamprobe.plugin import ModelSummary, group_by_reason
from wamprobe_core import Estimate, MetricCard
from wamprobe_core.plugin import metric_name

from ._svg import COLOURS
from .plugin import as_text

_BETTER = {"higher": "higher is better", "lower": "lower is better", "one": "1 is ideal"}


class MetricRow(NamedTuple):
    """One model's value of a metric, or of its `part` for one group, camera or prefix."""

    model: str
    part: str
    estimate: Estimate
    beside: str = ""
    """The model whose stride and cameras a reference shares, if the run has several of those."""


class Panel(NamedTuple):
    card: MetricCard
    rows: list[MetricRow]

    @property
    def hint(self) -> str:
        better = _BETTER.get(self.card.direction, "does not rank models")
        return ", ".join(filter(None, [self.card.unit, better]))

    def ends(self) -> tuple[float, float]:
        """The range of the bars. It includes the card's, so that a small difference looks small."""
        reach = [*self.card.range, *((0, 1) if self.card.direction == "one" else ())]
        for row in self.rows:
            reach += [row.estimate.value, *(row.estimate.ci or ())]
        known = [value for value in reach if value is not None] or [0]
        return min(known), max(known)


def _faults(model: ModelSummary) -> tuple[int, ...]:
    """Counts that are larger for a worse model, with the most serious first."""
    answers = [found.answer for found in model.verdict.values()]
    causes = sum(finding.kind == "cause" for finding in model.findings)
    return answers.count("no"), answers.count("partly"), causes, answers.count("unsure")


class Content:
    def __init__(self, record: RunRecord) -> None:
        self.record, self.summary, self.models = record, record.typed, record.typed.models
        own = {id_: self.models[id_] for id_ in record.own_models}
        self.featured = {id_: model for id_, model in own.items() if not model.is_reference} or own
        """The user's models, or the reference models in a run that has no others."""
        self.references = {id_: model for id_, model in own.items() if id_ not in self.featured}
        self.worst_first = dict(
            sorted(self.featured.items(), key=lambda item: _faults(item[1]), reverse=True)
        )
        """`featured` in the order in which the verdicts are shown."""
        ids = list(self.featured)
        self.title = " and ".join(ids) if len(ids) <= 2 else f"{len(ids)} models"

    def style(self, model_id: str) -> str:
        """The CSS classes of a model, wherever it is drawn. Only the user's have a colour."""
        if model_id in self.featured:
            return f"c{list(self.featured).index(model_id) % COLOURS}"
        marks = list(next(iter(self.featured.values())).marks)
        return f"reference r{marks.index(model_id) % 2}" if model_id in marks else "reference"

    def count(self, estimate: Estimate) -> str:
        """`n`, and of how many where some contexts are undefined."""
        is_partial = bool(estimate.undefined and not self.record.episodes)
        return f"{estimate.n}" + f" of {estimate.n + estimate.undefined}" * is_partial

    def is_wide(self, model_id: str, key: str | None) -> bool:
        """Whether the metric's interval reaches clearly beyond the value of every context."""
        table = self.record.tables.get(model_id)
        if not (table and key in table.values and (ci := self.models[model_id].metrics[key].ci)):
            return False
        beyond = max(np.nanmin(table.values[key]) - ci[0], ci[1] - np.nanmax(table.values[key]))
        return bool(beyond > (ci[1] - ci[0]) / 10 > 0)

    @functools.cached_property
    def panels(self) -> list[Panel]:
        """Each metric's values: those of the run's models, and then those of their marks."""
        rows: dict[str, list[MetricRow]] = {name: [] for name in self.summary.cards}
        for id_, model in (self.featured | self.models).items():
            for key, entry in model.metrics.items():
                rows[metric_name(key)].append(MetricRow(id_, key.partition("/")[2], entry))
        for id_, model in self.featured.items():
            for mark, entries in model.marks.items():
                for key, entry in entries.items():
                    known, part = rows[metric_name(key)], key.partition("/")[2]
                    others = [r.estimate.value for r in known if (r.model, r.part) == (mark, part)]
                    if entry.n and entry.value not in others:
                        known.append(MetricRow(mark, part, entry, id_ if others else ""))
        return [Panel(self.summary.cards[name], found) for name, found in rows.items() if found]

    def gaps(self, model: ModelSummary) -> list[tuple[str, str, list[str]]]:
        """What a model has no value for: the kind of gap, the reason, and the metrics."""
        kinds = {"Skipped": dict(model.skipped)}
        for key, entry in model.metrics.items():
            if entry.undefined:
                kind = f"Undefined on {entry.undefined} contexts" if entry.n else "Null"
                kinds.setdefault(kind, {})[key] = entry.reason or ""
        return [
            (kind, reason, names)
            for kind, reasons in kinds.items()
            for reason, names in group_by_reason(reasons).items()
        ]

    def provenance(self) -> dict[str, str]:
        """Where the numbers come from, under the labels of the issue form "Experiment result"."""
        run, task, source = self.summary, self.summary.task, self.summary.provenance
        sizes = {"horizon": task.horizon, "branches": task.branches, "contexts": run.contexts}
        facts = {
            "WAMProbe commit": source.commit or "not known to pip; add `git rev-parse HEAD`",
            "Adapter and upstream revisions": source.models,
            "Task configuration": {"task": task.name, **task.options, **sizes, "seed": run.seed},
            "Environment": {**source.hardware, **source.software, **source.distributions},
            "Exact command": source.command,
            "Artifact hashes": source.artifacts,
            "State groups": {g.name: f"{g.kind} {g.unit}".strip() for g in task.state_groups},
            "No-op": task.noop,
            "Task versions": task.versions,
            "Settings": self.record.summary["settings"],
            "Suite fingerprint": source.suite_fingerprint,
            "Created": source.created,
        }
        return {label: as_text(fact) for label, fact in facts.items() if fact}
