"""WAMProbe: does a robot's world model follow the action?

This module holds what the manual shows. Helpers for the authors of plugins are in
`wamprobe.plugin`, `wamprobe.cli` and `wamprobe.testing`. Everything else is private.
"""

from ._api.adapter import Batch, ModelCapabilities, Prediction, WAMAdapter
from ._api.card import MetricCard
from ._api.chunk import Chunk
from ._api.diagnosis import Case, Diagnosis, Finding
from ._api.metric import Metric, SetMetric, TaskDiagnostic, Values
from ._api.reader import Reader
from ._api.setup import Setup
from ._api.spec import Control, StateGroup, TaskSpec, View
from ._api.task import Candidates, Contexts, Futures, Task
from ._api.trial import Trial
from ._base.arrays import Array
from ._base.errors import ModelError, PredictionError, UsageError, WAMProbeError
from ._base.seeds import uniform
from ._compare.comparison import compare
from ._engine.executors import Executor
from ._engine.run import evaluate
from ._models.direct import DirectModel
from ._plugins.hookspecs import Factory, hookimpl
from ._plugins.loading import load_attribute, load_task
from ._plugins.registry import Registry
from ._record.record import Reporter, RunRecord
from ._record.terminal import format_run
from ._stats.intervals import Estimate
from ._tasks.recorded import RecordedTask
from ._tasks.simulator import Reading, SimulatorTask

__all__ = [
    "Array",
    "Batch",
    "Candidates",
    "Case",
    "Chunk",
    "Contexts",
    "Control",
    "Diagnosis",
    "DirectModel",
    "Estimate",
    "Executor",
    "Factory",
    "Finding",
    "Futures",
    "Metric",
    "MetricCard",
    "ModelCapabilities",
    "ModelError",
    "Prediction",
    "PredictionError",
    "Reader",
    "Reading",
    "RecordedTask",
    "Registry",
    "Reporter",
    "RunRecord",
    "SetMetric",
    "Setup",
    "SimulatorTask",
    "StateGroup",
    "Task",
    "TaskDiagnostic",
    "TaskSpec",
    "Trial",
    "UsageError",
    "Values",
    "View",
    "WAMAdapter",
    "WAMProbeError",
    "compare",
    "evaluate",
    "format_run",
    "hookimpl",
    "load_attribute",
    "load_task",
    "uniform",
]
