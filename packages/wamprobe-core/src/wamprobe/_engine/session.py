"""The evaluation loop: a loaded task and its models, turning chunks into per-context values."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from .._api.adapter import ModelCapabilities
from .._api.chunk import Chunk
from .._api.metric import Trial, Values
from .._base.errors import UsageError, blame
from .._models.model import Model, everything
from .._plugins.loading import load_adapter, load_instruments, load_task
from .columns import by_key, mean_of_defined, to_column
from .evaluation import Evaluation
from .examples import ExamplePicker
from .journal import CallLog
from .plan import Row, gate, make_plan

ChunkResult = dict[str, Any]
"""JSON data and arrays: `start`, `ids`, `checksum`, `diagnostics`, and an entry in `rows` each."""


class Session:
    """An `Evaluation`, loaded in this process. `close` closes every adapter and the task."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.instruments = load_instruments(evaluation.metrics, evaluation.registry)
        self.models: list[Model] = []
        self._cleanup = ExitStack()
        try:
            self.task = load_task(evaluation.task, evaluation.registry)
            if self.task is not evaluation.task:
                self._cleanup.callback(self.task.close)
            rows = self._load_models()
            self._add_marks(rows)
            fingerprint = self.task.fingerprint(evaluation.seed)
            self.plan = make_plan(evaluation, self.task.spec, fingerprint, rows, self.instruments)
        except BaseException:
            self.close()
            raise
        self._pickers = {
            row.id: ExamplePicker(self.instruments.metrics[row.example_metric].card)
            for row in rows
            if row.example_metric
        }

    def close(self) -> None:
        self._cleanup.close()

    def run(self, span: range, journal: Path | None = None) -> ChunkResult:
        """Evaluate one chunk. A slow model's answers are saved in `journal` as they come."""
        chunk = Chunk.make(self.task, self.evaluation.seed, span, self.plan.views)
        with CallLog(journal, span.start) as calls:
            for model in self.models:
                model.remember = calls.remember
            pairs = zip(self.plan.rows, self.models, strict=True)
            rows = [self._run_row(row, model, chunk) for row, model in pairs]
        diagnostics = {}
        for name in self.plan.diagnostics:
            with blame(f"metric {name!r}"):
                result = by_key(name, self.instruments.diagnostics[name].compute(chunk), len(span))
            diagnostics.update({key: to_column([values]) for key, values in result.items()})
        chunk.forget()
        returns = chunk.truth.returns
        return {
            "start": span.start,
            "ids": list(chunk.ids),
            "checksum": [
                float(np.abs(chunk.truth.states[:, :, -1]).sum()),
                0.0 if returns is None else float(np.abs(returns).sum()),
            ],
            "diagnostics": diagnostics,
            "rows": rows,
        }

    def _run_row(self, row: Row, model: Model, chunk: Chunk) -> dict[str, Any]:
        evaluation, instruments = self.evaluation, self.instruments
        start = int(chunk.indices[0])
        metrics = {name: instruments.metrics[name] for name in row.metrics}
        samples: dict[str, list[Values]] = {}
        evidence: dict[str, dict[str, list[Any]]] = {}
        count = evaluation.samples if model.capabilities.stochastic else 1
        # Sample 0 comes last, so that it alone is still held when examples are picked.
        for sample in reversed(range(count)):
            trial = Trial(model, chunk, sample, evaluation.nfe if model.capabilities.nfe else None)
            if row.metrics:
                trial.predicted  # noqa: B018 (a malformed answer fails here, whatever the metrics)
            for name, metric in metrics.items():
                if not metric.probe or start < evaluation.probe_contexts:
                    with blame(f"metric {name!r}"):
                        result = by_key(name, metric.compute(trial), len(chunk))
                    for key, values in result.items():
                        samples.setdefault(key, []).insert(0, values)
            for name in row.diagnoses:
                diagnosis = instruments.diagnoses[name]
                if diagnosis.measure and start < diagnosis.contexts:
                    with blame(f"diagnosis {name!r}"):
                        for key, array in diagnosis.measure(trial).items():
                            evidence.setdefault(name, {}).setdefault(key, []).append(array)
            trial.forget()
        columns = {key: to_column(values) for key, values in samples.items()}
        examples = []
        if (key := row.example_metric or "") in columns:
            examples = self._pickers[row.id].offer(trial, samples[key][0], columns[key]["values"])
        measured = {
            name: {key: np.array(mean_of_defined(arrays)) for key, arrays in by_name.items()}
            for name, by_name in evidence.items()
        }
        return {"metrics": columns, "measured": measured, "examples": examples}

    def _load(self, source: Any, wanted: ModelCapabilities) -> Model:
        adapter, model_id = load_adapter(source, self.evaluation.registry)
        if hasattr(adapter, "close"):
            self._cleanup.callback(_close, adapter)
        self.models.append(Model(adapter, self.task.spec, wanted, model_id))
        return self.models[-1]

    def _load_models(self) -> list[Row]:
        judges_frames = any("frames" in m.card.requires for m in self.instruments.metrics.values())
        for source in self.evaluation.models:
            model = self._load(source, everything(self.task.spec, frames=judges_frames))
            if any(other.id == model.id for other in self.models[:-1]):
                raise UsageError(f"two models have the id {model.id!r}; rename one with id=NAME")
            nfe, supported = self.evaluation.nfe, model.capabilities.nfe
            if nfe is not None and supported and nfe not in supported:
                raise UsageError(
                    f"model {model.id!r} supports the NFE {list(supported)}, not {nfe}"
                )
        # Only a model that runs elsewhere says for itself whether it has CUDA.
        here = [
            m for m in self.models if not (m.setup.direct or hasattr(m.adapter, "cuda_available"))
        ]
        for model in here:
            model.setup = attrs.evolve(model.setup, shares_gpu=len(here) > 1)
        rows = [gate(model.setup, self.instruments) for model in self.models]
        for row in rows:
            if row.id in self.evaluation.settings.get("stock_rows", ()):
                row.diagnoses, row.example_metric = [], None
        return rows

    def _add_marks(self, rows: list[Row]) -> None:
        """Give each model reference rows in its own layout, stride and frame size."""
        known = {
            (source, _layout(row)): index
            for index, (source, row) in enumerate(zip(self.evaluation.models, rows, strict=True))
            if isinstance(source, str)
        }
        for row in list(rows):
            metrics = self.instruments.metrics
            marked = [
                name for name in row.metrics if metrics[name].marks and not metrics[name].probe
            ]
            for mark in self.evaluation.registry.names("adapters", pack="marks") if marked else ():
                if (key := (mark, _layout(row))) not in known:
                    try:
                        setup = self._load(mark, key[1]).setup
                    except UsageError:  # It cannot be computed on this task.
                        continue
                    known[key] = len(rows)
                    rows.append(Row(setup, [], is_mark=True))
                row.marks[mark] = known[key]
                reference = rows[known[key]]
                reference.metrics += [
                    name
                    for name in marked
                    if name not in reference.metrics
                    and not metrics[name].skip_reason(reference.setup)
                ]


def _layout(row: Row) -> ModelCapabilities:
    """What a mark must share with a model for their numbers to compare."""
    setup, model = row.setup, row.setup.capabilities
    layout = attrs.evolve(everything(setup.task, frames=False), stride=model.stride)
    if model.states and model.state_groups:
        layout = attrs.evolve(layout, state_groups=[group.name for group in setup.groups])
    if model.frames:
        cameras = [view.camera for view in setup.views]
        layout = attrs.evolve(layout, frames=True, cameras=cameras, frame_size=model.frame_size)
    return layout


def _close(adapter: Any) -> None:
    with blame(f"closing {type(adapter).__name__}"):
        adapter.close()
