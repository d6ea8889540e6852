"""Helpers for the authors of plugins, beside the types that `wamprobe` exports."""

from ._api.charges import Charge, Scope
from ._api.chunk import Keeper, Query
from ._api.metric import Curve, Features, Result, metric_name
from ._api.predictor import Outputs, Predictor
from ._api.rotations import find_rotations
from ._api.seen import SeenTrial
from ._api.task import Borrowed, checked_success
from ._api.trial import PREDICTION, Need
from ._api.verdict import QUESTIONS, Rule
from ._base.arrays import is_same_view, to_numpy
from ._base.devices import (
    Cost,
    Placement,
    gpu_environment,
    gpu_name,
    is_out_of_gpu_memory,
    release_gpu_memory,
)
from ._base.errors import CheckError, blame
from ._base.limits import LIMITS, check_limit
from ._base.options import call_with_options, parse_spec, suggest
from ._base.pixels import PIXEL_OVERSHOOT, frames_to_bytes
from ._base.progress import progress_bar
from ._base.redaction import scrub
from ._base.seeds import derive_seeds, normal
from ._base.storage import digest, locked, replacing, sha256_of, slug, user_cache, writing_to
from ._base.threads import in_threads
from ._compare.comparison import Comparison
from ._compare.joining import join_records
from ._compare.pairing import Side, incomparable, require_same_suite
from ._engine.bill import Bill, dry_run
from ._engine.evaluation import DEFAULT_CONTEXTS, Evaluation
from ._engine.executors import Local, Pool, Work, pickled
from ._engine.folder import RunFolder
from ._engine.identity import declared_digest, model_digest, source_stamp
from ._engine.options import RunOptions
from ._engine.plan import count_contexts, largest_chunk
from ._engine.provenance import describe_model
from ._engine.run import run_evaluation
from ._engine.session import Session
from ._engine.sizing import latent_bytes
from ._models.batched import timed_prediction
from ._models.loaded import LoadedModel, load_model
from ._plugins.hookspecs import Hint
from ._record.results import Table
from ._record.summary import Answer, ExampleEntry, MeanCurve, MetricEntry, ModelSummary, Summary
from ._record.terminal import (
    format_model,
    format_overview,
    format_verdict,
    group_by_reason,
    no_findings,
    unexamined,
)
from ._record.text import format_estimate, format_number, format_table, printable
from ._record.verdict import with_verdicts
from ._stats.corrections import Correction, simplest, try_correction
from ._stats.evidence import FEWEST, Quantity
from ._stats.intervals import by_episode, estimate
from ._stats.paired import adjusted_p_values
from ._stats.resampling import resampled_p_value
from ._stats.ties import tie_levels
from ._tasks.restore_check import check_restore
from ._tasks.truth_cache import TruthCache

__all__ = [
    "DEFAULT_CONTEXTS",
    "FEWEST",
    "LIMITS",
    "PIXEL_OVERSHOOT",
    "PREDICTION",
    "QUESTIONS",
    "Answer",
    "Bill",
    "Borrowed",
    "Charge",
    "CheckError",
    "Comparison",
    "Correction",
    "Cost",
    "Curve",
    "Evaluation",
    "ExampleEntry",
    "Features",
    "Hint",
    "Keeper",
    "LoadedModel",
    "Local",
    "MeanCurve",
    "MetricEntry",
    "ModelSummary",
    "Need",
    "Outputs",
    "Placement",
    "Pool",
    "Predictor",
    "Quantity",
    "Query",
    "Result",
    "Rule",
    "RunFolder",
    "RunOptions",
    "Scope",
    "SeenTrial",
    "Session",
    "Side",
    "Summary",
    "Table",
    "TruthCache",
    "Work",
    "adjusted_p_values",
    "blame",
    "by_episode",
    "call_with_options",
    "check_limit",
    "check_restore",
    "checked_success",
    "count_contexts",
    "declared_digest",
    "derive_seeds",
    "describe_model",
    "digest",
    "dry_run",
    "estimate",
    "find_rotations",
    "format_estimate",
    "format_model",
    "format_number",
    "format_overview",
    "format_table",
    "format_verdict",
    "frames_to_bytes",
    "gpu_environment",
    "gpu_name",
    "group_by_reason",
    "in_threads",
    "incomparable",
    "is_out_of_gpu_memory",
    "is_same_view",
    "join_records",
    "largest_chunk",
    "latent_bytes",
    "load_model",
    "locked",
    "metric_name",
    "model_digest",
    "no_findings",
    "normal",
    "parse_spec",
    "pickled",
    "printable",
    "progress_bar",
    "release_gpu_memory",
    "replacing",
    "require_same_suite",
    "resampled_p_value",
    "run_evaluation",
    "scrub",
    "sha256_of",
    "simplest",
    "slug",
    "source_stamp",
    "suggest",
    "tie_levels",
    "timed_prediction",
    "to_numpy",
    "try_correction",
    "unexamined",
    "user_cache",
    "with_verdicts",
    "writing_to",
]
