"""Conformance checks, and a tiny task and model to test a plugin against core alone."""

from .._compare.orders import broken_orders
from ._adapter_checks import adapter_checks
from ._arrays import evaluate_arrays
from ._conformance import Check
from ._dot import FINAL_ERROR, DotModel, DotTask
from ._task_checks import task_checks

__all__ = [
    "FINAL_ERROR",
    "Check",
    "DotModel",
    "DotTask",
    "adapter_checks",
    "broken_orders",
    "evaluate_arrays",
    "task_checks",
]
