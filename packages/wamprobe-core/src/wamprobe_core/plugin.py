"""Helpers for the authors of plugins, beside the types that `wamprobe_core` exports."""

from ._api.chunk import AnswerCache, Query
from ._api.estimate import MIN_SAMPLES, format_number
from ._api.features import (
    ActionScoring,
    Borrowing,
    Drawing,
    GoalRendering,
    History,
    Noisy,
    Observing,
    OtherGoals,
    Rendering,
    Scoring,
    Segmenting,
    Stepping,
    SuccessTest,
)
from ._api.metric import Curve, Features, Result, metric_name
from ._api.predictor import Outputs, Predictor
from ._api.rotations import find_rotations
from ._api.spec import UNKNOWN_UNITS
from ._api.task import Borrowed, before_end, checked_success, hold_last
from ._api.trial import PREDICTION, Need
from ._api.verdict import QUESTIONS, Answer, Rule
from ._base.arrays import is_same_view
from ._base.devices import Cost, Placement, is_out_of_gpu_memory, plain_torch, release_gpu_memory
from ._base.errors import CheckError, blame
from ._base.files import digest, replacing, sha256_of, slug, user_cache
from ._base.limits import LIMITS, check_limit
from ._base.options import call_with_options, suggest
from ._base.seeds import derive_seeds, normal
from ._base.threads import in_threads
from ._base.ties import tie_levels
from ._plugins.hookspecs import Hint, lazy_exports

__all__ = [
    "LIMITS",
    "MIN_SAMPLES",
    "PREDICTION",
    "QUESTIONS",
    "UNKNOWN_UNITS",
    "ActionScoring",
    "Answer",
    "AnswerCache",
    "Borrowed",
    "Borrowing",
    "CheckError",
    "Cost",
    "Curve",
    "Drawing",
    "Features",
    "GoalRendering",
    "Hint",
    "History",
    "Need",
    "Noisy",
    "Observing",
    "OtherGoals",
    "Outputs",
    "Placement",
    "Predictor",
    "Query",
    "Rendering",
    "Result",
    "Rule",
    "Scoring",
    "Segmenting",
    "Stepping",
    "SuccessTest",
    "before_end",
    "blame",
    "call_with_options",
    "check_limit",
    "checked_success",
    "derive_seeds",
    "digest",
    "find_rotations",
    "format_number",
    "hold_last",
    "in_threads",
    "is_out_of_gpu_memory",
    "is_same_view",
    "lazy_exports",
    "metric_name",
    "normal",
    "plain_torch",
    "release_gpu_memory",
    "replacing",
    "sha256_of",
    "slug",
    "suggest",
    "tie_levels",
    "user_cache",
]
