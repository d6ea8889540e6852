"""What both reports say, as plain text that each then escapes in its own way."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import jinja2

from wamprobe import Estimate, MetricCard, RunRecord
from wamprobe.plugin import ModelSummary, format_estimate, format_number, no_findings

MARKS = ("oracle", "copy-last")
_BETTER = {
    "higher": "higher is better",
    "lower": "lower is better",
    "one": "1 is ideal",
    "none": "does not rank models",
}
_FAMILIES = {
    "states": "States",
    "ranking": "Choosing an action",
    "frames": "Frames",
    "latents": "Latents",
    "actions": "Actions",
}
_CONTROL, _OTHER = "Control", "Other"


@attrs.frozen
class Row:
    """One model's value under one key."""

    key: str
    model: str
    estimate: Estimate
    marks: dict[str, float]

    @property
    def count(self) -> str:
        n, undefined = self.estimate.n, self.estimate.undefined
        return f"{n} of {n + undefined}" if undefined else str(n)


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
        rows = [*self.rows, *self.parts]
        return [mark for mark in MARKS if any(mark in row.marks for row in rows)]


@attrs.frozen
class Content:
    record: RunRecord

    @property
    def summary(self) -> dict[str, Any]:
        return self.record.summary

    @property
    def models(self) -> dict[str, Any]:
        return dict(self.summary["models"])

    @property
    def own_models(self) -> dict[str, Any]:
        return {id_: self.models[id_] for id_ in self.record.own_models}

    @property
    def title(self) -> str:
        ids = list(self.own_models)
        who = " and ".join(ids) if len(ids) <= 2 else f"{len(ids)} models"
        return f"{who} on {self.record.task_title}"

    @property
    def subtitle(self) -> str:
        summary, task = self.summary, self.summary["task"]
        shape = f"{task['branches']} branches of {task['horizon']} steps"
        if contract := summary["settings"].get("contract"):
            shape = f"closed loop, {contract['steps']} steps with the planner {contract['planner']}"
        elif task["branches"] == 1:
            shape = "one recorded future each"
        return f"{summary['contexts']:,} contexts, {shape}, seed {summary['seed']}"

    def is_lossy(self, model: str) -> bool:
        return bool(self.summary["provenance"]["models"].get(model, {}).get("lossy"))

    def families(self) -> dict[str, list[Panel]]:
        """The panels, grouped by what their metrics look at."""
        families: dict[str, list[Panel]] = {
            name: [] for name in (_CONTROL, *_FAMILIES.values(), _OTHER)
        }
        for name in self.summary["cards"]:
            panel = self._panel(name)
            requires = panel.card.requires
            family = next((title for need, title in _FAMILIES.items() if need in requires), _OTHER)
            if family == _OTHER and "contract" in self.summary["settings"]:
                family = _CONTROL
            if panel.rows or panel.parts:
                families[family].append(panel)
        return {family: panels for family, panels in families.items() if panels}

    def _panel(self, name: str) -> Panel:
        rows, notes = [], {}
        for id_, model in self.models.items():
            for key, entry in model["metrics"].items():
                if key.partition("/")[0] == name:
                    # A run that holds the mark as a model of its own need not repeat it.
                    marks = {
                        mark: entries[key]["value"]
                        for mark, entries in model["marks"].items()
                        if entries.get(key, {}).get("value") is not None
                        and entries[key] != self.models.get(mark, {}).get("metrics", {}).get(key)
                    }
                    rows.append(Row(key, id_, Estimate.from_dict(entry), marks))
                    if key == name and entry.get("notes"):
                        notes[id_] = as_text(entry["notes"])
        keys = list(dict.fromkeys(row.key for row in rows))
        rows.sort(key=lambda row: keys.index(row.key))
        headline = [row for row in rows if row.key == name]
        parts = [row for row in rows if row.key != name]
        return Panel(self.record.card(name), headline, parts, list(notes.items()))

    def gaps(self, model_id: str) -> list[tuple[str, str, list[str]]]:
        """What a model has no value for: the kind of gap, the reason, and the metrics."""
        model = self.models[model_id]
        grouped: dict[tuple[str, str], list[str]] = {}
        for name, reason in model["skipped"].items():
            grouped.setdefault(("Skipped", reason), []).append(name)
        for key, entry in model["metrics"].items():
            if undefined := entry.get("undefined"):
                total = undefined + entry["n"]
                kind = f"Undefined on {undefined} of {total} contexts" if entry["n"] else "Null"
                grouped.setdefault((kind, entry.get("reason", "")), []).append(key)
        return [(kind, reason, names) for (kind, reason), names in grouped.items()]

    def task_diagnostics(self) -> list[tuple[Row, MetricCard]]:
        diagnostics = self.summary["task"]["diagnostics"].items()
        return [
            (Row(k, "", Estimate.from_dict(e), {}), self.record.card(k)) for k, e in diagnostics
        ]

    def settings(self) -> dict[str, str]:
        task, provenance = self.summary["task"], self.summary["provenance"]
        groups = (
            f"{group['name']} ({', '.join(filter(None, [group['kind'], group['unit']]))})"
            for group in task["state_groups"]
        )
        facts = {
            "Command": provenance["command"],
            "Created": provenance.get("created"),
            "Task": self._task_configuration(),
            "State groups": ", ".join(groups),
            "No-op": task["noop"],
            "Task versions": task["versions"],
            "Settings": {k: v for k, v in self.summary["settings"].items() if k != "contract"},
            "Suite fingerprint": provenance["suite_fingerprint"],
            **{f"Model {id_}": described for id_, described in provenance["models"].items()},
            "Distributions": provenance["distributions"],
            "Software": provenance["software"],
            "Hardware": provenance["hardware"],
            "Artifacts (SHA-256)": provenance["artifacts"],
        }
        return {label: as_text(fact) for label, fact in facts.items() if fact}

    def experiment_result(self) -> dict[str, list[str]]:
        """The fields of the issue form of that name."""
        provenance = self.summary["provenance"]
        core = provenance["distributions"]["wamprobe-core"]
        unsupported = [
            f"{id_}: {', '.join(names)} ({reason})"
            for id_ in self.own_models
            for kind, reason, names in self.gaps(id_)
            if kind in ("Skipped", "Null")
        ]
        return {
            "WAMProbe commit": [
                provenance.get("commit")
                or f"not known to pip (wamprobe-core {core}); add `git rev-parse HEAD`"
            ],
            "Adapter and upstream revisions": list(_lines(provenance["models"])),
            "Task configuration": [self._task_configuration()],
            "Environment": [
                as_text(provenance[k]) for k in ("hardware", "software", "distributions")
            ],
            "Exact command": [provenance["command"]],
            "Artifact hashes": list(_lines(provenance["artifacts"])),
            "Unsupported metrics": unsupported or ["none"],
        }

    def _task_configuration(self) -> str:
        summary, task = self.summary, self.summary["task"]
        sizes = {key: task[key] for key in ("horizon", "branches")}
        counts = {key: summary[key] for key in ("contexts", "seed")}
        return f"{task['name']}: {as_text({**task['options'], **sizes, **counts})}"


def _lines(facts: Mapping[str, Any]) -> Iterator[str]:
    return (f"{name}: {as_text(fact)}" for name, fact in facts.items())


def as_text(data: Any) -> str:
    """JSON data on one line, without the empty entries."""
    if isinstance(data, Mapping):
        items = ((key, value) for key, value in data.items() if value not in (None, {}, [], ""))
        return ", ".join(
            f"{key}=({as_text(value)})" if isinstance(value, Mapping) else f"{key}={as_text(value)}"
            for key, value in items
        )
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def environment(**options: Any) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("wamprobe_reports"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
    templates.filters.update(
        number=format_number,
        estimate=lambda e: format_estimate(e if isinstance(e, Estimate) else Estimate.from_dict(e)),
        text=as_text,
        no_findings=lambda model: no_findings(ModelSummary.from_dict(model)),
    )
    return templates
