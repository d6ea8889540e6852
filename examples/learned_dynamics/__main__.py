"""python -m examples.learned_dynamics: train two checkpoints, probe both, and compare them."""

import shlex
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import click
import torch

import wamprobe
from wamprobe.plugin import writing_to

from . import networks
from .data import collect
from .training import train_dynamics, train_video

MODULES = {"states": "Dynamics", "frames": "VideoModel", "latents": "LatentModel"}


def train(
    task: wamprobe.Task, predicts: str, contexts: int, steps: int
) -> dict[str, torch.nn.Module]:
    """Two models by name, the one that should be worse first."""
    if predicts == "states":
        early, late = train_dynamics(collect(task, contexts), steps)
        return {"early": early, "late": late}
    # A video model is a latent model that decodes its latents, so one training serves both.
    data = collect(task, contexts, networks.FRAME_SIZE)
    blind = train_video(data.without_actions(), steps)
    return {"blind": blind, "conditioned": train_video(data, steps)}


def model_option(task: wamprobe.TaskSpec, predicts: str, weights: Path) -> str:
    """What `--model` takes."""
    options = [f"module={networks.__name__}:{MODULES[predicts]}"]
    if predicts == "states":
        options += [f"module.states={task.state_size}", f"module.actions={task.action_size}"]
    else:
        options += [f"module.actions={task.action_size}", "mode=rollout"]
        options += [f"predicts={predicts}", f"frame_size={networks.FRAME_SIZE}"]
    return ",".join(["torch", *options, f"weights={weights}"])


def run_wamprobe(*arguments: object) -> None:
    command = ["wamprobe", *map(str, arguments)]
    click.echo(f"\n$ {shlex.join(command)}")
    if status := subprocess.run([sys.executable, "-m", *command]).returncode:
        sys.exit(status)


@click.command(context_settings={"show_default": True})
@click.option("--predicts", type=click.Choice(list(MODULES)), default="states")
@click.option("--task", "name", help="[default: reacher for states, else blockpush]")
@click.option("--contexts", type=click.IntRange(1), default=100, help="Contexts to probe.")
@click.option("--train-contexts", type=click.IntRange(1), default=200)
@click.option("--steps", type=click.IntRange(1), default=3000, help="Training steps.")
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), help="A new folder.")
def main(
    predicts: str,
    name: str | None,
    contexts: int,
    train_contexts: int,
    steps: int,
    output: Path | None,
) -> None:
    """Train a small world model, and probe it with `wamprobe run`."""
    name = name or ("reacher" if predicts == "states" else "blockpush")
    started = time.perf_counter()
    torch.set_num_threads(1)  # More threads only slow down networks this small.
    try:
        with closing(wamprobe.load_task(name)) as task:
            output = output or Path("runs", f"{task.spec.name}-{predicts}")
            if any(output.glob("*.pt")):
                raise wamprobe.UsageError(f"{output} holds checkpoints; choose another --output")
            with writing_to(output):
                output.mkdir(parents=True, exist_ok=True)
            models = train(task, predicts, train_contexts, steps)
    except wamprobe.UsageError as error:
        raise click.UsageError(str(error)) from None
    click.echo(f"Collected rollouts and trained in {time.perf_counter() - started:.0f} s.")

    arguments = ["--task", name, "--contexts", str(contexts)]
    for model_id, model in models.items():
        weights = output / f"{model_id}.pt"
        torch.save(model.state_dict(), weights)
        arguments += ["--model", model_option(task.spec, predicts, weights)]
    old, new = models
    run_wamprobe("run", *arguments, "--output", output / "run")
    run_wamprobe("compare", output / "run", "--old-model", old, "--new-model", new)


if __name__ == "__main__":
    main()
