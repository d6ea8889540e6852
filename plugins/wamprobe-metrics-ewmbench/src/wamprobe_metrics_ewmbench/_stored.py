"""Folders in EWMBench's layout as a task and its models, so that the usual loop scores them.

An episode is a context with one true future. Clips differ in length and tracks have gaps, so they
stay in their files, and the metrics of `_folder_metrics` read them there. Those metrics declare no
need of a prediction, so the loop asks for none.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from wamprobe_core import (
    Array,
    DirectModel,
    Futures,
    ModelCapabilities,
    Prediction,
    RecordedTask,
    Setup,
    TaskSpec,
    UsageError,
    View,
)
from wamprobe_core.plugin import Query, sha256_of

from . import _layout


class TruthFolder(RecordedTask):
    """The true episodes. `tracks` holds each one's hands [T,2,2], if they have any."""

    def __init__(self, folder: Path) -> None:
        episodes = _layout.find_episodes(folder)
        self.ids = tuple(episodes)
        clips = list(episodes.values())
        tracked = clips if _layout.all_have(clips, _layout.TRACKS) else []
        self.tracks = list(map(_layout.read_tracks, tracked))
        fingerprint = _digest(self.ids, [clip / _layout.TRACKS for clip in tracked])
        spec = TaskSpec(
            name="ewmbench",
            branches=1,
            horizon=max([1, *map(len, self.tracks)]),
            action_low=(),
            action_high=(),
            chunk_size=2,  # Encoding an episode takes long, and work is saved by the chunk.
        )
        super().__init__(spec, self.ids, fingerprint)

    def read_futures(self, rows: Array, views: Sequence[View]) -> Futures:
        """Futures of width 0, since this task declares no states."""
        return Futures(states=np.zeros((len(rows), 1, self.spec.horizon, 0)))


class ModelFolder(DirectModel):
    """One model's folder. `tracks` and `videos` are by episode and trial, or empty."""

    stored = True

    def __init__(self, folder: Path, model_id: str, episodes: Sequence[str], parts: set[str]):
        self.model_id = model_id
        trials = _layout.find_trials(folder, episodes)
        clips = [clip for episode in trials for clip in episode]
        self.tracks: list[list[Array]] = []
        self.videos: list[list[list[Path]]] = []
        files = []
        if _layout.TRACKS in parts and _layout.all_have(clips, _layout.TRACKS):
            self.tracks = [list(map(_layout.read_tracks, episode)) for episode in trials]
            files += [clip / _layout.TRACKS for clip in clips]
        if _layout.VIDEO in parts and _layout.all_have(clips, _layout.VIDEO):
            self.videos = [list(map(_layout.frame_paths, episode)) for episode in trials]
            files += [path for episode in self.videos for video in episode for path in video]
        names = (path.relative_to(folder).as_posix() for path in files)
        self.provenance: Mapping[str, object] = {
            "trials": len(clips),
            "files_sha256": _digest(names, files),
        }

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities(model_id=self.model_id, action_conditioned=False)

    def answer(self, query: Query, setup: Setup) -> Prediction:
        raise UsageError(f"the clips of {self.model_id} are read by EWMBench's metrics alone")


def _digest(names: Iterable[str], files: Iterable[Path]) -> str:
    return hashlib.sha256(repr([*names, *map(sha256_of, files)]).encode()).hexdigest()
