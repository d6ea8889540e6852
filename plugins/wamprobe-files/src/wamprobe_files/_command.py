"""`wamprobe export` and `wamprobe score`."""

import json
import re
from pathlib import Path
from typing import Any

import click

from wamprobe.cli import (
    current_registry,
    execute,
    metric_options,
    run_options,
    suite_options,
)
from wamprobe.plugin import RunOptions
from wamprobe_core import UsageError

from . import _export
from ._options import FITS, LAYOUTS
from ._score import stored_evaluation
from ._suite import SUITE


@click.command()
@suite_options
@click.option(
    "--camera",
    "cameras",
    multiple=True,
    metavar="NAME",
    help="Repeatable; the first is stored as `frames`.  [default: the main camera]",
)
@click.option("--frames/--no-frames", default=True, help="Whether to render at all.")
@click.option("--frame-size", metavar="N|HxW", help="[default: the camera's own]")
@click.option("--history", default=1, show_default=True, help="Input frames per context.")
@click.option(
    "--history-stride",
    default=1,
    show_default=True,
    help="Actions between two input frames; give your model's stride.",
)
@click.option("--goal-frames", is_flag=True, help="Also draw each goal.")
@click.option("--output", type=Path, metavar="DIR", help="[default: a new folder in runs/]")
@click.option("--overwrite", is_flag=True, help="Replace the suite that is there.")
def export(frame_size: str | None, **settings: Any) -> None:
    """Write a suite: inputs/ to predict from, truth/ to score against or train on, suite.json."""
    if frame_size is not None:
        if not (match := re.fullmatch(r"(\d{1,9})(?:[xX×,](\d{1,9}))?", frame_size)):
            raise UsageError(f"--frame-size is a number or HEIGHTxWIDTH, not {frame_size!r}")
        settings["frame_size"] = int(match[1]), int(match[2] or match[1])
    path = _export.export(progress=True, registry=current_registry(), **settings)
    contexts = json.loads((path / SUITE).read_bytes())["contexts"]
    click.echo(f"Saved {contexts} contexts in {path}")
    if settings["history"] > 1 and settings["history_stride"] == 1:
        click.echo(
            "Input frames are one action apart; a model with a stride needs --history-stride."
        )


class _ScoreCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Give `--drop-first` its optional number, as click would take a path for it."""
        typed = ["--drop-first=0" if word == "--keep-first" else word for word in args]
        for index, word in enumerate(typed):
            if word == "--drop-first" and not "".join(typed[index + 1 : index + 2]).isdecimal():
                typed[index] += "=1"
        return super().parse_args(ctx, typed)


@click.command(cls=_ScoreCommand)
@click.argument("suite")
@click.argument("predictions", nargs=-1, required=True)
@metric_options
@click.option("--contexts", type=int, help="Score only the suite's first so many.")
@click.option("--steps", type=int, help="Score only the first so many, and trim what is longer.")
@click.option("--task", metavar="NAME[,key=value...]", help="Supplies the scorer of your own task.")
@click.option("--samples", type=int, help="The size of its sample axis, or its number of seeds.")
@click.option("--stride", type=int, help="The model gives one output per so many actions.")
@click.option("--every", type=int, help="It gives so many frames per action; keep the last.")
@click.option(
    "--drop-first",
    type=int,
    metavar="[N]",
    help="Clips start with 1 or N given frames; --keep-first says that they do not.",
)
@click.option("--state-groups", metavar="A,B", help="The groups in its states, or `observation`.")
@click.option("--pixel-range", metavar="BLACK..WHITE", help="[default: decided over the file]")
@click.option("--layout", metavar="|".join(LAYOUTS), help="A clip's axes.  [default: by shape]")
@click.option("--fit", type=click.Choice(FITS), help="How to reach the truth's frame size.")
@click.option("--tile", metavar="N/[ROWSx]COLUMNS", help="One part of each frame, as in 2/2.")
@click.option("--border", metavar="N|TOP,RIGHT,BOTTOM,LEFT", help="Pixels to crop from each frame.")
@run_options
def score(options: RunOptions, **settings: Any) -> None:
    """Probe models from their saved predictions.

    SUITE is an exported folder, or a truth set of your own. Each of PREDICTIONS is a file of
    arrays (.npz, .npy, .safetensors, .h5 or .pt), or a folder of such files, videos or images; its
    stem is the model's id. The options from --samples to --border can also follow one path, as in
    `b/out.npz,id=b,drop_first=true`.

    --continue goes on with an interrupted run.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    with stored_evaluation(registry=current_registry(), **given) as evaluation:
        execute(evaluation, options)
