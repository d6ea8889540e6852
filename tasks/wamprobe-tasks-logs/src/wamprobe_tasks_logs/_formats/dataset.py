"""What every format gives, and the checks that they share."""

import contextlib
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import attrs
import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import sampled_digest, suggest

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


class Dataset(ABC):
    """Opening one reads its list of episodes. An episode is named by its place in that list."""

    format: str
    numbers: Array
    """The number [E] by which users choose each episode."""
    cameras: dict[str, tuple[int, int]]
    state_names: list[str]
    action_names: list[str]
    fps: float | None = None

    @abstractmethod
    def label(self, episode: int) -> str:
        """What the data set calls it."""

    @abstractmethod
    def read_episodes(self, episodes: Sequence[int]) -> list[Episode]:
        """Their rows, checked."""

    @abstractmethod
    def check_frames(self, episode: int, camera: str, rows: int) -> None:
        """Refuse footage that is missing, or has not one frame for each of its `rows`."""

    @abstractmethod
    def read_frames(self, episode: int, camera: str, rows: Sequence[int]) -> Array:
        """Upright uint8 RGB frames [N,H,W,3], at these rising rows."""

    @abstractmethod
    def files(self, episode: int) -> list[Path]:
        """The files that hold its rows and its frames."""

    def digests(self, episodes: Sequence[int]) -> list[str | int | None]:
        """What identifies each file of these episodes. After the first many, its size does."""
        found: dict[Path, str | int | None] = {}
        for turn, episode in enumerate(episodes):
            for path in (path for path in self.files(episode) if path not in found):
                try:
                    found[path] = sampled_digest(path) if turn < _HASHED else path.stat().st_size
                except OSError:  # A missing file is reported when a run needs it.
                    found[path] = None
        return list(found.values())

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


def choose_keys(
    option: str, given: Sequence[str], usual: Sequence[str], known: Collection[str], source: Path
) -> list[str]:
    """The `given` keys, or else the first of the `usual` comma-separated lists that is `known`."""
    for key in given:
        if key not in known:
            raise UsageError(f"{source} has no {key!r} for {option}; {suggest(key, known)}")
    lists = (keys.split(",") for keys in usual)
    keys = list(given) or next((keys for keys in lists if set(keys) <= set(known)), [])
    if not keys and option == "action_key":
        raise UsageError(
            f"{source} has no {usual[0]!r}; name the actions with action_key=, from: "
            + (", ".join(known) or "nothing")
        )
    return keys


def column_names(key: str, width: int) -> list[str]:
    """For an array whose columns have no names of their own."""
    is_point = key.lower().endswith(("ee_pos", "eef_pos", "eef_position")) and width == 3
    return [f"{key}.{'xyz'[column] if is_point else column}" for column in range(width)]


def side_by_side(arrays: Sequence[Array], rows: int) -> Array:
    """[N,D] from arrays [N,...], or [rows,0] from none."""
    flat = [np.asarray(a, float).reshape(len(a), int(np.prod(a.shape[1:]))) for a in arrays]
    return np.hstack(flat) if flat else np.zeros((rows, 0))


def checked_episode(
    dataset: Dataset, where: str, states: Array, actions: Array, instructions: Sequence[str] | str
) -> Episode:
    """`where` names the file and the episode. The last state may have no action."""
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
    return Episode(states, actions, texts)


def check_count(where: object, frames: int, rows: int) -> None:
    if frames != rows:
        raise UsageError(f"{where} has {frames} frames, and its episode has {rows} rows")
