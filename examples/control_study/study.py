"""Trains one task's models, and runs them offline and in closed loop. Finished parts are kept."""

import functools
import itertools
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import attrs
import click
import numpy as np
import torch

import wamprobe
from examples.learned_dynamics.data import Rollouts, collect
from examples.learned_dynamics.networks import FRAME_SIZE, Dynamics, VideoModel
from examples.learned_dynamics.training import train_dynamics, train_video
from wamprobe import RunRecord, Task
from wamprobe.plugin import replacing, writing_to
from wamprobe_adapter_torch import TorchAdapter
from wamprobe_closedloop import closed_loop

from .adapters import CORRUPTIONS, Corrupted, VideoPlanner

TASKS = ("blockpush", "pusht", "fetch-push")
VIDEO_TASK = "blockpush"
OFFLINE_SEED, CONTROL_SEED = 1, 2

DATA_PERCENTS, WIDTHS, STEPS = (5, 25, 100), (16, 128), (150, 8000)
VIDEO_DATA_PERCENTS, AUTOENCODER_STEPS, VIDEO_STEPS = (5, 100), (40, 400), (30, 1000)


@attrs.frozen
class Size:
    """Contexts per task, and the share of each model's training steps that are taken."""

    training: int
    offline: int
    control: dict[str, int]
    effort: float


SIZES = {
    "full": Size(200, 100, {"blockpush": 120, "pusht": 60, "fetch-push": 40}, 1),
    "tiny": Size(20, 6, dict.fromkeys(TASKS, 2), 0.03),
}


@attrs.frozen
class Runs:
    offline: RunRecord
    control: RunRecord


def kind_of(model_id: str) -> str:
    """learned, blind or corrupted."""
    if model_id.endswith("-blind"):
        return "blind"
    return "learned" if model_id.startswith(("state-", "video-")) else "corrupted"


def run_task(name: str, size: Size, folder: Path) -> Runs:
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with closing(wamprobe.load_task(name)) as task:
        models = Zoo(task, size, folder).models()
        offline = functools.partial(
            wamprobe.evaluate, models, task, size.offline, OFFLINE_SEED, metrics="causal,pixel"
        )
        # Not the task's candidates: offline regret on those would restate the planner's choice.
        control = functools.partial(
            closed_loop, models, task, size.control[name], CONTROL_SEED, planner="cem", curve=0
        )
        return Runs(_finish(offline, folder / "offline"), _finish(control, folder / "control"))


def _finish(run: Callable[..., RunRecord], folder: Path) -> RunRecord:
    """An unfinished run continues by itself."""
    if not (folder / "summary.json").exists():
        run(output=folder, progress=True)
    return RunRecord.load(folder)


class Zoo:
    """One task's models. Rollouts and weights are saved in `folder`, and read if they are there."""

    def __init__(self, task: Task, size: Size, folder: Path) -> None:
        self.task, self.size, self.folder = task, size, folder
        self.with_video = task.spec.name == VIDEO_TASK

    def models(self) -> list[Any]:
        return self._state_models() + (self._video_models() if self.with_video else [])

    def _state_models(self) -> list[Any]:
        recipes = list(itertools.product(DATA_PERCENTS, WIDTHS, STEPS))
        learned = [self._state("state-d{}-w{}-s{}".format(*r), *r) for r in recipes]
        corrupted = [Corrupted(learned[-1], name) for name in CORRUPTIONS]
        return [*learned, self._state("state-blind", *recipes[-1]), *corrupted]

    def _video_models(self) -> list[Any]:
        recipes = list(itertools.product(VIDEO_DATA_PERCENTS, AUTOENCODER_STEPS, VIDEO_STEPS))
        learned = [self._video("video-d{}-a{}-s{}".format(*r), *r) for r in recipes]
        inverted = VideoPlanner(learned[-1].network, "inverted-colours", inverted=True)
        return [*learned, self._video("video-blind", *recipes[-1]), inverted]

    def _state(self, name: str, percent: int, width: int, steps: int) -> TorchAdapter:
        network = Dynamics(self.task.spec.state_size, self.task.spec.action_size, width)
        self._load(
            network,
            name,
            lambda: train_dynamics(self._data(name, percent), self._steps(steps), width)[-1],
        )
        return TorchAdapter(network, model_id=name, device="cpu")

    def _video(self, name: str, percent: int, autoencoder: int, steps: int) -> VideoPlanner:
        network = VideoModel(self.task.spec.action_size)
        effort = {"steps": self._steps(steps), "autoencoder_steps": self._steps(autoencoder)}
        self._load(network, name, lambda: train_video(self._data(name, percent), **effort))
        return VideoPlanner(network, name)

    def _steps(self, steps: int) -> int:
        return max(1, round(steps * self.size.effort))

    def _data(self, name: str, percent: int) -> Rollouts:
        data = self._rollouts.first(len(self._rollouts.actions) * percent // 100)
        return data.without_actions() if kind_of(name) == "blind" else data

    def _load(
        self, network: torch.nn.Module, name: str, train: Callable[[], torch.nn.Module]
    ) -> None:
        path = self.folder / f"{name}.pt"
        if not path.exists():
            click.echo(f"{self.task.spec.name}: training {name}", err=True)
            weights = train().state_dict()
            with replacing(path) as file:
                torch.save(weights, file)
        network.load_state_dict(torch.load(path, weights_only=True))

    @functools.cached_property
    def _rollouts(self) -> Rollouts:
        path = self.folder / "rollouts.npz"
        if not path.exists():
            data = collect(self.task, self.size.training, FRAME_SIZE if self.with_video else None)
            arrays = attrs.asdict(data, filter=lambda _, array: array is not None)
            with replacing(path) as file:
                np.savez_compressed(file, **arrays)
        with np.load(path) as saved:
            return Rollouts(**saved)
