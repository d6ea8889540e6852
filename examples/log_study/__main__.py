"""python -m examples.log_study: prints the figures of docs/log-study.md."""

import click

from wamprobe.plugin import format_estimate

from .study import study

TASKS = ("puck", "drone", "pusht", "fetch-push")


@click.command()
@click.option("--task", "tasks", multiple=True, default=TASKS, show_default=True)
@click.option("--episodes", type=click.IntRange(10), default=100, help="Episodes in each log.")
@click.option("--filmed", type=click.IntRange(0), default=20, help="Those for simulator models.")
@click.option("--seed", type=click.IntRange(0), default=0)
def main(tasks: tuple[str, ...], episodes: int, filmed: int, seed: int) -> None:
    """Compare the gain that logs give with the gain that true branches give."""
    click.echo(f"| Task | Output | Model | True gain | Borrowed gain |\n|{'---|' * 5}")
    for task in tasks:
        for row in study(task, episodes, min(filmed, episodes), seed):
            borrowed = format_estimate(row.borrowed)
            click.echo(f"| `{task}` | {row.output} | {row.model} | {row.true:.2f} | {borrowed} |")


if __name__ == "__main__":
    main()
