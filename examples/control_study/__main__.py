"""python -m examples.control_study: the tables and the plot of docs/control-study.md."""

from pathlib import Path

import click
import torch

import wamprobe

from .analysis import correlate
from .plot import plot
from .study import SIZES, TASKS, run_task
from .tables import results


@click.command(context_settings={"show_default": True})
@click.option("--task", "tasks", type=click.Choice(TASKS), multiple=True, default=TASKS)
@click.option("--size", type=click.Choice(list(SIZES)), default="full", help="tiny is a dry run.")
@click.option(
    "--output", type=click.Path(file_okay=False, path_type=Path), default="runs/control-study"
)
def main(tasks: tuple[str, ...], size: str, output: Path) -> None:
    """Correlate offline metrics with closed-loop return. Repeat the command to continue it."""
    torch.set_num_threads(1)
    folder = output / size
    try:
        runs = {task: run_task(task, SIZES[size], folder / task) for task in tasks}
    except wamprobe.UsageError as error:
        raise click.UsageError(str(error)) from None
    text = results(runs, correlate(runs))
    (folder / "results.md").write_text(text, "utf-8")
    plot(runs, folder / "control-study.png")
    click.echo(f"{text}\nSaved in {folder}")


if __name__ == "__main__":
    main()
