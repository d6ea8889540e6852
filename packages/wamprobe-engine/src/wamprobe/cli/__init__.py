"""The `wamprobe` command, and the parts from which plugins build theirs."""

from ._main import main
from ._shared import (
    command_line,
    current_registry,
    describe_run,
    execute,
    metric_options,
    model_option,
    nfe_option,
    run_options,
    show_cost,
    show_error,
    suite_options,
    wants_all,
)

__all__ = [
    "command_line",
    "current_registry",
    "describe_run",
    "execute",
    "main",
    "metric_options",
    "model_option",
    "nfe_option",
    "run_options",
    "show_cost",
    "show_error",
    "suite_options",
    "wants_all",
]
