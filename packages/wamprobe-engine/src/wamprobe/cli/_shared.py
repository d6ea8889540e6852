"""Options and output that every command with a run record has in common."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import click

from wamprobe_core import ModelError, Registry, WAMProbeError

from .._base.credentials import conceal, known_credentials
from .._base.progress import printable
from .._engine.dry_run import dry_run
from .._engine.evaluation import DEFAULT_CONTEXTS, Evaluation
from .._engine.options import RunOptions
from .._engine.run import run_evaluation
from .._record.record import RunRecord
from .._record.terminal import format_run, format_verdict

Command = Callable[..., Any]

_ALL = "wamprobe.all"
SAVES_WORK = "wamprobe.saves_work"

all_option = click.option(
    "--all",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, value: context.meta.update({_ALL: value}),
    help="Print every metric, not only the verdict.",
)
model_option = click.option(
    "--model",
    "models",
    multiple=True,
    required=True,
    metavar="NAME[,key=value...]",
    help="A registered name, file.py:attr, package.module:attr or a server's URL. Repeatable.",
)
"""Adds the argument `models`."""
nfe_option = click.option(
    "--nfe", type=int, help="Sampler steps.  [default: the most that a model supports]"
)
"""Adds the argument `nfe`."""
metric_options = click.option(
    "--metrics",
    multiple=True,
    metavar="A,B",
    help="Metrics or packs.  [default: all that apply and need no download]",
)
"""Adds the argument `metrics`."""


def suite_options(command: Command) -> Command:
    """Adds the arguments `task`, `contexts` and `seed`."""
    command = click.option("--seed", default=0, show_default=True)(command)
    command = click.option(
        "--contexts",
        type=int,
        help=f"Start states to try.  [default: {DEFAULT_CONTEXTS}, or all of a fixed set]",
    )(command)
    return click.option(
        "--task", required=True, metavar="NAME[,key=value...]", help="See list-plugins."
    )(command)


def run_options(command: Command) -> Command:
    """Adds the argument `options`, a `RunOptions` for `execute`."""

    @click.option("--output", type=Path, metavar="DIR", help="[default: a new folder in runs/]")
    @click.option("--overwrite", is_flag=True, help="Start again; replace the run that is there.")
    @click.option(
        "--continue",
        "continue_",
        is_flag=True,
        help="Use the work that an earlier attempt saved, if there is any.",
    )
    @click.option(
        "--dry-run",
        is_flag=True,
        help="Only say what the models would be asked, and what is skipped. Write nothing.",
    )
    @click.option("--workers", type=int, help="Processes, each with its own model and simulator.")
    @click.option("--executor", default="local", show_default=True, metavar="NAME[,key=value...]")
    @all_option
    @functools.wraps(command)
    def with_options(**arguments: Any) -> Any:
        click.get_current_context().meta[SAVES_WORK] = True
        options = RunOptions.take(arguments, "wamprobe")
        typed = attrs.evolve(options, progress=True, under=Path("runs"), command=command_line())
        return command(options=typed, **arguments)

    return with_options


def current_registry() -> Registry:
    """The plugins of the running command."""
    return click.get_current_context().ensure_object(Registry)


def command_line() -> list[str]:
    """The running command as typed. Pass it through `scrub` before storing it."""
    return ["wamprobe", *click.get_current_context().meta.get("wamprobe.arguments", ())]


def shown(message: str) -> str:
    """A message as a terminal or a job's log may have it: plain text, without credentials."""
    concealed = conceal(message, known_credentials(command_line()))
    return "\n".join(map(printable, concealed.split("\n")))


def show_error(error: WAMProbeError, prefix: str = "") -> None:
    """Print an error, after the traceback of the model or simulator that caused it."""
    if isinstance(error, ModelError):
        click.echo(shown(error.traceback_text), err=True, nl=False)
    click.echo(shown(f"Error: {prefix}{error}"), err=True)


def wants_all() -> bool:
    """Whether the running command was given `--all`."""
    return bool(click.get_current_context().meta.get(_ALL))


def describe_run(record: RunRecord) -> str:
    """The verdict and the findings, or with `--all` every metric too."""
    return format_run(record) if wants_all() else format_verdict(record)


def show_cost(evaluation: Evaluation) -> None:
    """Print what `--dry-run` says of one run."""
    click.echo(shown(dry_run(evaluation)))


def execute(
    evaluation: Evaluation, options: RunOptions, show: Callable[[RunRecord], str] = describe_run
) -> RunRecord:
    """Run with a progress bar, write the run folder and print the result.

    With `--dry-run` it prints the cost instead, and ends the command.
    """
    if options.dry_run:
        show_cost(evaluation)
        click.get_current_context().exit()
    record = run_evaluation(evaluation, options)
    assert record.path
    pages = ", ".join(str(page) for page in sorted(record.path.glob("*.html")))
    place = f"Saved in {record.path}" + (f". Open {pages}" if pages else "")
    click.echo(f"{show(record)}\n\n{printable(place)}")
    return record
