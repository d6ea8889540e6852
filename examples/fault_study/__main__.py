"""python -m examples.fault_study: prints the tables of docs/findings.md."""

from collections import Counter

import click

from .study import Outcomes, Row, hits, study

TUNED_ON = ("pointmass", "blockpush", "gripper-catch", "reacher")
HELD_OUT = ("occluded-object", "pusht", "fetch-push")


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _cells(row: Row, results: dict[str, Outcomes]) -> list[str]:
    runs = [outcomes.get(row) for outcomes in results.values()]
    return [f"{hits(row, each)}/{len(each)}" if each else "–" for each in runs]


def _also_found(row: Row, results: dict[str, Outcomes]) -> str:
    runs = [found for outcomes in results.values() for found in outcomes.get(row, [])]
    others = Counter(name for found in runs for name in sorted(found - {row.wanted}))
    return ", ".join(f"`{name}` {count}" for name, count in others.most_common())


def tables(results: dict[str, Outcomes]) -> str:
    rows = list(dict.fromkeys(row for outcomes in results.values() for row in outcomes))
    rule = ["---"] * (len(results) + 2)
    named = [_line("Finding: planted fault", *results, "Also found"), _line(*rule)]
    false = [_line("No planted fault", *results, "Found"), _line(*rule)]
    for row in rows:
        label = f"`{row.wanted}`: {row.label}" if row.wanted else row.label
        line = _line(label, *_cells(row, results), _also_found(row, results))
        (named if row.wanted else false).append(line)
    return "\n".join([*named, "", *false])


@click.command()
@click.option("--task", "tasks", multiple=True, default=TUNED_ON + HELD_OUT, show_default=True)
@click.option("--suites", type=click.IntRange(1), default=5, help="Sets of contexts per task.")
@click.option("--draws", type=click.IntRange(1), default=5, help="Models per fault and suite.")
@click.option("--seed", type=click.IntRange(0), default=0)
def main(tasks: tuple[str, ...], suites: int, draws: int, seed: int) -> None:
    """Plant each fault on each task, and count the runs whose findings name it."""
    results = {}
    for task in tasks:
        click.echo(f"{task}...", err=True)
        results[task] = study(task, suites, draws, seed)
    click.echo(tables(results))


if __name__ == "__main__":
    main()
