"""python -m examples.control_study: the tables and the plot of docs/control-study.md."""

from pathlib import Path

import click
import torch

import wamprobe

from .plot import plot
from .study import ARMS, run_arm
from .tables import results

_NAMES = [arm.name for arm in ARMS]


@click.command(context_settings={"show_default": True})
@click.option("--arm", "names", type=click.Choice(_NAMES), multiple=True, default=_NAMES)
@click.option(
    "--output", type=click.Path(file_okay=False, path_type=Path), default="runs/control-study"
)
def main(names: tuple[str, ...], output: Path) -> None:
    """Correlate offline metrics with closed-loop return. Repeat the command to continue it."""
    torch.set_num_threads(1)
    try:
        study = [run_arm(arm, output) for arm in ARMS if arm.name in names]
    except wamprobe.UsageError as error:
        raise click.UsageError(str(error)) from None
    text = results(study)
    (output / "results.md").write_text(text, "utf-8")
    plot(study, output / "control-study.png")
    click.echo(f"{text}\nSaved in {output}")


if __name__ == "__main__":
    main()
