"""Conformance checks, and a tiny task and model to test a plugin against core alone."""

from .._compare.orders import broken_orders as broken_orders
from ._adapter_checks import adapter_checks as adapter_checks
from ._arrays import evaluate_arrays as evaluate_arrays
from ._conformance import Check as Check
from ._dot import FINAL_ERROR as FINAL_ERROR
from ._dot import DotModel as DotModel
from ._dot import DotTask as DotTask
from ._task_checks import task_checks as task_checks
