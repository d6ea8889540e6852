"""A plain folder, with one `.npz` and one video per camera for each episode."""

import functools
import glob
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_files import natural_order, read_video_at, video_size, video_times

from .dataset import (
    Dataset,
    Episode,
    check_count,
    checked_episode,
    choose_keys,
    column_names,
    reading,
    side_by_side,
)

_VIDEO = r"\.(?i:mp4|m4v|mov|mkv|webm|avi)"
_STATES = ("state", "states", "observation.state", "observation", "observations", "obs", "proprio")
_TEXTS = ("instruction", "task", "language_instruction")


class Folder(Dataset):
    """`NAME.npz` beside `NAME.CAMERA.mp4` or `CAMERA/NAME.mp4`; or a folder per episode."""

    format = "folder"

    def __init__(
        self, root: Path, files: Sequence[Path], states: Sequence[str], actions: Sequence[str]
    ) -> None:
        self._root, self._nested = root, files[0].parent != root
        self._files = sorted(files, key=lambda path: natural_order(self._name(path)))
        self.numbers = np.arange(len(files))
        first = self._files[0]
        if self._nested and len({file.parent for file in files}) < len(files):
            raise UsageError(f"a folder in {root} holds several .npz files; name that folder")
        with reading(first), np.load(first) as arrays:
            self._state_keys = choose_keys("state_key", states, _STATES, arrays.files, first)
            usual = ("action", "actions")
            self._action_keys = choose_keys("action_key", actions, usual, arrays.files, first)
            self.state_names, self.action_names = (
                arrays[listed].astype(str).tolist()
                if listed in arrays and not given
                else [n for k in keys for n in column_names(k, int(np.prod(arrays[k].shape[1:])))]
                for listed, given, keys in (
                    ("state_names", states, self._state_keys),
                    ("action_names", actions, self._action_keys),
                )
            )
            self.fps = float(arrays["fps"]) if "fps" in arrays else None
        self._videos = self._find_videos(self._name(first))
        self.cameras = {}
        for camera in self._videos:
            with reading(path := self._video(0, camera)):
                self.cameras[camera] = video_size(path)

    def label(self, episode: int) -> str:
        return self._name(self._files[episode])

    def read_episodes(self, episodes: Sequence[int]) -> list[Episode]:
        return [self._read(self._files[episode]) for episode in episodes]

    def check_frames(self, episode: int, camera: str, rows: int) -> None:
        with reading(path := self._video(episode, camera)):
            check_count(path, len(video_times(path)), rows)

    def read_frames(self, episode: int, camera: str, rows: Sequence[int]) -> Array:
        with reading(path := self._video(episode, camera)):
            return read_video_at(path, _times(path, path.stat().st_mtime_ns)[list(rows)].tolist())

    def files(self, episode: int) -> list[Path]:
        return [self._files[episode], *(self._video(episode, camera) for camera in self._videos)]

    def _read(self, path: Path) -> Episode:
        with reading(path), np.load(path) as arrays:
            actions = side_by_side([arrays[key] for key in self._action_keys], 0)
            states = side_by_side([arrays[key] for key in self._state_keys], len(actions))
            text = next((arrays[key] for key in _TEXTS if key in arrays), np.array("")).ravel()
            texts = np.char.decode(text, "utf-8") if text.dtype.kind == "S" else text.astype(str)
            if len(texts) not in (1, len(states)):
                raise UsageError(f"{path} has {len(texts)} instructions and {len(states)} states")
            each = np.broadcast_to(texts, len(states)).tolist()
            return checked_episode(self, str(path), states, actions, each)

    def _name(self, path: Path) -> str:
        return path.parent.name if self._nested else path.stem

    def _video(self, episode: int, camera: str) -> Path:
        before, after = self._videos[camera]
        return self._root / f"{before}{self.label(episode)}{after}"

    def _find_videos(self, name: str) -> dict[str, tuple[str, str]]:
        """What stands before and after an episode's name in the path of each camera's video."""
        longer = [n for n in map(self._name, self._files) if n.startswith(name) and n != name]
        stem, found = glob.escape(name), {}
        for pattern in (f"{stem}*", f"{stem}/*", f"*/{stem}.*"):
            for path in sorted(self._root.glob(pattern)):
                relative = path.relative_to(self._root).as_posix()
                shape = rf"((.+)/)?{re.escape(name)}((?:[._/-](.+))?{_VIDEO})"
                if (match := re.fullmatch(shape, relative)) and not relative.startswith((*longer,)):
                    found[match[4] or match[2] or "main"] = match[1] or "", match[3]
        return found


@functools.lru_cache(maxsize=256)
def _times(path: Path, modified: int) -> Array:
    """Frame i belongs to row i, whatever the video's own rate."""
    return video_times(path)
