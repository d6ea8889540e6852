"""What both reports say, as plain text that each then escapes in its own way."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from wamprobe import RunRecord
from wamprobe.plugin import ModelSummary, Summary, group_by_reason
from wamprobe_core import Estimate, MetricCard
from wamprobe_core.plugin import QUESTIONS, metric_name

from ._templates import as_text

_BETTER = {
    "higher": "higher is better",
    "lower": "lower is better",
    "one": "1 is ideal",
    "none": "does not rank models",
}


@attrs.frozen
class Row:
    """One model's value under one key."""

    key: str
    model: str
    estimate: Estimate
    marks: dict[str, float]

    @property
    def part(self) -> str:
        return self.key.partition("/")[2]


@attrs.frozen
class Panel:
    """One metric: its headline rows, and those per group, camera or prefix."""

    card: MetricCard
    rows: list[Row]
    parts: list[Row]
    notes: list[tuple[str, str]]

    @property
    def hint(self) -> str:
        return ", ".join(filter(None, [self.card.unit, _BETTER[self.card.direction]]))

    @property
    def marks(self) -> list[str]:
        return list(dict.fromkeys(mark for row in (*self.rows, *self.parts) for mark in row.marks))


@attrs.frozen
class Content:
    record: RunRecord
    questions = QUESTIONS

    @property
    def summary(self) -> Summary:
        return self.record.typed

    @property
    def models(self) -> dict[str, ModelSummary]:
        return self.summary.models

    @property
    def own_models(self) -> dict[str, ModelSummary]:
        return {id_: self.models[id_] for id_ in self.record.own_models}

    @property
    def marks(self) -> list[str]:
        return list(dict.fromkeys(mark for model in self.models.values() for mark in model.marks))

    @property
    def unit(self) -> str:
        """What `n` counts."""
        return "episodes" if self.record.episodes else "contexts"

    @property
    def title(self) -> str:
        ids = list(self.own_models)
        who = " and ".join(ids) if len(ids) <= 2 else f"{len(ids)} models"
        return f"{who} on {self.record.task_title}"

    @property
    def subtitle(self) -> str:
        summary, task = self.summary, self.summary.task
        contexts = f"{summary.contexts:,} contexts"
        if self.record.episodes:
            contexts += f" from {len(set(self.record.episodes)):,} episodes"
        shape = f"{task.branches} branches of {task.horizon} steps"
        if summary.settings.contract:
            shape = summary.kind
        elif task.branches == 1:
            shape = f"one recorded future of {task.horizon} steps each"
        return f"{contexts}, {shape}, seed {summary.seed}"

    def count(self, estimate: Estimate) -> str:
        """`n`, and of how many where some contexts are undefined."""
        is_partial = estimate.undefined and not self.record.episodes
        return (
            f"{estimate.n} of {estimate.n + estimate.undefined}" if is_partial else f"{estimate.n}"
        )

    def families(self) -> dict[str, list[Panel]]:
        """The panels under the headings that their cards give."""
        families: dict[str, list[Panel]] = {}
        for name, card in self.summary.cards.items():
            panel = self._panel(name)
            if panel.rows or panel.parts:
                families.setdefault(card.family or "Metrics", []).append(panel)
        return families

    def _panel(self, name: str) -> Panel:
        rows, notes = [], {}
        for id_, model in self.models.items():
            for key, entry in model.metrics.items():
                if metric_name(key) == name:
                    rows.append(Row(key, id_, entry, self._marks(model, key)))
                    if key == name and entry.notes:
                        notes[id_] = as_text(entry.notes)
        keys = list(dict.fromkeys(row.key for row in rows))
        rows.sort(key=lambda row: keys.index(row.key))
        headline = [row for row in rows if row.key == name]
        parts = [row for row in rows if row.key != name]
        return Panel(self.record.card(name), headline, parts, list(notes.items()))

    def _marks(self, model: ModelSummary, key: str) -> dict[str, float]:
        values = {}
        for mark, entries in model.marks.items():
            entry = entries.get(key)
            # A run that holds the mark as a model of its own need not repeat it.
            is_row = mark in self.models and self.models[mark].metrics.get(key) == entry
            if entry and entry.value is not None and not is_row:
                values[mark] = entry.value
        return values

    def gaps(self, model_id: str) -> list[tuple[str, str, list[str]]]:
        """What a model has no value for: the kind of gap, the reason, and the metrics."""
        model = self.models[model_id]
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

    def task_diagnostics(self) -> list[tuple[Row, MetricCard]]:
        diagnostics = self.summary.diagnostics.items()
        return [(Row(key, "", entry, {}), self.record.card(key)) for key, entry in diagnostics]

    def settings(self) -> dict[str, str]:
        task, provenance = self.summary.task, self.summary.provenance
        groups = (
            f"{group.name} ({', '.join(filter(None, [group.kind, group.unit]))})"
            for group in task.state_groups
        )
        settings = attrs.asdict(attrs.evolve(self.summary.settings, contract=None))
        other = settings.pop("other")
        facts = {
            "Command": provenance.command,
            "Created": provenance.created,
            "Task": self._task_configuration(),
            "State groups": ", ".join(groups),
            "No-op": task.noop,
            "Task versions": task.versions,
            "Settings": settings | other,
            "Suite fingerprint": provenance.suite_fingerprint,
            **{f"Model {id_}": described for id_, described in provenance.models.items()},
            "Distributions": provenance.distributions,
            "Software": provenance.software,
            "Hardware": provenance.hardware,
            "Artifacts (SHA-256)": provenance.artifacts,
        }
        return {label: as_text(fact) for label, fact in facts.items() if fact}

    def experiment_result(self) -> dict[str, list[str]]:
        """The fields of the issue form of that name."""
        provenance = self.summary.provenance
        core = provenance.distributions["wamprobe-core"]
        unsupported = [
            f"{id_}: {', '.join(names)} ({reason})"
            for id_ in self.own_models
            for kind, reason, names in self.gaps(id_)
            if kind in ("Skipped", "Null")
        ]
        environment = provenance.hardware, provenance.software, provenance.distributions
        return {
            "WAMProbe commit": [
                provenance.commit
                or f"not known to pip (wamprobe-core {core}); add `git rev-parse HEAD`"
            ],
            "Adapter and upstream revisions": list(_lines(provenance.models)),
            "Task configuration": [self._task_configuration()],
            "Environment": list(map(as_text, environment)),
            "Exact command": [provenance.command],
            "Artifact hashes": list(_lines(provenance.artifacts)),
            "Unsupported metrics": unsupported or ["none"],
        }

    def _task_configuration(self) -> str:
        summary, task = self.summary, self.summary.task
        sizes = {"horizon": task.horizon, "branches": task.branches}
        counts = {"contexts": summary.contexts, "seed": summary.seed}
        return f"{task.name}: {as_text({**task.options, **sizes, **counts})}"


def _lines(facts: Mapping[str, Any]) -> Iterator[str]:
    return (f"{name}: {as_text(fact)}" for name, fact in facts.items())
