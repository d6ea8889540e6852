"""Folders in EWMBench's layout as a task, models and metrics, so that the usual loop scores them.

An episode is a context with one true future, and its value is the mean over its trials. Clips
differ in length and tracks have gaps, so the metrics read the folders and ask for no prediction.
"""

import functools
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import attrs
import numpy as np

from wamprobe_core import (
    Array,
    DirectModel,
    Futures,
    Metric,
    MetricCard,
    ModelCapabilities,
    Prediction,
    RecordedTask,
    Setup,
    TaskSpec,
    Trial,
    UsageError,
    Values,
    View,
)
from wamprobe_core.plugin import Query, sha256_of

from . import _cards, _layout
from ._dinov2 import Dinov2
from ._hands import compare_hands
from ._layout import TRACKS, VIDEO
from ._scene import scene_consistency


class TruthFolder(RecordedTask):
    """The true episodes. `tracks` holds each one's hands [T,2,2], if they have any."""

    def __init__(self, folder: Path) -> None:
        episodes = _layout.find_episodes(folder)
        self.ids, files = tuple(episodes), _layout.part_of_each(episodes.values(), TRACKS)
        self.tracks = list(map(_layout.read_tracks, files))
        spec = TaskSpec(
            name="ewmbench",
            branches=1,
            horizon=max([1, *map(len, self.tracks)]),
            action_low=(),
            action_high=(),
            chunk_size=2,  # Encoding an episode takes long, and work is saved by the chunk.
        )
        super().__init__(spec, self.ids, _digest(self.ids, files))

    def read_futures(self, rows: Array, views: Sequence[View]) -> Futures:
        """Futures of width 0, since this task declares no states."""
        return Futures(states=np.zeros((len(rows), 1, self.spec.horizon, 0)))


class ModelFolder(DirectModel):
    """The `parts` of one model's folder. `skips` says why one of them cannot be scored."""

    stored = True

    def __init__(self, folder: Path, model_id: str, truth: TruthFolder, parts: set[str]) -> None:
        self.model_id, self._truth = model_id, truth
        self._trials = _layout.find_trials(folder, truth.ids)
        clips = [clip for episode in self._trials for clip in episode]
        found = {part: _layout.part_of_each(clips, part) for part in parts}
        self._tracks = {path: _layout.read_tracks(path) for path in found.get(TRACKS, ())}
        self._videos = {path: _layout.frame_paths(path) for path in found.get(VIDEO, ())}
        self.skips = {part: f"its trials have no {part}" for part in parts if not found[part]}
        if not truth.tracks:
            self.skips[TRACKS] = f"the truth has no {TRACKS}"
        files = [*self._tracks, *(path for video in self._videos.values() for path in video)]
        names = (path.relative_to(folder).as_posix() for path in files)
        self.provenance = {"trials": len(clips), "files_sha256": _digest(names, files)}

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities(model_id=self.model_id, action_conditioned=False)

    def answer(self, query: Query, setup: Setup) -> Prediction:
        raise UsageError(f"the clips of {self.model_id} are read by EWMBench's metrics alone")

    def scene(self, encoder: Dinov2, episode: int) -> float:
        videos = (_layout.read_frames(self._videos[clip / VIDEO]) for clip in self._trials[episode])
        return float(np.mean([scene_consistency(frames, encoder) for frames in videos]))

    def motion(self, card: MetricCard, episode: int) -> tuple[float, str]:
        """The episode's value, and the reason to give if that is NaN."""
        tracks = (self._tracks[clip / TRACKS] for clip in self._trials[episode])
        motions = [
            m for track in tracks if (m := compare_hands(track, self._truth.tracks[episode]))
        ]
        if not motions:
            return np.nan, "the truth tracks neither hand"
        if card == _cards.MOVING_DYNAMICS and not motions[0].truth_moves:
            return np.nan, "the true hand is still"
        lost = any(np.isnan(motion.velocity_distance) for motion in motions)
        value = float(np.mean([getattr(motion, _cards.FIELDS[card]) for motion in motions]))
        return value, "a trial loses the hand" if lost else "two frames give no change of speed"


def folder_metric(card: MetricCard, encoder: Dinov2, models: list[ModelFolder]) -> Metric:
    by_id = {model.model_id: model for model in models}
    return Metric(
        attrs.evolve(card, requires=(), unit=card.unit and "share of the image's side"),
        functools.partial(_values, card, encoder, by_id),
        functools.partial(_skip, VIDEO if card == _cards.SCENE else TRACKS, by_id),
        needs=(),
    )


def _skip(part: str, models: Mapping[str, ModelFolder], setup: Setup) -> str | None:
    return models[setup.capabilities.model_id].skips.get(part)


def _values(
    card: MetricCard, encoder: Dinov2, models: Mapping[str, ModelFolder], trial: Trial
) -> Values:
    model, episodes = models[trial.model.id], trial.chunk.indices
    if card == _cards.SCENE:
        with encoder.on_device():
            scores = [model.scene(encoder, episode) for episode in episodes]
        return Values(scores, "a video has only one frame", **encoder.description)
    values, reasons = zip(*(model.motion(card, episode) for episode in episodes), strict=True)
    return Values(values, np.array(reasons))


def _digest(names: Iterable[str], files: Iterable[Path]) -> str:
    return hashlib.sha256(repr([*names, *map(sha256_of, files)]).encode()).hexdigest()
