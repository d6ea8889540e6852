"""`wamprobe closed-loop` and `wamprobe judge-policies`."""

from collections.abc import Callable
from typing import Any

import click

import wamprobe.cli as cli
from wamprobe import RunRecord
from wamprobe.plugin import DEFAULT_CONTEXTS, RunOptions

from ._contract import CEM_POPULATION, PLANNERS
from ._evaluation import DEFAULT_CURVE, MOST_BATCH_CONTEXTS, make_evaluation
from ._text import format_control, format_judgement

_TASKS = "  [default: the task's]"
_batch_option = click.option(
    "--batch-contexts",
    type=int,
    help="Contexts that play together, on one worker.  "
    f"[default: all, up to {MOST_BATCH_CONTEXTS}]",
)


@click.command("closed-loop")
@cli.suite_options
@cli.model_option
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
@cli.nfe_option
@_batch_option
@cli.run_options
def closed_loop(options: RunOptions, **settings: Any) -> None:
    """Control a task with each model in the loop.

    The model scores candidates, the simulator executes the start of the best, and so on. A
    policy's own actions are executed. --continue goes on with an interrupted run.
    """
    _execute("closed-loop", options, settings, format_control)


@click.command("judge-policies")
@cli.suite_options
@cli.model_option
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
@cli.nfe_option
@_batch_option
@cli.run_options
def judge_policies(options: RunOptions, **settings: Any) -> None:
    """Run each policy inside each model and in the simulator, and compare their success.

    An episode ends at its first success. Without a success test, returns are compared.
    --continue goes on with an interrupted run.
    """
    _execute("judge-policies", options, settings, format_judgement)


def _execute(
    kind: str, options: RunOptions, settings: dict[str, Any], show: Callable[[RunRecord], str]
) -> None:
    evaluation = make_evaluation(kind, options, registry=cli.current_registry(), **settings)
    assert evaluation.chunk_size
    contexts = evaluation.contexts or DEFAULT_CONTEXTS
    if evaluation.chunk_size * ((options.workers or 1) - 1) >= contexts:
        click.echo("Some workers get no contexts; lower --batch-contexts to use them.", err=True)
    cli.execute(evaluation, options, show)
