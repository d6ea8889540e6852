"""A tiny task and model, so that a plugin can be tested against core alone."""

from .._orders import broken_orders
from ._arrays import evaluate_arrays
from ._dot import DotModel, DotTask

__all__ = ["DotModel", "DotTask", "broken_orders", "evaluate_arrays"]
