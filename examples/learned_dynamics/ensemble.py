"""python -m examples.learned_dynamics.ensemble: does an ensemble know when it is wrong?

Its members are trained on Reacher rollouts that start with the fingertip above the shoulder, and
are then probed everywhere.
"""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click
import numpy as np
import torch

import wamprobe
from wamprobe import Array, Batch, ModelCapabilities, Prediction
from wamprobe.plugin import format_estimate

from .data import Rollouts, collect
from .networks import Dynamics
from .training import train_dynamics

METRICS = ("relative_error/effector", "energy_score", "coverage")


class Ensemble:
    """Each member rolls out on its own, and counts as one sample."""

    def __init__(self, members: Sequence[Dynamics]) -> None:
        self.members = members
        self.capabilities = ModelCapabilities(
            "ensemble", states=True, members=len(members), max_batch=4096
        )

    @torch.no_grad()
    def predict(self, batch: Batch) -> Prediction:
        states = [torch.tensor(batch.state).float().expand(len(self.members), -1, -1)]
        for action in torch.tensor(batch.actions).float().unbind(dim=1):
            each = zip(self.members, states[-1], strict=True)
            states.append(torch.stack([member(state, action) for member, state in each]))
        return Prediction(states=torch.stack(states[1:], dim=2).transpose(0, 1))  # [N,M,T,D]


def region(start: Array) -> str:
    """Where a start [D] lies, relative to the training data."""
    return "inside" if start[1] > 0 else "outside"


def train(task: wamprobe.Task, members: int, contexts: int, steps: int) -> Ensemble:
    """Members differ in their seed, which sets their first weights and their batches."""
    data = collect(task, contexts)
    inside = np.array([region(start) == "inside" for start in data.states[:, 0]])
    data = Rollouts(data.states[inside], data.actions[inside])
    return Ensemble([train_dynamics(data, steps, seed=seed)[1] for seed in range(members)])


@click.command(context_settings={"show_default": True})
@click.option("--members", type=click.IntRange(2), default=8)
@click.option("--contexts", type=click.IntRange(20), default=200, help="Contexts to probe.")
@click.option("--train-contexts", type=click.IntRange(20), default=200)
@click.option("--steps", type=click.IntRange(1), default=1500, help="Training steps per member.")
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), help="A run folder.")
def main(members: int, contexts: int, train_contexts: int, steps: int, output: Path | None) -> None:
    """Train an ensemble on half of Reacher, and probe its calibration on both halves."""
    torch.set_num_threads(1)  # More threads only slow down networks this small.
    with closing(wamprobe.load_task("reacher")) as task:
        model = train(task, members, train_contexts, steps)
        record = wamprobe.evaluate(model, task, contexts, output=output)
    click.echo(f"{wamprobe.format_run(record)}\n")
    for key in METRICS:
        parts = sorted(record.by(region, key).items())
        click.echo(f"{key}: " + ", ".join(f"{format_estimate(e)} {name}" for name, e in parts))
    click.echo(f"spread_error_spearman: {format_estimate(record.metric('spread_error_spearman'))}")


if __name__ == "__main__":
    main()
