"""From chunk results to the run record: estimates, marks, findings and examples."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Case, Estimate, Setup
from wamprobe_core.plugin import metric_name

from .._base.redaction import scrub
from .._record.record import EXAMPLES, RunRecord
from .._record.results import ContextValues
from .._record.summary import (
    ExampleEntry,
    Layout,
    MetricEntry,
    ModelSummary,
    Provenance,
    Settings,
    Summary,
)
from .._record.verdict import Judge, all_rules
from .._stats.intervals import estimate
from .entries import make_entries, with_worst_parts
from .evaluation import Evaluation
from .examples import choose_examples, with_more_arrays
from .executors import Pool
from .findings import diagnose, measure_again, with_findings
from .metric_set import MetricSet
from .notes import context_notes
from .plan import Plan, Row
from .results import ChunkResult, MetricColumn, RowResult, join_columns
from .suggestions import Suggestions


@attrs.frozen(eq=False)
class _Scored:
    """One row of the plan on all contexts."""

    row: Row
    parts: list[RowResult]
    columns: dict[str, MetricColumn]
    entries: dict[str, MetricEntry]


def build_record(
    evaluation: Evaluation,
    plan: Plan,
    results: Sequence[ChunkResult],
    provenance: Provenance,
    pool: Pool,
) -> RunRecord:
    """The record of `results`, which are in order."""
    metric_set = evaluation.metric_set
    ids = [context for result in results for context in result.ids]
    assert len(ids) == plan.contexts
    episodes = [episode for result in results for episode in result.episodes or ()] or None
    labels = None if episodes is None else np.array(episodes)
    starts = np.concatenate([result.starts for result in results])
    branch_names = np.concatenate([result.branch_names for result in results])

    scored = {}
    for row in plan.rows:
        parts = [result.rows[row.key] for result in results]
        columns = join_columns([part.metrics for part in parts])
        scored[row.key] = _Scored(row, parts, *with_worst_parts(columns, metric_set, labels))
    listed = [each for each in scored.values() if each.row.is_listed]
    tables = {each.row.id: _table(each.columns) for each in listed}

    models, examples = {}, {}
    for each in listed:
        shown = _examples(each.row, each.parts, tables[each.row.id], metric_set, ids)
        examples.update({entry.file: arrays for entry, arrays in shown.values()})
        models[each.row.id] = _model_summary(
            each,
            marks=_marks(each, scored, evaluation, labels),
            examples={kind: entry for kind, (entry, _) in shown.items()},
            metric_set=metric_set,
        )
    summary = _summary(evaluation, plan, results, provenance, models, labels)

    def case_of(row: Row, columns: Mapping[str, MetricColumn]) -> Case:
        table = _table(columns)
        return Case(
            setup=row.setup,
            measure_again=functools.partial(measure_again, pool, row),
            contexts=plan.contexts,
            metrics={},
            values=table.values,
            weights=table.weights,
            marks={},
            baselines={id_: tables[id_].values for id_ in summary.settings.baselines},
            ids=ids,
            episodes=labels,
            estimate=functools.partial(_estimate, labels),
            starts=starts,
            branch_names=branch_names,
            branches=table.branches,
            curves={key: column.curve for key, column in columns.items() if column.curve},
        )

    rules = all_rules(evaluation.registry)
    nulls: dict[str, str] = {}
    findings = {}

    def judged(row: Row) -> ModelSummary:
        samples = "episodes" if episodes else "contexts"
        judge = Judge(summary, models[row.id], samples, Suggestions(evaluation, row))
        return attrs.evolve(models[row.id], verdict=judge.verdict(rules))

    own = [each for each in listed if each.row.role == "model"]
    for each in own:
        row, model = each.row, judged(each.row)
        references = {name: scored[key].columns for name, key in row.marks.items()}
        for name, columns in _own_marks(each.columns).items():
            references[name] = references.get(name, {}) | columns
        case = attrs.evolve(
            case_of(row, each.columns),
            metrics=_estimates(model.metrics),
            marks={name: _estimates(marked) for name, marked in model.marks.items()},
            verdict=model.verdict,
            references={name: case_of(row, columns) for name, columns in references.items()},
        )
        models[row.id], findings[row.id] = model, diagnose(row, case, each.parts, metric_set)
        nulls.update(pair for finding in findings[row.id] for pair in finding.card.nulls.items())
    for model_id, model in models.items():
        for key in nulls.keys() & model.metrics.keys():
            model.metrics[key] = MetricEntry(None, None, 0, plan.contexts, nulls[key])
            tables[model_id].values[key] = np.full(plan.contexts, np.nan)
    for row in (each.row for each in own):
        models[row.id] = with_findings(judged(row) if nulls else models[row.id], findings[row.id])
        model, named = models[row.id], [finding.id for finding in models[row.id].findings]
        show = next((f.example for f in findings[row.id] if f.example and f.card.id in named), None)
        if show and (entry := model.examples.get("typical")):
            more = measure_again(pool, row, show, np.array([ids.index(entry.context_id)]))
            examples[entry.file] = with_more_arrays(examples[entry.file], more, model.layout.stride)
    return RunRecord(
        summary.to_dict(),
        ids,
        tables,
        examples,
        episodes=episodes,
        starts=starts,
        branch_names=branch_names,
    )


def _summary(
    evaluation: Evaluation,
    plan: Plan,
    results: Sequence[ChunkResult],
    provenance: Provenance,
    models: dict[str, ModelSummary],
    episodes: Array | None,
) -> Summary:
    diagnostics = join_columns([result.diagnostics for result in results])
    checksum = np.sum([result.checksum for result in results], axis=0) / plan.contexts
    unit = plan.task.position_groups[0].unit if plan.task.position_groups else ""
    return Summary(
        kind=evaluation.kind,
        task=attrs.evolve(plan.task, options=scrub(plan.task.options, evaluation.specs)),
        diagnostics=make_entries(diagnostics, evaluation.metric_set, episodes),
        contexts=plan.contexts,
        seed=int(evaluation.seed),
        settings=_settings(evaluation, plan),
        provenance=attrs.evolve(provenance, suite_checksum=checksum.tolist()),
        models=models,
        cards={
            name: attrs.evolve(card, unit=unit) if card.unit == "position" else card
            for name, card in evaluation.metric_set.cards.items()
        },
        notes=list(context_notes(plan, results)),
    )


def _model_summary(
    scored: _Scored,
    marks: dict[str, dict[str, MetricEntry]],
    examples: dict[str, ExampleEntry],
    metric_set: MetricSet,
) -> ModelSummary:
    """A model's summary, still without its verdict and findings."""
    row = scored.row
    scrubbed = {reason: scrub(reason) for reason in set(row.skipped.values())}
    # A diagnosis whose metrics are all null had nothing to look at.
    defined = {metric_name(key) for key, entry in scored.entries.items() if entry.n}
    return ModelSummary(
        capabilities=row.setup.capabilities,
        layout=_layout(row.setup),
        metrics=dict(scored.entries),
        skipped={name: scrubbed[reason] for name, reason in row.skipped.items()},
        notable_skips=row.notable_skips,
        findings=[],
        diagnoses=[name for name in row.diagnoses if metric_set.triggers[name] & defined],
        marks=marks,
        examples=examples,
        # A reference model given as an object, like the demo's, is shown as the user's own.
        is_reference=row.setup.sees_truth and (bool(row.source) or row.role == "baseline"),
    )


