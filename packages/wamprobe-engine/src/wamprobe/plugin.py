"""The engine's helpers for plugins that add commands, and all of `wamprobe_core.plugin`."""

from wamprobe_core.plugin import *  # noqa: F403

from ._base.arrays import to_numpy
from ._base.devices import gpu_name
from ._base.pixels import PIXEL_OVERSHOOT, frames_to_bytes
from ._base.plain import from_data
from ._base.progress import printable, progress_bar
from ._base.redaction import scrub
from ._base.specs import parse_spec
from ._base.storage import FolderTakenError, locked, sampled_digest, writing_to
from ._compare.matching import Side, incomparable, suite_difference
from ._compare.pairing import Pairing, family_p_values, pair
from ._engine.disk_cache import DiskCache
from ._engine.evaluation import DEFAULT_CONTEXTS, Evaluation
from ._engine.executors import Pool, Work, Worker, pickled
from ._engine.folder import RunFolder, numbered_folders
from ._engine.identity import model_identity
from ._engine.options import RunOptions
from ._engine.plan import count_contexts, largest_chunk
from ._engine.provenance import describe_model
from ._engine.restore_check import check_restore
from ._engine.resuming import wants_saved_work
from ._engine.run import run_evaluation
from ._engine.session import Session
from ._engine.sizing import latent_bytes
from ._models.batched import takes_batch, timed_prediction
from ._models.loaded import load_model
from ._record.summary import (
    ExampleEntry,
    FindingEntry,
    MeanCurve,
    MetricEntry,
    ModelSummary,
    Summary,
)
from ._record.terminal import (
    commands,
    describe_contexts,
    format_model,
    format_overview,
    group_by_reason,
    no_findings,
    untested,
)
from ._record.text import format_estimate, format_table
from ._record.verdict import with_verdicts
from ._stats.intervals import by_episode, estimate

__all__ = [
    "DEFAULT_CONTEXTS",
    "PIXEL_OVERSHOOT",
    "DiskCache",
    "Evaluation",
    "ExampleEntry",
    "FindingEntry",
    "FolderTakenError",
    "MeanCurve",
    "MetricEntry",
    "ModelSummary",
    "Pairing",
    "Pool",
    "RunFolder",
    "RunOptions",
    "Session",
    "Side",
    "Summary",
    "Work",
    "Worker",
    "by_episode",
    "check_restore",
    "commands",
    "count_contexts",
    "describe_contexts",
    "describe_model",
    "estimate",
    "family_p_values",
    "format_estimate",
    "format_model",
    "format_overview",
    "format_table",
    "frames_to_bytes",
    "from_data",
    "gpu_name",
    "group_by_reason",
    "incomparable",
    "largest_chunk",
    "latent_bytes",
    "load_model",
    "locked",
    "model_identity",
    "no_findings",
    "numbered_folders",
    "pair",
    "parse_spec",
    "pickled",
    "printable",
    "progress_bar",
    "run_evaluation",
    "sampled_digest",
    "scrub",
    "suite_difference",
    "takes_batch",
    "timed_prediction",
    "to_numpy",
    "untested",
    "wants_saved_work",
    "with_verdicts",
    "writing_to",
]
