"""python -m examples.motion_study: miswire trained video networks, and count what is named."""

from pathlib import Path

import click
import cv2
import numpy as np
import torch

from .models import RIGHT, SLIPS
from .networks import KINDS
from .study import Outcome, outcomes
from .training import WORLDS, logged, trained

_SHOWN = 6


def column(runs: list[Outcome]) -> dict[str, str]:
    """One task's cells of the table."""

    def count(hits: list[bool]) -> str:
        return f"{sum(hits)} of {len(hits)}"

    right, slips = ([run for run in runs if (run.slip == RIGHT) == side] for side in (True, False))
    gains = [(run.gain, run.colour_gain) for run in runs if run.gain is not None]
    misses = [abs(gain - other) for gain, other in gains if other is not None]
    return {
        "rightly wired: `moving_error`": ", ".join(f"{run.moving_error:.2f}" for run in right),
        "rightly wired: a wiring finding": count([bool(run.false_findings) for run in right]),
        **{
            slip: count([run.is_named for run in slips if run.slip == slip])
            for slip in SLIPS
            if slip != RIGHT
        },
        "all slips named": count([run.is_named for run in slips]),
        "a slip gets another wiring finding": count([bool(run.false_findings) for run in slips]),
        "runs with a gain": count([run.gain is not None for run in runs]),
        "gain within 0.15 of the colour's": count([miss <= 0.15 for miss in misses]),
    }


def write_sheet(path: Path, runs: list[Outcome]) -> None:
    """The true last frames, and under them each run's, beside its answers."""
    rows = [(runs[0].pictures[0], "truth", "")] + [
        (
            run.pictures[1],
            run.slip,
            "accurate {accurate}, looks {looks_right}".format(**run.answers),
        )
        for run in runs
    ]
    strips = []
    for pictures, *lines in rows:
        strip = cv2.resize(np.hstack(pictures[:_SHOWN]), None, fx=2, fy=2, interpolation=0)
        label = np.full((len(strip), 280, 3), 255, np.uint8)
        for number, line in enumerate(lines, 1):
            cv2.putText(label, line, (4, 30 * number), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0))
        strips.append(np.hstack([label, strip]))
    cv2.imwrite(str(path), np.vstack(strips)[..., ::-1])


@click.command(context_settings={"show_default": True})
@click.option(
    "--task", "tasks", type=click.Choice(list(WORLDS)), multiple=True, default=list(WORLDS)
)
@click.option("--log", type=click.Path(exists=True), help="A DROID data set, for real footage.")
@click.option("--kind", "kinds", type=click.Choice(list(KINDS)), multiple=True, default=list(KINDS))
@click.option("--steps", type=click.IntRange(1), default=1500, help="Training steps.")
@click.option("--contexts", type=click.IntRange(_SHOWN), default=24)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="runs/motion-study",
    help="Keeps the weights, and a sheet of last frames for each network.",
)
def main(
    tasks: list[str], log: str | None, kinds: list[str], steps: int, contexts: int, output: Path
) -> None:
    """Print the study's table. Each run's outcome goes to stderr."""
    # More threads only slow down frames this small.
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    columns = {}
    for world in [WORLDS[name] for name in tasks] + ([logged(log)] if log else []):
        runs = []
        for kind in kinds:
            own = list(outcomes(world, trained(world, kind, steps, output), contexts))
            write_sheet(output / f"{world.name}-{kind}.png", own)
            for run in own:
                click.echo(f"{world.name}, {kind}: {run}", err=True)
            runs += own
        columns[world.name] = column(runs)
    click.echo(f"| | {' | '.join(f'`{name}`' for name in columns)} |")
    click.echo("|---" * (1 + len(columns)) + "|")
    for row in next(iter(columns.values())):
        click.echo(f"| {row} | {' | '.join(cells[row] for cells in columns.values())} |")


if __name__ == "__main__":
    main()
