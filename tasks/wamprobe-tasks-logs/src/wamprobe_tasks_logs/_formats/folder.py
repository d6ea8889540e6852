"""A plain folder, with one `.npz` or `.json` file and one video per camera for each episode."""

import contextlib
import glob
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_files import natural_order, read_video_at, video_size

from .dataset import Dataset, Episode, checked_episode, frame_times, reading, surplus_frames

_VIDEO = r"\.(?i:mp4|m4v|mov|mkv|webm|avi)"
_STATES = ("state", "states", "observation.state", "observation", "observations", "obs", "proprio")
_TEXTS = ("instruction", "task", "language_instruction", "texts")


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
            raise UsageError(
                f"a folder in {root} holds several {first.suffix} files; name that folder"
            )
        with _arrays(first) as arrays:
            numbers = (key for key in arrays if key != "fps" and arrays[key].dtype.kind in "fiub")
            widths = {key: math.prod(arrays[key].shape[1:]) for key in numbers if arrays[key].ndim}
            self.choose_keys(first, widths, (states, _STATES), (actions, ("action", "actions")))
            if "state_names" in arrays and not states:
                self.state_names = arrays["state_names"].astype(str).tolist()
            if "action_names" in arrays and not actions:
                self.action_names = arrays["action_names"].astype(str).tolist()
        self._videos = self._find_videos(self._name(first))
        self.cameras = {}
        for camera in self._videos:
            with reading(path := self._video(0, camera)):
                self.cameras[camera] = video_size(path)

    def label(self, episode: int) -> str:
        return self._name(self._files[episode])

    def read_episodes(self, episodes: Sequence[int]) -> list[Episode]:
        return [self._read(self._files[episode]) for episode in episodes]

    def check_frames(self, episode: int, camera: str, rows: int) -> int:
        with reading(path := self._video(episode, camera)):
            return surplus_frames(path, len(frame_times(path)), rows)

    def read_frames(self, episode: int, camera: str, rows: Sequence[int]) -> Array:
        """Frame i belongs to row i, whatever the video's own rate."""
        with reading(path := self._video(episode, camera)):
            return read_video_at(path, frame_times(path)[list(rows)].tolist())

    def files(self, episode: int) -> list[Path]:
        return [self._files[episode], *(self._video(episode, camera) for camera in self._videos)]

    def _read(self, path: Path) -> Episode:
        with _arrays(path) as arrays:
            states, actions = self.vectors(arrays.__getitem__)
            text = next((arrays[key] for key in _TEXTS if key in arrays), np.array("")).ravel()
            texts = np.char.decode(text, "utf-8") if text.dtype.kind == "S" else text.astype(str)
            if len(texts) not in (1, len(states)):
                raise UsageError(f"{path} has {len(texts)} instructions and {len(states)} states")
            each = np.broadcast_to(texts, len(states)).tolist()
            fps = arrays["fps"].item() if "fps" in arrays else 0
            times = np.arange(len(states)) / fps if fps > 0 else None
            return checked_episode(self, str(path), states, actions, each, times)

    def _name(self, path: Path) -> str:
        return path.parent.name if self._nested else path.stem

    def _video(self, episode: int, camera: str) -> Path:
        before, after = self._videos[camera]
        return self._root / f"{before}{self.label(episode)}{after}"

    def _find_videos(self, name: str) -> dict[str, tuple[str, str]]:
        """For each camera, the text before and after an episode's name in its video's path."""
        names, stem, found = set(map(self._name, self._files)), glob.escape(name), {}
        longer = tuple(other for other in names if other.startswith(name) and other != name)
        for pattern in (f"{stem}*", f"{stem}/*", f"*/{stem}.*"):
            for path in sorted(self._root.glob(pattern)):
                relative = path.relative_to(self._root).as_posix()
                shape = rf"((.+)/)??{re.escape(name)}((?:[._/-](.+))?{_VIDEO})"
                match = re.fullmatch(shape, relative)
                # A folder that is named like an episode holds that episode's videos.
                if match and match[2] not in names and not relative.startswith(longer):
                    found[match[4] or match[2] or "main"] = match[1] or "", match[3]
        return found


@contextlib.contextmanager
def _arrays(path: Path) -> Iterator[Mapping[str, Array]]:
    """The arrays of an `.npz` file, or the lists and texts of a JSON object."""
    with reading(path):
        if path.suffix == ".npz":
            with np.load(path) as arrays:
                yield arrays
        else:
            yield {k: np.array(v) for k, v in dict(json.loads(path.read_bytes())).items()}
