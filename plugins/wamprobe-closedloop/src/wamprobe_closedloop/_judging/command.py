"""`wamprobe judge-policies`."""

from typing import Any

import click

from wamprobe.cli import (
    current_registry,
    execute,
    model_option,
    nfe_option,
    run_options,
    suite_options,
)
from wamprobe.plugin import RunOptions

from .._command import batch_option, warn_of_idle_workers
from .evaluation import make_evaluation
from .text import format_judgement


@click.command("judge-policies")
@suite_options
@model_option
@click.option(
    "--policy",
    "policies",
    multiple=True,
    required=True,
    metavar="NAME[,key=value...]",
    help="A model that gives actions, named as for --model. Repeatable.",
)
@click.option("--steps", type=int, help="Most actions per episode.  [default: the task's]")
@click.option(
    "--prefix",
    type=int,
    help="Actions executed before a policy is asked again.  [default: each policy's own]",
)
@click.option(
    "--full-windows",
    is_flag=True,
    help="Pad each question to the task's horizon, for a model that can predict no other length.",
)
@nfe_option
@batch_option
@run_options
def judge_policies(options: RunOptions, **settings: Any) -> None:
    """Run each policy inside each model and in the simulator, and compare their success.

    An episode ends at its first success. Without a success test, returns are compared.
    --continue goes on with an interrupted run.
    """
    evaluation = make_evaluation(registry=current_registry(), **settings)
    warn_of_idle_workers(evaluation, options)
    execute(evaluation, options, format_judgement)
