"""python -m examples.motion_study: plant faults in videos, and count how often each is named."""

from pathlib import Path

import click
import cv2

from .footage import footage
from .study import FAULTS, RIGHT, Outcome, trial

TASKS = ("blockpush", "pusht", "fetch-push", "gripper-catch")
ALSO_TRUE = "looks-right-moves-wrong"
"""It is no mistake beside a fault of the motion."""


def column(outcomes: list[Outcome]) -> dict[str, str]:
    """One task's cells of the table."""

    def count(hits: list[bool]) -> str:
        return f"{sum(hits)} of {len(hits)}"

    cells = {
        f"{fault}: `{name}`": count([name in o.findings for o in outcomes if o.fault == fault])
        for fault, (_, _, name) in FAULTS.items()
    }
    faulty = [o for o in outcomes if o.fault != RIGHT]
    right = [o for o in outcomes if o.fault == RIGHT]
    gains = [float("nan") if o.gain is None else o.gain for o in right]
    return cells | {
        "a fault gets any other finding": count(
            [bool(set(o.findings) - {FAULTS[o.fault][2], ALSO_TRUE}) for o in faulty]
        ),
        "a right video gets any finding": count([bool(o.findings) for o in right]),
        "a right video's gain": f"{min(gains):.2f} to {max(gains):.2f}",
    }


@click.command(context_settings={"show_default": True})
@click.option("--task", "tasks", multiple=True, default=TASKS)
@click.option("--seeds", type=click.IntRange(1), default=5)
@click.option("--first-seed", type=click.IntRange(0), default=100)
@click.option("--contexts", type=click.IntRange(8), default=50, help="Contexts of each run.")
@click.option("--pool", type=click.IntRange(8), default=75, help="Contexts to draw them from.")
@click.option("--rights", type=click.IntRange(1), default=3, help="Right videos for each seed.")
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), default="runs/footage")
def main(
    tasks: tuple[str, ...],
    seeds: int,
    first_seed: int,
    contexts: int,
    pool: int,
    rights: int,
    cache: Path,
) -> None:
    """Print the study's table. Each video's outcome goes to stderr."""
    cv2.setNumThreads(1)  # More threads only slow down frames this small.
    columns = {}
    for task in tasks:
        clips, outcomes = footage(task, max(pool, contexts), cache), []
        for seed in range(first_seed, first_seed + seeds):
            for outcome in trial(clips, seed, contexts, rights):
                click.echo(f"{task}, seed {seed}: {outcome}", err=True)
                outcomes.append(outcome)
        columns[task] = column(outcomes)
    click.echo(f"| Video | {' | '.join(f'`{task}`' for task in tasks)} |")
    click.echo("|---" * (1 + len(tasks)) + "|")
    for row in columns[tasks[0]]:
        click.echo(f"| {row} | {' | '.join(cells[row] for cells in columns.values())} |")


if __name__ == "__main__":
    main()
