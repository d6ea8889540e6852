"""WAMProbe's contract: the types that models, tasks, metrics and findings are written against.

Helpers for the authors of plugins are in `wamprobe_core.plugin`. Everything else is private.
"""

from ._api.adapter import Batch, ModelCapabilities, Prediction, WAMAdapter
from ._api.card import MetricCard
from ._api.chunk import Chunk
from ._api.diagnosis import Case, Diagnosis, Finding, FindingCard
from ._api.direct import DirectModel
from ._api.estimate import Estimate
from ._api.metric import Metric, SetMetric, TaskDiagnostic, Values
from ._api.reader import Reader
from ._api.setup import Setup
from ._api.spec import Control, StateGroup, TaskSpec, View
from ._api.task import Candidates, Contexts, Futures, Task
from ._api.trial import Trial
from ._base.arrays import Array
from ._base.errors import ModelError, PredictionError, UsageError, WAMProbeError
from ._base.seeds import uniform
from ._plugins.hookspecs import Factory, hookimpl
from ._plugins.loading import load_attribute
from ._plugins.registry import Registry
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
    "Factory",
    "Finding",
    "FindingCard",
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
    "hookimpl",
    "load_attribute",
    "uniform",
]
