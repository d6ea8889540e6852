"""The models of the study. Rollouts and weights are saved, and read if they are there."""

import functools
import itertools
from pathlib import Path

import attrs
import numpy as np
from torch import Tensor

from examples.learned_dynamics.data import Rollouts, collect
from wamprobe import Task
from wamprobe.plugin import replacing

from .fitting import trained
from .state_models import ARCHITECTURES, FRAMES, StateModel
from .video_models import LATENT, SIZE, Encoder, Mover, Painter, ReadOut, VideoModel, VideoPlanner

STATE_DATA = (3, 10, 30, 100)
"""Percent of the rollouts."""
STATE_EFFORTS = ((32, 800), (96, 2500))
"""Widths, each with its training steps."""
VIDEO_DATA, VIDEO_STEPS = (3, 10, 30, 100), (40, 200, 800, 3000)
LOOKS = {"sharp": (15, 400), "blurred": (2, 400), "grainy": (15, 55), "faded": (2, 45)}
"""A painter's cells and its training steps."""
_MOVER_WIDTH, _ENCODER_STEPS = 96, 400


@attrs.frozen(slots=False)
class Zoo:
    """Models trained on `contexts` contexts, for the share `effort` of their usual steps."""

    task: Task
    folder: Path
    contexts: int
    effort: float = 1

    def state_models(self) -> list[StateModel]:
        recipes = itertools.product(ARCHITECTURES, STATE_DATA, STATE_EFFORTS)
        return [
            self.state_model(a, d, *effort, seed) for seed, (a, d, effort) in enumerate(recipes)
        ]

    def video_models(self) -> list[VideoModel]:
        """A Latin square: every look meets every amount of data and every length of training."""
        looks = list(LOOKS)
        return [
            self.video_model(data, steps, looks[(0, 2, 3, 1)[row] ^ column], 4 * row + column)
            for row, data in enumerate(VIDEO_DATA)
            for column, steps in enumerate(VIDEO_STEPS)
        ]

    def state_model(
        self, architecture: str, percent: int, width: int, steps: int, seed: int = 0
    ) -> StateModel:
        name, spec = f"{architecture}-d{percent}-w{width}", self.task.spec
        sizes = width, spec.state_size, spec.action_size
        return trained(
            self.folder / f"{name}.pt",
            lambda: StateModel(name, FRAMES[spec.name], architecture, *sizes),
            lambda model: model.learn(_share(self._states, percent), self._steps(steps)),
            seed,
        )

    def video_model(self, percent: int, steps: int, look: str, seed: int = 0) -> VideoModel:
        def learn(mover: Mover) -> None:
            actions = _share(self._videos, percent).actions
            mover.learn(self._latents[: len(actions)], actions, self._steps(steps), seed)

        name, (cells, painting_steps) = f"d{percent}-s{steps}", LOOKS[look]
        mover = trained(
            self.folder / f"mover-{name}.pt",
            lambda: Mover(self.task.spec.action_size, _MOVER_WIDTH),
            learn,
        )
        painter = trained(
            self.folder / f"painter-{look}.pt",
            lambda: Painter(cells),
            lambda new: new.learn(self._videos, self._latents, self._steps(painting_steps)),
        )
        return VideoModel(f"{look}-{name}", self._encoder, mover, painter)

    def planner(self, model: VideoModel) -> VideoPlanner:
        spec = self.task.spec
        columns = spec.columns(map(spec.group, spec.scorer_groups))
        read_out = trained(
            self.folder / "read-out.pt",
            lambda: ReadOut(LATENT, len(columns)),
            lambda new: new.learn(self._latents, self._videos.states[..., columns]),
        )
        return VideoPlanner(model, read_out, spec.scorer_groups, next(iter(spec.cameras)))

    def _steps(self, steps: int) -> int:
        return max(1, round(steps * self.effort))

    @functools.cached_property
    def _encoder(self) -> Encoder:
        return trained(
            self.folder / "encoder.pt",
            Encoder,
            lambda encoder: encoder.learn(self._videos, self._steps(_ENCODER_STEPS)),
        )

    @functools.cached_property
    def _latents(self) -> Tensor:
        return self._encoder(self._videos.frames)

    @functools.cached_property
    def _states(self) -> Rollouts:
        return self._rollouts("states.npz", None)

    @functools.cached_property
    def _videos(self) -> Rollouts:
        return self._rollouts("videos.npz", SIZE)

    def _rollouts(self, name: str, frame_size: int | None) -> Rollouts:
        path = self.folder / name
        if not path.exists():
            data = collect(self.task, self.contexts, frame_size)
            with replacing(path) as file:
                np.savez_compressed(file, **attrs.asdict(data, filter=lambda _, a: a is not None))
        with np.load(path) as saved:
            return Rollouts(**saved)


def _share(data: Rollouts, percent: int) -> Rollouts:
    return data.first(max(2, len(data.actions) * percent // 100))