def _marks(
    own: _Scored, scored: Mapping[str, _Scored], evaluation: Evaluation, episodes: Array | None
) -> dict[str, dict[str, MetricEntry]]:
    """Each reference mark's entries for the metrics of one model."""
    marks = {
        name: {
            key: attrs.evolve(entry, resamples=None)
            for key, entry in scored[row_key].entries.items()
            if key in own.entries
        }
        for name, row_key in own.row.marks.items()
    }
    for name, columns in _own_marks(own.columns).items() if evaluation.marks else ():
        marks[name] = marks.get(name, {}) | make_entries(columns, evaluation.metric_set, episodes)
    return marks


def _estimate(
    episodes: Array | None, values: Array, weights: Array | None = None, **options: Any
) -> Estimate:
    labels = None if episodes is None else episodes[: len(values)]
    return estimate(values, weights, episodes=labels, **options)


def _estimates(entries: Mapping[str, MetricEntry]) -> dict[str, Estimate]:
    return {key: entry.estimate for key, entry in entries.items()}


def _own_marks(columns: Mapping[str, MetricColumn]) -> dict[str, dict[str, MetricColumn]]:
    """The columns of the marks that metrics computed themselves, by mark and key."""
    by_mark: dict[str, dict[str, MetricColumn]] = {}
    for key, column in columns.items():
        for mark, marked in column.marks.items():
            by_mark.setdefault(mark, {})[key] = marked
    return by_mark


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
        position_groups=sorted(
            group.name for group in setup.groups if group in setup.task.position_groups
        ),
        stride=setup.capabilities.stride,
        cameras={view.camera: list(view.size) for view in setup.views},
    )


def _table(columns: Mapping[str, MetricColumn]) -> ContextValues:
    kept = {key: column for key, column in columns.items() if column.is_per_context}
    return ContextValues(
        {key: column.values for key, column in kept.items()},
        {key: column.weights for key, column in kept.items() if column.weights is not None},
        {key: column.details for key, column in kept.items() if column.details is not None},
        {key: column.branches for key, column in kept.items() if column.branches is not None},
    )
