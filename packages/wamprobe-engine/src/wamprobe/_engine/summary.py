"""From chunk results to the run record: estimates, marks, findings and examples."""

import functools
from collections.abc import Callable, Mapping, Sequence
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
from .entries import Scored, score_columns
from .evaluation import Evaluation
from .examples import choose_examples, with_more_arrays
from .executors import Pool
from .findings import diagnose, measure_again, with_findings
from .metric_set import MetricSet
from .notes import context_notes
from .plan import Plan, Row
from .results import ChunkResult, MetricColumn, RowResult, join_columns
from .suggestions import Suggestions

Metrics = dict[str, Scored]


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

    parts = {row.key: [result.rows[row.key] for result in results] for row in plan.rows}
    score = functools.partial(score_columns, metric_set=metric_set, episodes=labels)
    scored = {key: score(join_columns([part.metrics for part in parts[key]])) for key in parts}
    listed = [row for row in plan.rows if row.is_listed]
    marks = {row.id: _marks(row, scored, score) if evaluation.marks else {} for row in listed}
    tables = {row.id: _table(scored[row.key]) for row in listed}

    models, examples = {}, {}
    for row in listed:
        shown, arrays = _examples(row, parts[row.key], tables[row.id], metric_set, ids)
        examples.update(arrays)
        models[row.id] = _model_summary(row, scored[row.key], marks[row.id], shown, metric_set)
    diagnostics = score(join_columns([result.diagnostics for result in results]))
    summary = _summary(evaluation, plan, results, provenance, models, diagnostics)

    def case_of(row: Row, metrics: Metrics) -> Case:
        table = _table(metrics)
        return Case(
            setup=row.setup,
            measure_again=functools.partial(measure_again, pool, row),
            contexts=plan.contexts,
            metrics={key: entry.estimate for key, (_, entry) in metrics.items()},
            values=table.values,
            weights=table.weights,
            baselines={id_: tables[id_].values for id_ in summary.settings.baselines},
            ids=ids,
            episodes=labels,
            estimate=functools.partial(_estimate, labels),
            starts=starts,
            branch_names=branch_names,
            branches=table.branches,
            curves={key: column.curve for key, (column, _) in metrics.items() if column.curve},
        )

    rules = all_rules(evaluation.registry)

    def judged(row: Row) -> ModelSummary:
        samples = "episodes" if episodes else "contexts"
        judge = Judge(summary, models[row.id], samples, Suggestions(evaluation, row))
        return attrs.evolve(models[row.id], verdict=judge.verdict(rules))

    own, findings = [row for row in listed if row.role == "model"], {}
    for row in own:
        models[row.id] = judged(row)
        case = attrs.evolve(
            case_of(row, scored[row.key]),
            verdict=models[row.id].verdict,
            references={name: case_of(row, metrics) for name, metrics in marks[row.id].items()},
        )
        findings[row.id] = diagnose(row, case, parts[row.key], metric_set)
    cards = (finding.card for found in findings.values() for finding in found)
    nulls = {key: reason for card in cards for key, reason in card.nulls.items()}
    for model_id, model in models.items():
        for key in nulls.keys() & model.metrics.keys():
            model.metrics[key] = MetricEntry(None, None, 0, plan.contexts, nulls[key])
            tables[model_id].values[key] = np.full(plan.contexts, np.nan)
    for row in own:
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
    diagnostics: Metrics,
) -> Summary:
    checksum = np.sum([result.checksum for result in results], axis=0) / plan.contexts
    unit = plan.task.position_groups[0].unit if plan.task.position_groups else ""
    return Summary(
        kind=evaluation.kind,
        task=attrs.evolve(plan.task, options=scrub(plan.task.options, evaluation.specs)),
        diagnostics={key: entry for key, (_, entry) in diagnostics.items()},
        contexts=plan.contexts,
        seed=int(evaluation.seed),
        settings=Settings(
            samples=evaluation.samples,
            nfe=evaluation.nfe,
            probe_contexts=evaluation.most_probed,
            contract=scrub(evaluation.contract, evaluation.specs),
            baselines=[row.id for row in plan.rows if row.role == "baseline"],
            other=scrub(evaluation.settings, evaluation.specs),
        ),
        provenance=attrs.evolve(provenance, suite_checksum=checksum.tolist()),
        models=models,
        cards={
            name: attrs.evolve(card, unit=unit) if card.unit == "position" else card
            for name, card in evaluation.metric_set.cards.items()
        },
        notes=list(context_notes(plan, results)),
    )


