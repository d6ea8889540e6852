"""What every format gives, and the checks that they share."""

import io
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs
import numpy as np

from wamprobe.plugin import sampled_digest
from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import suggest
from wamprobe_files import blame_file, read_video_at

_HASHED = 2000
Keys = tuple[Sequence[str], Sequence[str]]
"""The names of arrays for the state, and for the action."""
FrameReader = Callable[[Sequence[int]], Array]
"""Gives the upright uint8 RGB frames [N,H,W,3] of some rows, which are in ascending order."""


@attrs.frozen(eq=False)
class Episode:
    """Row t holds a state, and then the action that was chosen in it."""

    states: Array
    """[N,D]"""
    actions: Array
    """[N,A]; the first and the last may be NaN, where the recording has none."""
    instructions: Sequence[str]
    """[N]"""
    times: Array | None = None
    """[N], in seconds."""
    index: int = 0
    """Its place in the data set's list of episodes."""
    label: str = ""
    """Its name, or that of the block. Each label counts once in intervals."""
    block: slice = attrs.field(factory=lambda: slice(None))
    """The rows from which windows are taken."""
    rest: Array = attrs.field(factory=lambda: np.zeros((0, 0)))
    """[N,A]: the actions that would hold the robot where it is. They are set by thinning."""


class Dataset(ABC):
    """Opening one reads its list of episodes. `episode` is an index into that list."""

    format: str
    numbers: Array
    """The number [E] by which users choose each episode."""
    labels: Sequence[str]
    """The data set's own name for each episode."""
    cameras: dict[str, tuple[int, int]]
    state_names: list[str]
    action_names: list[str]
    other_keys: Sequence[str] = ()
    """The unused arrays, which `state_key` or `action_key` could name."""
    fps: float | None = None
    bgr = False
    """Whether its pictures are stored with red and blue exchanged."""
    remarks: Sequence[str] = ()
    """Sentences on what was decided about the layout."""

    @abstractmethod
    def data_file(self, episode: int) -> Path:
        """The file that holds the episode's rows."""

    @abstractmethod
    def read_file(self, path: Path, episodes: Sequence[int]) -> Iterator[Episode]:
        """Read these episodes, which all lie in that file, and check them with `checked`."""

    @abstractmethod
    def open_frames(self, episode: Episode, camera: str) -> tuple[FrameReader, int]:
        """A reader of the episode's frames, and the number of frames that have no row.

        Footage in which a row has no frame is refused.
        """

    def video_files(self, episode: int) -> list[Path]:
        return []

    def read_episodes(self, episodes: Sequence[int]) -> list[Episode]:
        """Read and check the rows of these episodes. Each file is opened once."""
        by_file = defaultdict(list)
        found: dict[int, Episode] = {}
        for episode in episodes:
            by_file[self.data_file(episode)].append(episode)
        for path, held in by_file.items():
            with blame_file(path):
                found.update(zip(held, self.read_file(path, held), strict=True))
        return [found[episode] for episode in episodes]

    def digests(self, episodes: Sequence[int]) -> list[str | int | None]:
        """A digest of each file of these episodes, or only its size after `_HASHED` episodes."""
        found: dict[Path, str | int | None] = {}
        for turn, episode in enumerate(episodes):
            files = self.data_file(episode), *self.video_files(episode)
            for path in (path for path in files if path not in found):
                try:
                    found[path] = sampled_digest(path) if turn < _HASHED else path.stat().st_size
                except OSError:  # A missing file is reported when a run needs it.
                    found[path] = None
        return list(found.values())

    def choose_keys(
        self, source: Path, widths: Mapping[str, int], given: Keys, usual: Keys
    ) -> None:
        """Choose the state's and the action's arrays among those whose `widths` are given.

        Unless the user has `given` keys, the first of the `usual` comma-separated lists is taken
        whose keys all exist.
        """
        chosen = []
        for option, own, defaults in zip(("state_key", "action_key"), given, usual, strict=True):
            for key in (key for key in own if key not in widths):
                raise UsageError(f"{source} has no {key!r} for {option}; {suggest(key, widths)}")
            lists = (keys.split(",") for keys in defaults)
            chosen.append(list(own) or next((k for k in lists if set(k) <= set(widths)), []))
        self._state_keys, self._action_keys = chosen
        self.used_keys = [*self._state_keys, *self._action_keys]
        self.other_keys = [key for key in widths if key not in self.used_keys]
        self.state_names, self.action_names = (
            [name for key in keys for name in self.column_names(key, widths[key])]
            for keys in chosen
        )

    def column_names(self, key: str, width: int) -> list[str]:
        is_point = key.lower().endswith(("ee_pos", "eef_pos", "eef_position")) and width == 3
        return [f"{key}.{'xyz'[column] if is_point else column}" for column in range(width)]

    def where(self, episode: int) -> str:
        """The episode as messages name it."""
        return f"{self.data_file(episode)}, episode {self.labels[episode]},"

    def checked(self, episode: int, arrays: Mapping[str, Array], texts: Sequence[str]) -> Episode:
        """The episode from its `arrays` by key, with one text or one for each row.

        The last state may have no action.
        """
        flat = {key: _as_rows(arrays[key]) for key in self.used_keys}
        none = [np.zeros((max(map(len, flat.values()), default=0), 0))]
        states = np.hstack([flat[key] for key in self._state_keys] or none)
        actions = np.hstack([flat[key] for key in self._action_keys] or none)
        where, rows = self.where(episode), len(states)
        if len(actions) == rows - 1:
            actions = np.vstack([actions, np.full((1, actions.shape[1]), np.nan)])
        if len(actions) != rows:
            raise UsageError(f"{where} has {rows} states and {len(actions)} actions")
        if len(texts) not in (1, rows):
            raise UsageError(f"{where} has {len(texts)} instructions and {rows} states")
        if rows:
            _check_rows(f"{where} has states", states, len(self.state_names), first=0)
            _check_rows(f"{where} has actions", actions[1:-1], len(self.action_names), first=1)
        texts = [*texts] * rows if len(texts) == 1 else texts
        return Episode(states, actions, texts, index=episode, label=self.labels[episode])

    def splits(self) -> Mapping[str, Sequence[int]]:
        """The numbers of the episodes in each named subset."""
        return {}


def _as_rows(array: Array) -> Array:
    return np.asarray(array, float).reshape(len(array), math.prod(array.shape[1:]))


def _check_rows(subject: str, rows: Array, width: int, first: int) -> None:
    """`first` is the number of the first of these rows in their episode."""
    if rows.shape[1] != width:
        raise UsageError(f"{subject} of {rows.shape[1]} numbers, not {width}")
    if len(bad := first + np.flatnonzero(~np.isfinite(rows).all(axis=1))):
        raise UsageError(
            f"{subject} that are NaN or infinite in {len(bad)} of its rows, first in row {bad[0]}; "
            "leave it out with episodes="
        )


def spare_frames(where: object, frames: int, episode: Episode) -> int:
    """Count the frames without a row. Without timestamps, only one at the end is allowed."""
    if not 0 <= frames - (rows := len(episode.states)) <= 1:
        raise UsageError(f"{where} has {frames} frames, and its episode has {rows} rows")
    return frames - rows


def decoded(picture: bytes) -> Array:
    from PIL import Image

    with Image.open(io.BytesIO(picture), formats=("PNG", "JPEG")) as image:
        return np.asarray(image.convert("RGB"))


def read_video_rows(path: Path, times: Array, rows: Sequence[int]) -> Array:
    """A `FrameReader` for a video, once given the time [N] of each row's frame in it."""
    return read_video_at(path, times[list(rows)].tolist())
