"""From chunk results to the run record: estimates, marks, findings and examples."""

import functools

import attrs
import numpy as np

from wamprobe_core import Array, Case, Finding, Setup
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
from .notes import context_notes
from .plan import Plan, Row
from .results import ChunkResult, MetricColumn
from .suggestions import how_to_test

Metrics = dict[str, Scored]


class RecordBuilder:
    """Makes the record of `whole`, the joined results of all chunks."""

    def __init__(self, evaluation: Evaluation, plan: Plan, whole: ChunkResult, pool: Pool) -> None:
        assert len(whole.ids) == plan.contexts
        self._evaluation, self._plan, self._whole, self._pool = evaluation, plan, whole, pool
        self._metric_set = evaluation.metric_set
        self._episodes = np.array(whole.episodes) if whole.episodes else None
        self._scored = {key: self._score(result.metrics) for key, result in whole.rows.items()}
        self._listed = [row for row in plan.rows if row.is_listed]
        self._marks = {row.id: self._marks_of(row) for row in self._listed}
        self._tables = {row.id: _table(self._scored[row.key]) for row in self._listed}
        self._arrays: dict[str, dict[str, Array]] = {}
        """The examples' arrays by file."""

    def build(self, provenance: Provenance) -> RunRecord:
        summary, whole, findings = self._summary(provenance), self._whole, {}
        models, own = summary.models, [row for row in self._listed if row.role == "model"]
        rules = all_rules(self._evaluation.registry)

        def judged(row: Row) -> ModelSummary:
            samples = "episodes" if whole.episodes else "contexts"
            suggest = functools.partial(how_to_test, self._evaluation, row)
            verdict = Judge(summary, models[row.id], samples, suggest).verdict(rules)
            return attrs.evolve(models[row.id], verdict=verdict)

        for row in own:
            models[row.id] = judged(row)
            marks = {name: self._case(row, mark) for name, mark in self._marks[row.id].items()}
            case = self._case(row, self._scored[row.key])
            case = attrs.evolve(case, verdict=models[row.id].verdict, references=marks)
            findings[row.id] = diagnose(row, case, whole.rows[row.key], self._metric_set)

        cards = (finding.card for found in findings.values() for finding in found)
        nulls = {key: reason for card in cards for key, reason in card.nulls.items()}
        for model_id, model in models.items():
            for key in nulls.keys() & model.metrics.keys():
                model.metrics[key] = MetricEntry(None, None, 0, summary.contexts, nulls[key])
                self._tables[model_id].values[key] = np.full(summary.contexts, np.nan)

        for row in own:
            model = judged(row) if nulls else models[row.id]
            models[row.id] = with_findings(model, findings[row.id])
            self._show_correction(row, models[row.id], findings[row.id])
        contexts = whole.episodes or None, whole.starts, whole.branch_names
        return RunRecord(summary.to_dict(), whole.ids, self._tables, self._arrays, None, *contexts)

    def _score(self, columns: dict[str, MetricColumn]) -> Metrics:
        return score_columns(columns, self._metric_set, self._episodes)

    def _marks_of(self, row: Row) -> dict[str, Metrics]:
        """Each mark's results for one model's metrics. A metric may have computed them itself."""
        own = self._scored[row.key] if self._evaluation.marks else {}
        marks = {
            name: {key: result for key, result in self._scored[row_key].items() if key in own}
            for name, row_key in row.marks.items()
        }
        for name in dict.fromkeys(name for column, _ in own.values() for name in column.marks):
            columns = {key: c.marks[name] for key, (c, _) in own.items() if name in c.marks}
            marks[name] = marks.get(name, {}) | self._score(columns)
        return marks

    def _summary(self, provenance: Provenance) -> Summary:
        """The summary, still without verdicts and findings."""
        evaluation, plan, specs = self._evaluation, self._plan, self._evaluation.specs
        checksum = self._whole.checksum.sum(axis=0) / plan.contexts
        unit = plan.task.position_groups[0].unit if plan.task.position_groups else ""
        return Summary(
            kind=evaluation.kind,
            task=attrs.evolve(plan.task, options=scrub(plan.task.options, specs)),
            diagnostics={
                k: entry for k, (_, entry) in self._score(self._whole.diagnostics).items()
            },
            contexts=plan.contexts,
            seed=int(evaluation.seed),
            settings=Settings(
                samples=evaluation.samples,
                nfe=evaluation.nfe,
                probe_contexts=evaluation.most_probed,
                contract=scrub(evaluation.contract, specs),
                baselines=[row.id for row in plan.rows if row.role == "baseline"],
                other=scrub(evaluation.settings, specs),
            ),
            provenance=attrs.evolve(provenance, suite_checksum=checksum.tolist()),
            models={row.id: self._model_summary(row) for row in self._listed},
            cards={
                name: attrs.evolve(card, unit=unit) if card.unit == "position" else card
                for name, card in self._metric_set.cards.items()
            },
            notes=list(context_notes(plan, self._whole)),
        )

    def _model_summary(self, row: Row) -> ModelSummary:
        entries = {key: entry for key, (_, entry) in self._scored[row.key].items()}
        scrubbed = {reason: scrub(reason) for reason in set(row.skipped.values())}
        # A diagnosis whose metrics are all null had nothing to look at.
        defined = {metric_name(key) for key, entry in entries.items() if entry.n}
        return ModelSummary(
            capabilities=row.setup.capabilities,
            layout=_layout(row.setup),
            metrics=entries,
            skipped={name: scrubbed[reason] for name, reason in row.skipped.items()},
            notable_skips=row.notable_skips,
            findings=[],
            diagnoses=[name for name in row.diagnoses if self._metric_set.triggers[name] & defined],
            marks={
                name: {key: attrs.evolve(entry, resamples=None) for key, (_, entry) in mark.items()}
                for name, mark in self._marks[row.id].items()
            },
            examples=self._examples(row),
            # A reference model given as an object, like the demo's, is shown as the user's own.
            is_reference=row.setup.sees_truth and (bool(row.source) or row.role == "baseline"),
        )

    def _examples(self, row: Row) -> dict[str, ExampleEntry]:
        """The entries for the worst and the typical contexts, by kind. It keeps their arrays."""
        key, offers, entries = row.example_metric, self._whole.rows[row.key].examples, {}
        if key and offers:
            card, values = self._metric_set.metrics[key].card, self._tables[row.id].values[key]
            for kind, offer in choose_examples(offers, card, values).items():
                value = None if np.isnan(values[offer.index]) else float(values[offer.index])
                file = f"{EXAMPLES}/{row.key}-{kind}.npz"
                entries[kind] = ExampleEntry(self._whole.ids[offer.index], key, value, file)
                self._arrays[file] = offer.arrays
        return entries

    def _case(self, row: Row, metrics: Metrics) -> Case:
        table, baselines = _table(metrics), [r.id for r in self._listed if r.role == "baseline"]
        return Case(
            setup=row.setup,
            measure_again=functools.partial(measure_again, self._pool, row),
            contexts=self._plan.contexts,
            metrics={key: entry.estimate for key, (_, entry) in metrics.items()},
            values=table.values,
            weights=table.weights,
            baselines={id_: self._tables[id_].values for id_ in baselines},
            ids=self._whole.ids,
            episodes=self._episodes,
            estimate=functools.partial(estimate, episodes=self._episodes),
            starts=self._whole.starts,
            branch_names=self._whole.branch_names,
            branches=table.branches,
            curves={key: column.curve for key, (column, _) in metrics.items() if column.curve},
        )

    def _show_correction(self, row: Row, model: ModelSummary, findings: list[Finding]) -> None:
        """Add to the typical example what the first reported finding has to show."""
        named = [finding.id for finding in model.findings]
        show = next((f.example for f in findings if f.example and f.card.id in named), None)
        if show and (entry := model.examples.get("typical")):
            index, kept = self._whole.ids.index(entry.context_id), self._arrays[entry.file]
            more = measure_again(self._pool, row, show, np.array([index]))
            self._arrays[entry.file] = with_more_arrays(kept, more, model.layout.stride)


def _layout(setup: Setup) -> Layout:
    return Layout(
        position_groups=sorted(
            group.name for group in setup.groups if group in setup.task.position_groups
        ),
        stride=setup.capabilities.stride,
        cameras={view.camera: list(view.size) for view in setup.views},
    )


def _table(metrics: Metrics) -> ContextValues:
    kept = {key: column for key, (column, _) in metrics.items() if column.features is None}
    return ContextValues(
        {key: column.values for key, column in kept.items()},
        {key: column.weights for key, column in kept.items() if column.weights is not None},
        {key: column.details for key, column in kept.items() if column.details is not None},
        {key: column.branches for key, column in kept.items() if column.branches is not None},
    )
