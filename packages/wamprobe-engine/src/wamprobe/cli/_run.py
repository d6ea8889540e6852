"""`wamprobe run`."""

from typing import Any

import click

from .._engine.evaluation import Evaluation
from .._engine.options import RunOptions
from ._shared import (
    current_registry,
    execute,
    metric_options,
    model_option,
    nfe_option,
    run_options,
    suite_options,
)


@click.command()
@suite_options
@model_option
@metric_options
@click.option("--samples", default=1, show_default=True, help="Seeds for a stochastic model.")
@nfe_option
@click.option(
    "--probe-contexts",
    type=int,
    help="Contexts for the metrics that ask the model again. By default 2, and 32 if they see a "
    "change there.",
)
@run_options
def run(options: RunOptions, **settings: Any) -> None:
    """Probe models on a task: do they follow the action, and would they choose well?

    --continue goes on with an interrupted run.
    """
    execute(Evaluation(registry=current_registry(), **settings), options)
