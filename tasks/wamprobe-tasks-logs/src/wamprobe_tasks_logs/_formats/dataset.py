"""What every format gives, and the checks that they share."""

import contextlib
import functools
import io
import math
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs
import numpy as np

from wamprobe.plugin import sampled_digest
from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import suggest

_HASHED = 2000
_LFS_POINTER = b"version https://git-lfs"
_DAMAGED = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)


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


class Dataset(ABC):
    """Opening one reads its list of episodes. `episode` is an index into that list."""

    format: str
    numbers: Array
    """The number [E] by which users choose each episode."""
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
    def label(self, episode: int) -> str:
        """The data set's own name for the episode."""

    @abstractmethod
    def read_episodes(self, episodes: Sequence[int]) -> list[Episode]:
        """Read and check the rows of these episodes."""

    @abstractmethod
    def check_frames(self, episode: int, camera: str, rows: int) -> int:
        """Refuse footage in which a row has no frame, and count the frames that have no row."""

    @abstractmethod
    def read_frames(self, episode: int, camera: str, rows: Sequence[int]) -> Array:
        """Upright uint8 RGB frames [N,H,W,3], at these rows, which are in ascending order."""

    @abstractmethod
    def files(self, episode: int) -> list[Path]:
        """The files that hold the episode's rows and frames."""

    def digests(self, episodes: Sequence[int]) -> list[str | int | None]:
        """A digest of each file of these episodes, or only its size after `_HASHED` episodes."""
        found: dict[Path, str | int | None] = {}
        for turn, episode in enumerate(episodes):
            for path in (path for path in self.files(episode) if path not in found):
                try:
                    found[path] = sampled_digest(path) if turn < _HASHED else path.stat().st_size
                except OSError:  # A missing file is reported when a run needs it.
                    found[path] = None
        return list(found.values())

    def choose_keys(
        self,
        source: Path,
        widths: Mapping[str, int],
        states: tuple[Sequence[str], Sequence[str]],
        actions: tuple[Sequence[str], Sequence[str]],
    ) -> None:
        """Choose the state's and the action's arrays among those whose `widths` are given.

        `states` and `actions` each hold the user's keys, then comma-separated defaults to try.
        """
        chosen = []
        for option, (given, usual) in {"state_key": states, "action_key": actions}.items():
            for key in (key for key in given if key not in widths):
                raise UsageError(f"{source} has no {key!r} for {option}; {suggest(key, widths)}")
            lists = (keys.split(",") for keys in usual)
            chosen.append(list(given) or next((k for k in lists if set(k) <= set(widths)), []))
        self._state_keys, self._action_keys = chosen
        self.other_keys = [key for key in widths if not any(key in keys for keys in chosen)]
        self.state_names, self.action_names = (
            [name for key in keys for name in self.column_names(key, widths[key])]
            for keys in chosen
        )

    def column_names(self, key: str, width: int) -> list[str]:
        is_point = key.lower().endswith(("ee_pos", "eef_pos", "eef_position")) and width == 3
        return [f"{key}.{'xyz'[column] if is_point else column}" for column in range(width)]

    def vectors(self, read: Callable[[str], Array]) -> tuple[Array, Array]:
        """The states [N,D] and actions [N,A] from the arrays that `read` gives by key."""
        states, actions = (
            [np.asarray(a, float).reshape(len(a), math.prod(a.shape[1:])) for a in map(read, keys)]
            for keys in (self._state_keys, self._action_keys)
        )
        none = [np.zeros((max(map(len, states + actions), default=0), 0))]
        return np.hstack(states or none), np.hstack(actions or none)

    def splits(self) -> Mapping[str, Sequence[int]]:
        """The numbers of the episodes in each named subset."""
        return {}


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with `path` into one message that names it."""
    try:
        if not path.exists():
            raise UsageError(f"{path} is missing")
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                    raise UsageError(f"{path} is a Git LFS pointer; fetch it with: git lfs pull")
        yield
    except _DAMAGED as error:
        reason = str(error).partition("\n")[0]
        reason = f"it lacks {reason}" if isinstance(error, KeyError) else reason
        raise UsageError(f"{path} is truncated, damaged or of another format: {reason}") from None


def checked_episode(
    dataset: Dataset,
    where: str,
    states: Array,
    actions: Array,
    instructions: Sequence[str] | str,
    times: Array | None = None,
) -> Episode:
    """Check the arrays, which messages call `where`. The last state may have no action."""
    if len(actions) == len(states) - 1:
        actions = np.vstack([actions, np.full((1, actions.shape[1]), np.nan)])
    if len(actions) != len(states):
        raise UsageError(f"{where} has {len(states)} states and {len(actions)} actions")
    inner = np.zeros(len(states), bool)
    inner[1:-1] = True
    for noun, rows, names, counted in (
        ("states", states, dataset.state_names, True),
        ("actions", actions, dataset.action_names, inner),
    ):
        if len(rows) and rows.shape[1] != len(names):
            raise UsageError(f"{where} has {noun} of {rows.shape[1]} numbers, not {len(names)}")
        if len(bad := np.flatnonzero(~np.isfinite(rows).all(axis=1) & counted)):
            raise UsageError(
                f"{where} has {noun} that are NaN or infinite in {len(bad)} of its rows, first in "
                f"row {bad[0]}; leave it out with episodes="
            )
    texts = [instructions] * len(states) if isinstance(instructions, str) else instructions
    return Episode(states, actions, texts, times)


def surplus_frames(where: object, frames: int, rows: int) -> int:
    """Count the frames without a row. Without timestamps, only one at the end is allowed."""
    if not 0 <= frames - rows <= 1:
        raise UsageError(f"{where} has {frames} frames, and its episode has {rows} rows")
    return frames - rows


def decoded(picture: bytes) -> Array:
    from PIL import Image

    with Image.open(io.BytesIO(picture), formats=("PNG", "JPEG")) as image:
        return np.asarray(image.convert("RGB"))


def frame_times(path: Path) -> Array:
    """The time [N] of each frame of a video."""
    return _frame_times(path, path.stat().st_mtime_ns)


@functools.lru_cache(maxsize=256)
def _frame_times(path: Path, modified: int) -> Array:
    from wamprobe_files import video_times

    return video_times(path)
