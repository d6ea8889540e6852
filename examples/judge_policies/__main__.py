"""python -m examples.judge_policies: train three world models, and judge policies inside them."""

from pathlib import Path

import click
import torch

import wamprobe
from examples.control_study.zoo import Zoo
from wamprobe.plugin import writing_to
from wamprobe_closedloop import format_judgement, judge_policies

from .policies import POLICIES


@click.command(context_settings={"show_default": True})
@click.option("--contexts", type=click.IntRange(1), default=50)
@click.option(
    "--output", type=click.Path(file_okay=False, path_type=Path), default="runs/judge-policies"
)
def main(contexts: int, output: Path) -> None:
    """Judge eight scripted policies on blockpush. The trained weights are kept in --output."""
    torch.set_num_threads(1)
    task = wamprobe.load_task("blockpush")
    try:
        with writing_to(output):
            output.mkdir(parents=True, exist_ok=True)
        zoo = Zoo(task, output, contexts=400)
        models = [
            zoo.state_model("mlp", percent=100, width=96, steps=5000),
            zoo.state_model("mlp", percent=3, width=32, steps=800),
            zoo.video_model(percent=100, steps=5000, look="sharp"),
        ]
        record = judge_policies(
            models, POLICIES, task, contexts, output=output / "run", overwrite=True, progress=True
        )
    except wamprobe.UsageError as error:
        raise click.UsageError(str(error)) from None
    click.echo(f"{format_judgement(record)}\n\nSaved in {record.path}")


if __name__ == "__main__":
    main()
