"""WAMProbe: does a robot's world model follow the action?

This module, `wamprobe.cli` and `wamprobe.testing` are all that users and plugins import.
"""

from ._adapter import Batch, Cost, ModelCapabilities, Prediction, WAMAdapter
from ._arrays import Array, to_numpy
from ._card import MetricCard
from ._chunk import Chunk, Query
from ._cost import measure
from ._errors import CheckError, ModelError, PredictionError, UsageError, WAMProbeError, blame
from ._evaluation import Evaluation
from ._executors import Executor, Local, Pool, Work, pickled
from ._findings import Case, Diagnosis, Finding
from ._gates import Comparison, compare
from ._hookspecs import Factory, hookimpl
from ._limits import LIMITS, check_limit
from ._loading import load_adapter, load_attribute, load_task
from ._metric import Curve, Metric, Result, TaskDiagnostic, Trial, Values
from ._model import DirectModel, Model, Outputs
from ._options import call_with_options, parse_spec, suggest
from ._plan import largest_chunk
from ._provenance import describe_model
from ._record import Reporter, RunRecord, Table
from ._redaction import scrub
from ._registry import Registry
from ._restore_check import check_restore
from ._run import evaluate, run_evaluation
from ._seeds import derive_seeds, normal, uniform
from ._session import Session
from ._setup import Setup
from ._simulator import Reading, SimulatorTask
from ._spec import Control, StateGroup, TaskSpec, View
from ._statistics import Estimate, estimate
from ._storage import replacing, sha256_of, writing_to
from ._task import Candidates, Contexts, Futures, Task
from ._terminal import format_run, no_findings
from ._text import format_estimate, format_number, format_table, printable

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
