"""From chunk results to the run record: estimates, marks, findings and examples."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Case, Estimate, Finding, Setup
from wamprobe_core._api.diagnosis import causes
from wamprobe_core.plugin import blame, metric_name

from .._base.redaction import scrub
from .._record.record import EXAMPLES, RunRecord, as_stored
from .._record.results import ContextValues
from .._record.summary import (
    Evidence,
    ExampleEntry,
    FindingEntry,
    Layout,
    MetricEntry,
    ModelSummary,
    Provenance,
    Settings,
    Summary,
)
from .._record.verdict import with_verdicts
from .entries import make_entries
from .evaluation import Evaluation
from .examples import choose_examples
from .metric_set import MetricSet
from .plan import Plan, Row
from .results import ChunkResult, MetricColumn, RowResult, join_columns


def build_record(
    evaluation: Evaluation, plan: Plan, results: Sequence[ChunkResult], provenance: Provenance
) -> RunRecord:
    """The record of `results`, which are in order."""
    metric_set = evaluation.metric_set
    context_ids = [context for result in results for context in result.ids]
    assert len(context_ids) == plan.contexts
    episodes = [episode for result in results for episode in result.episodes or ()] or None
    labels = None if episodes is None else np.array(episodes)
    parts = {row.key: [result.rows[row.key] for result in results] for row in plan.rows}
    entries, tables, own_marks = {}, {}, {}
    for row in plan.rows:
        columns = join_columns([part.metrics for part in parts[row.key]])
        entries[row.key] = make_entries(columns, metric_set, labels)
        if row.is_listed:
            tables[row.id] = _table(columns)
            own_marks[row.id] = _own_marks(columns, metric_set, labels) if evaluation.marks else {}

    models = {}
    nulls: dict[str, str] = {}
    examples: dict[str, dict[str, Array]] = {}
    for row in (row for row in plan.rows if row.is_listed):
        own, table = entries[row.key], tables[row.id]
        marks = {
            mark: {k: attrs.evolve(e, resamples=None) for k, e in entries[key].items() if k in own}
            for mark, key in row.marks.items()
        }
        marks |= {mark: marks.get(mark, {}) | more for mark, more in own_marks[row.id].items()}
        case = Case(
            setup=row.setup,
            contexts=plan.contexts,
            metrics=_estimates(own),
            values=table.values,
            weights=table.weights,
            marks={mark: _estimates(marked) for mark, marked in marks.items()},
            baselines={r.id: tables[r.id].values for r in plan.rows if r.role == "baseline"},
            ids=context_ids,
            episodes=labels,
        )
        shown = _examples(row, parts[row.key], table, metric_set, context_ids)
        examples.update({entry.file: arrays for entry, arrays in shown.values()})
        # A diagnosis whose metrics are all null had nothing to look at.
        defined = {metric_name(key) for key, entry in own.items() if entry.n}
        findings = _findings(row, case, parts[row.key], metric_set)
        nulls.update(pair for finding in findings for pair in finding.nulls.items())
        models[row.id] = ModelSummary(
            capabilities=row.setup.capabilities,
            unexamined=[group.name for group in row.setup.groups if group.kind == "other"],
            layout=_layout(row.setup),
            metrics=own,
            skipped={name: scrub(reason) for name, reason in row.skipped.items()},
            findings=list(map(_stored, findings)),
            diagnoses=[name for name in row.diagnoses if metric_set.triggers[name] & defined],
            marks=marks,
            examples={kind: entry for kind, (entry, _) in shown.items()},
        )

    for model_id, model in models.items():
        for key in nulls.keys() & model.metrics.keys():
            model.metrics[key] = MetricEntry(None, None, 0, plan.contexts, nulls[key])
            tables[model_id].values[key] = np.full(plan.contexts, np.nan)

    diagnostics = join_columns([result.diagnostics for result in results])
    checksum = np.sum([result.checksum for result in results], axis=0) / plan.contexts
    unit = plan.task.position_groups[0].unit if plan.task.position_groups else ""
    summary = Summary(
        kind=evaluation.kind,
        task=attrs.evolve(plan.task, options=scrub(plan.task.options, evaluation.specs)),
        diagnostics=make_entries(diagnostics, metric_set, labels),
        contexts=plan.contexts,
        seed=int(evaluation.seed),
        settings=_settings(evaluation, plan),
        provenance=attrs.evolve(provenance, suite_checksum=checksum.tolist()),
        models=models,
        cards={
            name: attrs.evolve(card, unit=unit) if card.unit == "position" else card
            for name, card in metric_set.cards.items()
        },
    )
    record = RunRecord(as_stored(summary), context_ids, tables, examples, episodes=episodes)
    return with_verdicts(record, evaluation.registry)


def _own_marks(
    columns: Mapping[str, MetricColumn], metric_set: MetricSet, episodes: Array | None
) -> dict[str, dict[str, MetricEntry]]:
    """The entries of the marks that metrics computed themselves."""
    by_mark: dict[str, dict[str, MetricColumn]] = {}
    for key, column in columns.items():
        for mark, marked in column.marks.items():
            by_mark.setdefault(mark, {})[key] = marked
    return {mark: make_entries(marked, metric_set, episodes) for mark, marked in by_mark.items()}


def _settings(evaluation: Evaluation, plan: Plan) -> Settings:
    return Settings(
        samples=evaluation.samples,
        nfe=evaluation.nfe,
        probe_contexts=evaluation.most_probed,
        contract=scrub(evaluation.contract, evaluation.specs),
        baselines=[row.id for row in plan.rows if row.role == "baseline"],
        other=scrub(evaluation.settings, evaluation.specs),
    )


def _examples(
    row: Row,
    parts: Sequence[RowResult],
    table: ContextValues,
    metric_set: MetricSet,
    context_ids: Sequence[str],
) -> dict[str, tuple[ExampleEntry, dict[str, Array]]]:
    """The entries for the worst and the typical context, each with its arrays."""
    key = row.example_metric
    offers = [offer for part in parts for offer in part.examples]
    if not (key and offers):
        return {}
    shown = {}
    card = metric_set.metrics[key].card
    for kind, offer in choose_examples(offers, card, table.values[key]).items():
        value = float(table.values[key][offer.index])
        file = f"{EXAMPLES}/{row.key}-{kind}.npz"
        entry = ExampleEntry(
            context_ids[offer.index], key, None if np.isnan(value) else value, file
        )
        shown[kind] = entry, offer.arrays
    return shown


def _layout(setup: Setup) -> Layout:
    return Layout(
        position_groups=sorted(group.name for group in setup.groups if group.kind == "position"),
        stride=setup.capabilities.stride,
        cameras={view.camera: list(view.size) for view in setup.views},
    )


def _table(columns: Mapping[str, MetricColumn]) -> ContextValues:
    kept = {key: column for key, column in columns.items() if column.is_per_context}
    return ContextValues(
        {key: column.values for key, column in kept.items()},
        {key: column.weights for key, column in kept.items() if column.weights is not None},
        {key: column.details for key, column in kept.items() if column.details is not None},
    )


def _estimates(entries: Mapping[str, MetricEntry]) -> dict[str, Estimate]:
    return {key: entry.estimate for key, entry in entries.items()}


def _findings(
    row: Row, case: Case, parts: Sequence[RowResult], metric_set: MetricSet
) -> list[Finding]:
    findings: list[Finding] = []
    for name in row.diagnoses:
        pieces = [part.measured[name] for part in parts if name in part.measured]
        if metric_set.diagnoses[name].measure and not pieces:
            continue
        keys = pieces[0] if pieces else ()
        measured = {key: np.concatenate([piece[key] for piece in pieces]) for key in keys}
        with blame(f"diagnosis {name!r}"):
            findings += metric_set.diagnoses[name].judge(attrs.evolve(case, measured=measured))
    return causes(findings)


def _stored(finding: Finding) -> FindingEntry:
    evidence = tuple(
        Evidence(*attrs.astuple(found, recurse=False), label=label)
        for label, found in finding.evidence.items()
    )
    return FindingEntry(finding.id, finding.text, evidence, finding.check_next, finding.voids)