def _model_summary(
    row: Row,
    metrics: Metrics,
    marks: dict[str, Metrics],
    examples: dict[str, ExampleEntry],
    metric_set: MetricSet,
) -> ModelSummary:
    """A model's summary, still without its verdict and findings."""
    scrubbed = {reason: scrub(reason) for reason in set(row.skipped.values())}
    # A diagnosis whose metrics are all null had nothing to look at.
    defined = {metric_name(key) for key, (_, entry) in metrics.items() if entry.n}
    return ModelSummary(
        capabilities=row.setup.capabilities,
        layout=_layout(row.setup),
        metrics={key: entry for key, (_, entry) in metrics.items()},
        skipped={name: scrubbed[reason] for name, reason in row.skipped.items()},
        notable_skips=row.notable_skips,
        findings=[],
        diagnoses=[name for name in row.diagnoses if metric_set.triggers[name] & defined],
        marks={
            name: {key: attrs.evolve(entry, resamples=None) for key, (_, entry) in mark.items()}
            for name, mark in marks.items()
        },
        examples=examples,
        # A reference model given as an object, like the demo's, is shown as the user's own.
        is_reference=row.setup.sees_truth and (bool(row.source) or row.role == "baseline"),
    )


def _marks(
    row: Row, scored: Mapping[str, Metrics], score: Callable[[dict[str, MetricColumn]], Metrics]
) -> dict[str, Metrics]:
    """Each mark's results for the metrics of one model. A metric may have computed them itself."""
    own = scored[row.key]
    marks = {
        name: {key: result for key, result in scored[row_key].items() if key in own}
        for name, row_key in row.marks.items()
    }
    for name in dict.fromkeys(name for column, _ in own.values() for name in column.marks):
        columns = {key: c.marks[name] for key, (c, _) in own.items() if name in c.marks}
        marks[name] = marks.get(name, {}) | score(columns)
    return marks


def _estimate(
    episodes: Array | None, values: Array, weights: Array | None = None, **options: Any
) -> Estimate:
    labels = None if episodes is None else episodes[: len(values)]
    return estimate(values, weights, episodes=labels, **options)


def _examples(
    row: Row,
    parts: Sequence[RowResult],
    table: ContextValues,
    metric_set: MetricSet,
    context_ids: Sequence[str],
) -> tuple[dict[str, ExampleEntry], dict[str, dict[str, Array]]]:
    """The entries for the worst and the typical contexts by kind, and their arrays by file."""
    key, offers = row.example_metric, [offer for part in parts for offer in part.examples]
    if not (key and offers):
        return {}, {}
    entries, arrays, values = {}, {}, table.values[key]
    for kind, offer in choose_examples(offers, metric_set.metrics[key].card, values).items():
        value = None if np.isnan(values[offer.index]) else float(values[offer.index])
        file = f"{EXAMPLES}/{row.key}-{kind}.npz"
        entries[kind] = ExampleEntry(context_ids[offer.index], key, value, file)
        arrays[file] = offer.arrays
    return entries, arrays


def _layout(setup: Setup) -> Layout:
    return Layout(
        position_groups=sorted(
            group.name for group in setup.groups if group in setup.task.position_groups
        ),
        stride=setup.capabilities.stride,
        cameras={view.camera: list(view.size) for view in setup.views},
    )


def _table(metrics: Metrics) -> ContextValues:
    kept = {key: column for key, (column, _) in metrics.items() if column.is_per_context}
    return ContextValues(
        {key: column.values for key, column in kept.items()},
        {key: column.weights for key, column in kept.items() if column.weights is not None},
        {key: column.details for key, column in kept.items() if column.details is not None},
        {key: column.branches for key, column in kept.items() if column.branches is not None},
    )
