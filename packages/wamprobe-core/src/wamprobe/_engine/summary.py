"""From chunk results to the run record: estimates, marks, findings and examples."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from .._api.card import MetricCard
from .._api.diagnosis import Case, Finding, causes
from .._api.setup import Setup
from .._base.errors import blame
from .._base.redaction import scrub
from .._plugins.loading import Instruments
from .._record.record import EXAMPLES, SCHEMA_VERSION, RunRecord, Table
from .._stats.intervals import Estimate, estimate
from .columns import Column, join_columns
from .evaluation import Evaluation
from .examples import choose_examples
from .plan import Plan, Row
from .session import ChunkResult

Entries = dict[str, dict[str, Any]]


def build_record(
    evaluation: Evaluation,
    plan: Plan,
    instruments: Instruments,
    results: Sequence[ChunkResult],
    provenance: dict[str, Any],
) -> RunRecord:
    """`results` are in order, and are emptied on the way so that nothing is held twice."""
    context_ids = [context for result in results for context in result["ids"]]
    assert len(context_ids) == plan.contexts
    cards = instruments.cards
    parts = [[result["rows"][index] for result in results] for index in range(len(plan.rows))]
    columns = [_join([part["metrics"] for part in row_parts]) for row_parts in parts]
    entries = [_entries(row_columns, cards, instruments) for row_columns in columns]

    models, tables, examples = {}, {}, {}
    for index, row in enumerate(plan.rows):
        if row.is_mark:
            continue
        tables[row.id] = table = _table(columns[index])
        marks = {
            mark: {key: entry for key, entry in entries[other].items() if key in entries[index]}
            for mark, other in row.marks.items()
        }
        case = Case(
            setup=row.setup,
            contexts=plan.contexts,
            metrics=_estimates(entries[index]),
            values=table.values,
            weights=table.weights,
            marks={mark: _estimates(marked) for mark, marked in marks.items()},
        )
        shown = _examples(row, index, parts[index], table, cards, context_ids)
        examples.update({entry["file"]: entry.pop("arrays") for entry in shown.values()})
        # A diagnosis whose metrics are all null had nothing to look at.
        defined = {key.partition("/")[0] for key, entry in entries[index].items() if entry["n"]}
        models[row.id] = {
            "capabilities": row.setup.capabilities.to_dict(),
            "layout": _layout(row.setup),
            "metrics": entries[index],
            "skipped": {name: scrub(reason) for name, reason in row.skipped.items()},
            "findings": [f.to_dict() for f in _findings(row, case, parts[index], instruments)],
            "diagnoses": [name for name in row.diagnoses if instruments.triggers[name] & defined],
            "marks": marks,
            "examples": shown,
        }

    diagnostics = _join([result["diagnostics"] for result in results])
    checksum = np.sum([result["checksum"] for result in results], axis=0) / plan.contexts
    unit = plan.task.position_groups[0].unit if plan.task.position_groups else ""
    settings = {
        "samples": evaluation.samples,
        "nfe": evaluation.nfe,
        "probe_contexts": evaluation.probe_contexts,
        **evaluation.settings,
    }
    summary = {
        "schema_version": SCHEMA_VERSION,
        "kind": evaluation.kind,
        "task": {
            **plan.task.to_dict(),
            "options": scrub(plan.task.options, evaluation.specs),
            "diagnostics": _entries(diagnostics, cards, instruments),
        },
        "contexts": plan.contexts,
        "seed": int(evaluation.seed),
        "settings": scrub(settings, evaluation.specs),
        "provenance": {**provenance, "suite_checksum": checksum.tolist()},
        "models": models,
        "cards": {
            name: {**card.to_dict(), "unit": unit if card.unit == "position" else card.unit}
            for name, card in cards.items()
        },
    }
    return RunRecord(_as_stored(summary), context_ids, tables, examples)


def _examples(
    row: Row,
    index: int,
    parts: Sequence[Mapping[str, Any]],
    table: Table,
    cards: Mapping[str, MetricCard],
    context_ids: Sequence[str],
) -> Entries:
    """The summary's entries for the worst and the typical context, each with its `arrays`."""
    key = row.example_metric
    offers = [offer for part in parts for offer in part["examples"]]
    if not (key and offers):
        return {}
    shown = {}
    for kind, offer in choose_examples(offers, cards[key], table.values[key]).items():
        value = float(table.values[key][offer["index"]])
        shown[kind] = {
            "context_id": context_ids[offer["index"]],
            "metric": key,
            "value": None if np.isnan(value) else value,
            "file": f"{EXAMPLES}/{index}-{kind}.npz",
            "arrays": offer["arrays"],
        }
    return shown


