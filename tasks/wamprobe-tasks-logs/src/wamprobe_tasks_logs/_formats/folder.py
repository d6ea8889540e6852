"""A plain folder, with one `.npz` or `.json` file and one video per camera for each episode."""

import glob
import json
import math
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from wamprobe_core import UsageError
from wamprobe_files import blame_file, natural_order, video_size, video_times

from .dataset import Dataset, Episode, FrameReader, Keys, read_video_rows, spare_frames

_VIDEO = r"\.(?i:mp4|m4v|mov|mkv|webm|avi)"
_VIDEO_ENTRY = re.compile(rb"stsd.{12}(?:avc1|hvc1|hev1|av01|vp09).{24}(.{4})", re.DOTALL)
_IDENTITY = struct.pack(">9I", 2**16, 0, 0, 0, 2**16, 0, 0, 0, 2**30)
"""The display matrix of an upright MP4 track. The size at which it is shown follows it."""
_STATES = ("state", "states", "observation.state", "observation", "observations", "obs", "proprio")
_TEXTS = ("instruction", "task", "language_instruction", "texts")


class Folder(Dataset):
    """`NAME.npz` beside `NAME.CAMERA.mp4` or `CAMERA/NAME.mp4`; or a folder per episode."""

    format = "a folder of .npz files"

    def __init__(self, root: Path, files: Sequence[Path], keys: Keys) -> None:
        is_nested = files[0].parent != root
        named = {file.parent.name if is_nested else file.stem: file for file in files}
        self._root, self._files = root, named
        self.labels, self.numbers = sorted(named, key=natural_order), np.arange(len(named))
        first = self.data_file(0)
        if len(named) < len(files):
            raise UsageError(
                f"a folder in {root} holds several {first.suffix} files; name that folder"
            )
        with blame_file(first), _arrays(first) as arrays:
            numbers = (key for key in arrays if key != "fps" and arrays[key].dtype.kind in "fiub")
            widths = {key: math.prod(arrays[key].shape[1:]) for key in numbers if arrays[key].ndim}
            self.choose_keys(first, widths, keys, (_STATES, ("action", "actions")))
            if "state_names" in arrays and not keys[0]:
                self.state_names = arrays["state_names"].astype(str).tolist()
            if "action_names" in arrays and not keys[1]:
                self.action_names = arrays["action_names"].astype(str).tolist()
        self._videos = self._find_videos(self.labels[0])
        self.cameras = {}
        for camera in self._videos:
            with blame_file(path := self._video(0, camera)):
                self.cameras[camera] = _declared_size(path) or video_size(path)

    def data_file(self, episode: int) -> Path:
        return self._files[self.labels[episode]]

    def video_files(self, episode: int) -> list[Path]:
        return [self._video(episode, camera) for camera in self._videos]

    def read_file(self, path: Path, episodes: Sequence[int]) -> Iterator[Episode]:
        with _arrays(path) as arrays:
            text = next((arrays[key] for key in _TEXTS if key in arrays), np.array("")).ravel()
            texts = np.char.decode(text, "utf-8") if text.dtype.kind == "S" else text.astype(str)
            episode = self.checked(episodes[0], arrays, texts.tolist())
            fps = arrays["fps"].item() if "fps" in arrays else 0
        yield attrs.evolve(episode, times=np.arange(len(episode.states)) / fps if fps > 0 else None)

    def open_frames(self, episode: Episode, camera: str) -> tuple[FrameReader, int]:
        """Frame i belongs to row i, whatever the video's own rate."""
        times = video_times(path := self._video(episode.index, camera))
        return partial(read_video_rows, path, times), spare_frames(path, len(times), episode)

    def _video(self, episode: int, camera: str) -> Path:
        before, after = self._videos[camera]
        return self._root / f"{before}{self.labels[episode]}{after}"

    def _find_videos(self, name: str) -> dict[str, tuple[str, str]]:
        """For each camera, the text before and after an episode's name in its video's path."""
        names, stem, found = set(self.labels), glob.escape(name), {}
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


def _declared_size(path: Path) -> tuple[int, int] | None:
    """The height and the width in the header of an MP4 that needs no turning or scaling.

    This spares a run without frames the 60 ms that importing PyAV takes.
    """
    with path.open("rb") as file:
        while len(head := file.read(8)) == 8 and (length := int.from_bytes(head[:4]) - 8) >= 0:
            if head[4:] != b"moov":
                file.seek(length, 1)
            elif match := _VIDEO_ENTRY.search(header := file.read(length)):
                width, height = struct.unpack(">2H", match[1])
                shown = _IDENTITY + struct.pack(">4H", width, 0, height, 0)
                return (height, width) if shown in header else None
    return None


def _arrays(path: Path) -> Any:
    """Open the arrays of an `.npz` file, or the lists and texts of a JSON object, for `with`."""
    if path.suffix == ".npz":
        return np.load(path)
    return nullcontext({k: np.array(v) for k, v in dict(json.loads(path.read_bytes())).items()})
