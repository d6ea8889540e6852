"""`wamprobe closed-loop`."""

from typing import Any

import click

from wamprobe import RunRecord
from wamprobe.cli import (
    current_registry,
    describe_run,
    execute,
    model_option,
    nfe_option,
    run_options,
    suite_options,
)
from wamprobe.plugin import DEFAULT_CONTEXTS, RunOptions

from ._contract import CEM_POPULATION, PLANNERS
from ._evaluation import DEFAULT_CURVE, MOST_BATCH_CONTEXTS, make_evaluation

_TASKS = "  [default: the task's]"


@click.command("closed-loop")
@suite_options
@model_option
@click.option("--planner", type=click.Choice(PLANNERS), default=PLANNERS[0], show_default=True)
@click.option("--steps", type=int, help=f"Actions per episode.{_TASKS}")
@click.option("--prefix", type=int, help=f"Actions executed before planning again.{_TASKS}")
@click.option(
    "--candidates",
    type=int,
    help=f"Candidates per round.  [default: the task's branches; {CEM_POPULATION} for cem]",
)
@click.option("--tolerance", type=float, help=f"The largest gap that is a success.{_TASKS}")
@click.option(
    "--full-windows",
    is_flag=True,
    help="Execute the last full plan whole, for a model that can score its own horizon only.",
)
@click.option(
    "--as-policy", is_flag=True, help="Execute a model's own actions even if it could plan."
)
@click.option("--iterations", type=int, help="cem: populations per round.  [default: 2]")
@click.option("--elites", type=int, help="cem: candidates refitted to.  [default: a quarter]")
@click.option("--sigma", type=float, help="cem: first spread of the controls.  [default: 0.5]")
@click.option("--segments", type=int, help="cem: constant parts of a plan.  [default: 2]")
@click.option(
    "--curve",
    default=DEFAULT_CURVE,
    show_default=True,
    help="Most candidates of the exploitation curve; 0 leaves it out.",
)
@nfe_option
@click.option(
    "--batch-contexts",
    type=int,
    help="Contexts that play together, on one worker.  "
    f"[default: all, up to {MOST_BATCH_CONTEXTS}]",
)
@run_options
def closed_loop(options: RunOptions, **settings: Any) -> None:
    """Control a task with each model in the loop.

    The model scores candidates, the simulator executes the start of the best, and so on. The rows
    simulator, random and action-only are always added. If it is interrupted, the same command
    continues.
    """
    evaluation = make_evaluation(registry=current_registry(), **settings)
    assert evaluation.chunk_size
    contexts = evaluation.contexts or DEFAULT_CONTEXTS
    if evaluation.chunk_size * ((options.workers or 1) - 1) >= contexts:
        click.echo("Some workers get no contexts; lower --batch-contexts to use them.", err=True)
    execute(evaluation, options, _show)


def _show(record: RunRecord) -> str:
    contract = record.typed.settings.contract
    assert contract
    return (
        f"Planner {contract['planner']}: {contract['steps']} steps, {contract['candidates']} "
        f"candidates of {contract['horizon']} steps, {contract['prefix']} executed per round.\n"
        f"{describe_run(record)}"
    )
