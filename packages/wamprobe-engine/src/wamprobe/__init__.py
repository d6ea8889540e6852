"""WAMProbe: does a robot's world model follow the action?

This module holds what the manual shows. Helpers for the authors of plugins are in
`wamprobe.plugin`, `wamprobe.cli` and `wamprobe.testing`. Everything else is private.
"""

import wamprobe_core as _core
from wamprobe_core import *  # noqa: F403

from ._compare.comparison import compare
from ._engine.executors import Executor
from ._engine.run import evaluate
from ._models.loading import load_task
from ._record.record import Reporter, RunRecord
from ._record.terminal import format_run

__all__ = ["Executor", "Reporter", "RunRecord", "compare", "evaluate", "format_run", "load_task"]
__all__ += _core.__all__
