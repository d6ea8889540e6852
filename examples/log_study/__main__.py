"""python -m examples.log_study: prints the table of docs/log-study.md."""

import click

from .study import study

HEADINGS = ("Task", "Output", "Model", "True gain", "Borrowed gain", "Difference", "Covers itself")


@click.command()
@click.option("--task", "tasks", multiple=True, default=("pusht", "fetch-push"), show_default=True)
@click.option("--episodes", type=click.IntRange(10), default=100, help="Episodes in each log.")
@click.option("--filmed", type=click.IntRange(0), default=20, help="Those that get a video.")
@click.option("--seed", type=click.IntRange(0), default=0)
def main(tasks: tuple[str, ...], episodes: int, filmed: int, seed: int) -> None:
    """Compare the gain that logs give with the gain that true branches give."""
    click.echo(f"| {' | '.join(HEADINGS)} | Covers the true gain |\n|{'---|' * 8}")
    for task in tasks:
        for row in study(task, episodes, min(filmed, episodes), seed):
            value, (low, high) = row.borrowed.value, row.borrowed.ci
            click.echo(
                f"| `{task}` | {row.output} | {row.model} | {row.true:.2f} "
                f"| {value:.2f} [{low:.2f}, {high:.2f}] | {value - row.true:+.2f} "
                f"| {row.coverage:.0%} | {row.true_coverage:.0%} |"
            )


if __name__ == "__main__":
    main()
