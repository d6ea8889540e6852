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
from wamprobe.plugin import (
    DEFAULT_CONTEXTS,
    Evaluation,
    RunOptions,
    format_estimate,
    format_table,
    printable,
)

from ._cards import LENGTH, RETURN, TASK_SUCCESS
from ._contract import CEM_POPULATION, PLANNERS
from ._evaluation import DEFAULT_CURVE, MOST_BATCH_CONTEXTS, make_evaluation

_TASKS = "  [default: the task's]"

batch_option = click.option(
    "--batch-contexts",
    type=int,
    help="Contexts that play together, on one worker.  "
    f"[default: all, up to {MOST_BATCH_CONTEXTS}]",
)


@click.command("closed-loop")
@suite_options
@model_option
@click.option("--planner", type=click.Choice(PLANNERS), default=PLANNERS[0], show_default=True)
@click.option("--steps", type=int, help=f"Actions per episode.{_TASKS}")
@click.option("--prefix", type=int, help=f"Actions executed before planning again.{_TASKS}")
@click.option(
    "--ends-at-success/--no-ends-at-success",
    default=None,
    help=f"Count a success at any step, and end the episode there.{_TASKS}",
)
@click.option(
    "--baselines/--no-baselines",
    default=None,
    help="Add the rows simulator, random and action-only.  [default: yes, unless only policies "
    "play and episodes end at success]",
)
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
@batch_option
@run_options
def closed_loop(options: RunOptions, **settings: Any) -> None:
    """Control a task with each model in the loop.

    The model scores candidates, the simulator executes the start of the best, and so on. A
    policy's own actions are executed. --continue goes on with an interrupted run.
    """
    evaluation = make_evaluation(options, registry=current_registry(), **settings)
    warn_of_idle_workers(evaluation, options)
    execute(evaluation, options, _show)


def warn_of_idle_workers(evaluation: Evaluation, options: RunOptions) -> None:
    assert evaluation.chunk_size
    contexts = evaluation.contexts or DEFAULT_CONTEXTS
    if evaluation.chunk_size * ((options.workers or 1) - 1) >= contexts:
        click.echo("Some workers get no contexts; lower --batch-contexts to use them.", err=True)


def _show(record: RunRecord) -> str:
    settings = record.typed.settings
    contract = settings.contract
    assert contract
    played = {
        model_id: model.metrics[RETURN.name].notes or {}
        for model_id, model in record.typed.models.items()
        if RETURN.name in model.metrics
    }
    steps = f"{contract['steps']} steps"
    if contract.get("ends_at_success"):
        steps = f"at most {steps}, ending at the first success"
    elif contract.get("from_reset"):
        steps = f"from the reset to the episode's end, at most {steps} (--steps)"
    if any(notes["role"] != "policy" for notes in played.values()):
        rules = (
            f"Planner {contract['planner']}: {steps}, {contract['candidates']} candidates of "
            f"{contract['horizon']} steps, {contract['prefix']} executed per round."
        )
    elif contract.get("own_interval"):
        rules = f"Policies: {steps}, each replanning at its own interval."
    else:
        rules = f"Policies: {steps}, at most {contract['prefix']} executed per answer."
    left_out = settings.other.get("left_out", {})
    remarks = [f"The row {row} is left out, as {reason}." for row, reason in left_out.items()]
    if contract.get("from_reset"):
        remarks.append("The starts named below serve only the ranking metrics and the curve.")
    remarks += [
        f"{model_id} plans by the task's scorer, on the positions that `{notes['read_by']}` finds."
        for model_id, notes in played.items()
        if "read_by" in notes
    ]
    return "\n".join(
        [rules, *map(printable, remarks), "", _returns(record), "", describe_run(record)]
    )


def _returns(record: RunRecord) -> str:
    """A table of how the episodes went, with the baselines below the models."""
    rows = {name: m.metrics for name, m in record.typed.models.items() if RETURN.name in m.metrics}
    names = [card.name for card in (RETURN, TASK_SUCCESS, LENGTH)]
    names = [name for name in names if all(name in metrics for metrics in rows.values())]
    cells = [[row, *(format_estimate(metrics[n]) for n in names)] for row, metrics in rows.items()]
    return format_table([["controller", *names], *cells])
