"""The evaluation loop: a loaded task and its models, turning chunks into per-context values."""

import os
from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from wamprobe_core import Array, Chunk, SetMetric, Trial, Values
from wamprobe_core.plugin import PREDICTION, AnswerCache, Need, Predictor, blame

from .._base.arrays import keep_freed_memory
from .._models.loading import load_task
from .disk_cache import DiskCache
from .evaluation import Evaluation
from .examples import ExamplePicker, predicted_states
from .first_answers import FirstAnswers
from .journal import CallLog
from .kept_truth import KeptTruth, kept_truth
from .model_entries import ModelEntry, load_entries
from .plan import FIRST_PROBED, Row, make_plan
from .results import ChunkResult, RowResult, checked_parts, features_column, values_column


class Session:
    """An `Evaluation`, loaded in this process. `close` closes every model and the task."""

    def __init__(self, evaluation: Evaluation) -> None:
        keep_freed_memory()
        self.evaluation = evaluation
        self.metric_set = evaluation.metric_set
        with ExitStack() as cleanup:
            self.task = load_task(evaluation.task, evaluation.registry)
            if self.task is not evaluation.task:
                cleanup.callback(self.task.close)
            self.task.reserve(evaluation.contexts)
            self.entries = load_entries(evaluation, self.task.spec, cleanup)
            rows = [entry.row for entry in self.entries]
            if check_data := getattr(self.task, "check_data", None):
                views = (view for row in rows if row.is_listed for view in row.setup.views)
                check_data(list(dict.fromkeys(view.camera for view in views)))
            fingerprint = self.task.fingerprint(evaluation.seed)
            self.plan = make_plan(evaluation, self.task.spec, fingerprint, rows)
            # Only a task that the caller holds can be run again, and a recording needs no keeping.
            is_reusable = self.task is evaluation.task and "simulator" in self.task.spec.provides
            self.kept = KeptTruth("", limit=0)
            if is_reusable and evaluation.branches:
                with blame(f"task {self.task.spec.name!r}"):
                    self.kept = kept_truth(self.task, evaluation.seed)
            self._cleanup = cleanup.pop_all()
        self._has_run = False
        self._changes: dict[Hashable, bool] = {}
        self._pickers = {
            row.key: ExamplePicker(self.metric_set.metrics[row.example_metric].card)
            for row in rows
            if row.example_metric
        }

    @property
    def shown(self) -> list[ModelEntry]:
        """The entries that the provenance describes, which are all but the marks."""
        return [entry for entry in self.entries if entry.row.role != "mark"]

    def predictors(self, role: str) -> list[Predictor]:
        """The models whose rows have this role."""
        return [entry.predictor for entry in self.entries if entry.row.role == role]

    def close(self) -> None:
        self._cleanup.close()

    def chunk(self, indices: range | Array, cache: AnswerCache) -> Chunk:
        return self.kept.make(self.task, self.evaluation.seed, indices, self.plan.views, cache)

    def trial(self, model: Predictor, indices: range | Array) -> Trial:
        """A trial outside the loop, whose answers are not saved."""
        return Trial(model, self.chunk(indices, DiskCache()), nfe=self.evaluation.nfe)

    def run(self, span: range, journal: Path | None = None, progress: bool = False) -> ChunkResult:
        """Evaluate one chunk. A slow model's answers are saved in `journal` as they come."""
        first_answers = FirstAnswers(span.start) if journal and not self._has_run else None
        self._has_run = True
        with CallLog(journal, span.start, first_answers, progress) as calls:
            chunk, rows = self.chunk(span, calls), {}
            for entry in self.entries:
                calls.row = entry.row.key
                rows[entry.row.key] = self.run_row(entry, chunk)
        diagnostics = {}
        for name in self.plan.task_diagnostics:
            with blame(f"metric {name!r}"):
                result = self.metric_set.task_diagnostics[name].compute(chunk)
                for key, values in checked_parts(name, result, len(span)).items():
                    diagnostics[key] = values_column([values])
        if first_answers and any(row.setup.views for row in self.plan.rows):
            first_answers.renderer = os.environ.get("MUJOCO_GL")
        self.kept.keep(chunk)
        chunk.forget()
        episodes = self.task.episodes(chunk.indices)
        terminated = chunk.truth.terminated if self.evaluation.branches else None
        return ChunkResult(
            start=span.start,
            ids=list(chunk.ids),
            episodes=None if episodes is None else list(episodes),
            checksum=np.array([self._checksum(chunk)]),
            starts=chunk.contexts.state,
            branch_names=chunk.query().names.astype(str),
            elapsed=chunk.contexts.elapsed if self.evaluation.branches else None,
            ended=[] if terminated is None else [int(terminated[:, :, -1].sum())],
            diagnostics=diagnostics,
            rows=rows,
            first_answers=[first_answers] if first_answers else [],
        )

    def _checksum(self, chunk: Chunk) -> list[float]:
        """The summed magnitudes of the true final states and returns, or else of the starts."""
        if not self.evaluation.branches:
            return [float(np.abs(chunk.contexts.state).sum()), 0.0]
        states, returns = chunk.truth.states[:, :, -1], chunk.truth.returns
        return [0.0 if each is None else float(np.abs(each).sum()) for each in (states, returns)]

    def run_row(self, entry: ModelEntry, chunk: Chunk) -> RowResult:
        """Evaluate one model on a chunk."""
        row, model = entry.row, entry.predictor
        samples: dict[tuple[str, str], list[Any]] = {}
        gathered: dict[Callable[[Trial], Any], list[Any]] = {}
        policies = tuple(self.predictors("policy"))
        # Sample 0 comes last, so that it alone is still held for the diagnoses and the examples.
        for sample in reversed(range(model.setup.samples)):
            trial = Trial(model, chunk, sample, self.evaluation.nfe, policies)
            trial.later_samples = gathered
            for name_and_key, result in self._compute_metrics(row, trial).items():
                samples.setdefault(name_and_key, []).insert(0, result)
            if sample:
                self._gather(row, trial, gathered)
                trial.forget()
        measured = self._measure_diagnoses(row, trial)
        columns, examples = {}, []
        for (name, key), results in samples.items():
            with blame(f"metric {name!r}"):
                if isinstance(metric := self.metric_set.metrics[name], SetMetric):
                    columns[key] = features_column(results, metric.summed)
                else:
                    columns[key] = values_column(results)
        if (key := row.example_metric or "") in columns:
            results = [each[0] for each in (*samples.values(), samples[key, key])]
            extras = [r.example for r in results if isinstance(r, Values) and r.example]
            examples = self._pickers[row.key].offer(trial, columns[key].values, extras)
        trial.forget()
        return RowResult(columns, measured, examples)

    def _gather(
        self, row: Row, trial: Trial, gathered: dict[Callable[[Trial], Any], list[Any]]
    ) -> None:
        """Keep what the metrics of all samples together, and the examples, need of this one."""
        metrics = {name: self.metric_set.metrics[name] for name in row.metrics}
        takers = {m.per_sample: name for name, m in metrics.items() if m.per_sample}
        if row.example_metric and trial.has(PREDICTION):
            takers[predicted_states] = row.example_metric
        for per_sample, name in takers.items():
            with blame(f"metric {name!r}"):
                gathered.setdefault(per_sample, []).insert(0, trial.shared(per_sample))

    def _compute_metrics(self, row: Row, trial: Trial) -> dict[tuple[str, str], Any]:
        """The `Values` or `Features` of each metric, by its name and key."""
        results: dict[tuple[str, str], Any] = {}
        for name in row.metrics:
            metric = self.metric_set.metrics[name]
            is_once = metric.is_probe or metric.per_sample
            if (is_once and trial.sample) or not all(
                self._is_due(row, need, trial) for need in metric.needs
            ):
                continue
            with blame(f"metric {name!r}"):
                self._meet(row, metric.needs, trial)
                compute = metric.features if isinstance(metric, SetMetric) else metric.compute
                is_set = isinstance(metric, SetMetric)
                keyed = checked_parts(name, compute(trial), len(trial.chunk), is_set)
            results.update({(name, key): part for key, part in keyed.items()})
        return results

    def _measure_diagnoses(self, row: Row, trial: Trial) -> dict[str, dict[str, Array]]:
        measured = {}
        for name in row.diagnoses:
            diagnosis = self.metric_set.diagnoses[name]
            if PREDICTION in diagnosis.needs and not trial.has(PREDICTION):
                continue  # No metric needed the prediction, as for a policy in closed loop.
            if diagnosis.measure and trial.chunk.indices[0] < diagnosis.contexts:
                with blame(f"diagnosis {name!r}"):
                    self._meet(row, diagnosis.needs, trial)
                    measured[name] = {k: np.array(v) for k, v in diagnosis.measure(trial).items()}
        return measured

    def _meet(self, row: Row, needs: Iterable[Need[Any]], trial: Trial) -> None:
        for need in needs:
            if self._is_due(row, need, trial):
                need(trial)
                if need.sees_change and trial.chunk.indices[-1] < FIRST_PROBED:
                    key = row.key, need.sees_change, int(trial.chunk.indices[0])
                    self._changes[key] = trial.shared(need.sees_change)

    def _is_due(self, row: Row, need: Need[Any], trial: Trial) -> bool:
        start = trial.chunk.indices[0]
        if not need.probe or start >= self.plan.probed:
            return not need.probe
        is_first = trial.chunk.indices[-1] < FIRST_PROBED
        if is_first or not need.sees_change or self.evaluation.probe_contexts:
            return True
        # A worker that did not run the first contexts runs them now, so that all workers agree.
        for span in (span for span in self.plan.spans if span.stop <= FIRST_PROBED):
            if (key := (row.key, need.sees_change, span.start)) not in self._changes:
                self._changes[key] = need.sees_change(self.trial(trial.model, span))
            if self._changes[key]:
                return True
        return False
