"""WAMProbe: does a robot's world model follow the action?

This module, `wamprobe.cli` and `wamprobe.testing` are all that users and plugins import.
"""

from ._api.adapter import Batch, Cost, ModelCapabilities, Prediction, WAMAdapter
from ._api.card import MetricCard
from ._api.chunk import Chunk, Query
from ._api.diagnosis import Case, Diagnosis, Finding
from ._api.metric import Curve, Metric, Result, TaskDiagnostic, Trial, Values
from ._api.setup import Setup
from ._api.spec import Control, StateGroup, TaskSpec, View
from ._api.task import Candidates, Contexts, Futures, Task
from ._base.arrays import Array, to_numpy
from ._base.errors import CheckError, ModelError, PredictionError, UsageError, WAMProbeError, blame
from ._base.limits import LIMITS, check_limit
from ._base.options import call_with_options, parse_spec, suggest
from ._base.redaction import scrub
from ._base.seeds import derive_seeds, normal, uniform
from ._base.storage import replacing, sha256_of, writing_to
from ._compare.gates import Comparison, compare
from ._engine.evaluation import Evaluation
from ._engine.executors import Executor, Local, Pool, Work, pickled
from ._engine.plan import largest_chunk
from ._engine.provenance import describe_model
from ._engine.run import evaluate, run_evaluation
from ._engine.session import Session
from ._models.cost import measure
from ._models.model import DirectModel, Model, Outputs
from ._plugins.hookspecs import Factory, hookimpl
from ._plugins.loading import load_adapter, load_attribute, load_task
from ._plugins.registry import Registry
from ._record.record import Reporter, RunRecord, Table
from ._record.terminal import format_run, no_findings
from ._record.text import format_estimate, format_number, format_table, printable
from ._stats.intervals import Estimate, estimate
from ._tasks.restore_check import check_restore
from ._tasks.simulator import Reading, SimulatorTask

__all__ = [
    "LIMITS",
    "Array",
    "Batch",
    "Candidates",
    "Case",
    "CheckError",
    "Chunk",
    "Comparison",
    "Contexts",
    "Control",
    "Cost",
    "Curve",
    "Diagnosis",
    "DirectModel",
    "Estimate",
    "Evaluation",
    "Executor",
    "Factory",
    "Finding",
    "Futures",
    "Local",
    "Metric",
    "MetricCard",
    "Model",
    "ModelCapabilities",
    "ModelError",
    "Outputs",
    "Pool",
    "Prediction",
    "PredictionError",
    "Query",
    "Reading",
    "Registry",
    "Reporter",
    "Result",
    "RunRecord",
    "Session",
    "Setup",
    "SimulatorTask",
    "StateGroup",
    "Table",
    "Task",
    "TaskDiagnostic",
    "TaskSpec",
    "Trial",
    "UsageError",
    "Values",
    "View",
    "WAMAdapter",
    "WAMProbeError",
    "Work",
    "blame",
    "call_with_options",
    "check_limit",
    "check_restore",
    "compare",
    "derive_seeds",
    "describe_model",
    "estimate",
    "evaluate",
    "format_estimate",
    "format_number",
    "format_run",
    "format_table",
    "hookimpl",
    "largest_chunk",
    "load_adapter",
    "load_attribute",
    "load_task",
    "measure",
    "no_findings",
    "normal",
    "parse_spec",
    "pickled",
    "printable",
    "replacing",
    "run_evaluation",
    "scrub",
    "sha256_of",
    "suggest",
    "to_numpy",
    "uniform",
    "writing_to",
]