def _layout(setup: Setup) -> dict[str, Any]:
    """What the metrics were computed over; only models that agree on it compare."""
    return {
        "position_groups": sorted(g.name for g in setup.groups if g.kind == "position"),
        "stride": setup.capabilities.stride,
        "cameras": {view.camera: view.size for view in setup.views},
    }


def _as_stored(summary: dict[str, Any]) -> dict[str, Any]:
    """The summary exactly as a reader of the file will see it."""
    return dict(json.loads(json.dumps(summary, allow_nan=False, default=np.generic.item)))


def _join(chunks: Sequence[dict[str, Column]]) -> dict[str, Column]:
    joined = {}
    for key in list(dict.fromkeys(key for columns in chunks for key in columns)):
        present = [key in columns for columns in chunks]
        if present != sorted(present, reverse=True):
            raise ValueError(f"metric {key!r} must be returned for every chunk, NaN if undefined")
        joined[key] = join_columns([columns.pop(key) for columns in chunks if key in columns])
    return joined


def _table(columns: Mapping[str, Column]) -> Table:
    per_context = {key: column for key, column in columns.items() if "totals" not in column}
    values, weights, details = (
        {key: column[field] for key, column in per_context.items() if field in column}
        for field in ("values", "weights", "details")
    )
    return Table(values, weights, details)


def _estimates(entries: Entries) -> dict[str, Estimate]:
    return {key: Estimate.from_dict(entry) for key, entry in entries.items()}


def _entries(
    columns: Mapping[str, Column], cards: Mapping[str, MetricCard], instruments: Instruments
) -> Entries:
    entries = {}
    for key, column in columns.items():
        name = key.partition("/")[0]
        card = cards[name]
        bounds = column.get("bounds", card.range)
        bounded = card.interval == "bounded"
        result = estimate(column["values"], column.get("weights"), bounds=bounds, bounded=bounded)
        if card.interval == "none":
            result = attrs.evolve(result, ci=None, note=None)
        if (
            result.n
            and name in instruments.metrics
            and (finish := instruments.metrics[name].finish)
        ):
            result = attrs.evolve(result, value=float(finish(column["totals"])))
        reason = "; ".join(text for text, _ in column["reasons"].most_common())
        entries[key] = attrs.evolve(result, reason=reason).to_dict()
        if "notes" in column:
            entries[key]["notes"] = scrub(column["notes"])
        if curve := column.get("curve"):
            points = [
                estimate(values, bounds=bounds, bounded=curve["bounded"])
                for values in curve["values"].T
            ]
            entries[key]["curve"] = {
                "label": curve["label"],
                "x": list(curve["x"]),
                "value": [point.value for point in points],
                "ci": [point.ci for point in points],
            }
    return entries


def _findings(
    row: Row, case: Case, parts: Sequence[Mapping[str, Any]], instruments: Instruments
) -> list[Finding]:
    findings: list[Finding] = []
    for name in row.diagnoses:
        pieces = [part["measured"][name] for part in parts if name in part["measured"]]
        keys = pieces[0] if pieces else ()
        measured = {key: np.concatenate([piece[key] for piece in pieces]) for key in keys}
        with blame(f"diagnosis {name!r}"):
            findings += instruments.diagnoses[name].judge(attrs.evolve(case, measured=measured))
    return causes(findings)
