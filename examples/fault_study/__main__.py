"""python -m examples.fault_study: prints the table of docs/fault-study.md, and what was missed."""

from collections import Counter
from collections.abc import Sequence

import click

from .study import WIRING, Outcome, study
from .tasks import TASKS

_HEADING = "Task", "Networks", "Told of wrong wiring", "Most rows asked", "Faults named"


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _row(label: str, outcomes: Sequence[Outcome]) -> str:
    plain = [outcome for outcome in outcomes if not outcome.fault]
    named = [outcome.is_named for outcome in outcomes if outcome.fault]
    false = sum(bool(outcome.found & WIRING) for outcome in plain)
    asked = max(outcome.asked for outcome in plain)
    return _line(
        label, str(len(plain)), str(false), f"{asked:.2f}", f"{sum(named)} of {len(named)}"
    )


@click.command()
@click.option("--task", "tasks", multiple=True, default=tuple(TASKS), show_default=True)
@click.option("--suites", type=click.IntRange(1), default=1, help="Sets of contexts per task.")
@click.option("--networks", type=click.IntRange(1), default=7, help="Networks per suite.")
@click.option("--seed", type=click.IntRange(0), default=0)
def main(tasks: tuple[str, ...], suites: int, networks: int, seed: int) -> None:
    """Train networks on each task, plant each fault in the good ones, and count the findings."""
    click.echo(_line(*_HEADING) + "\n" + _line(*["---"] * len(_HEADING)))
    outcomes = []
    for task in tasks:
        outcomes += (own := study(task, suites, networks, seed))
        click.echo(_row(f"`{task}`", own))
    click.echo(_row("All", outcomes) + "\n")
    misses = Counter(
        f"{each.fault.label if each.fault else 'no fault'}: {', '.join(sorted(each.found)) or '-'}"
        for each in outcomes
        if (not each.is_named if each.fault else each.found & WIRING)
    )
    for miss, count in misses.most_common():
        click.echo(f"{count} × {miss}")


if __name__ == "__main__":
    main()
