"""Clips: a video, or a folder of numbered images, for each branch of each context."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs
import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import sha256_of

from ._arrays import Length, StoredArray
from ._disk import blame_file, check_one_start, first_number
from ._images import image_is_lossy, image_series, read_image, size_words
from ._video import frame_durations, read_video, video_is_lossy

_GIF_TICK_FRACTIONS = 30


@attrs.frozen
class _Clip:
    """One branch: a video, or a folder with its `images` in order."""

    path: Path
    frames: Sequence[int]
    """The stored frame that each step shows."""
    images: Sequence[str] = ()

    @property
    def files(self) -> list[Path]:
        return [self.path / name for name in self.images] or [self.path]

    def read(self, steps: range) -> Iterator[Array]:
        if self.images:
            return (read_image(self.path / self.images[step]) for step in steps)
        return read_video(self.path, [self.frames[step] for step in steps])


class Clips(StoredArray):
    """One camera's clips as frames [C,K,T,H,W,3]. `steps` is their expected length, if known."""

    is_decoded = True

    def __init__(self, paths: dict[str, list[Path]], steps: int | None) -> None:
        self.ids = list(paths)
        clips = _open_clips([path for row in paths.values() for path in row], steps)
        self._clips = [[clips[path] for path in row] for row in paths.values()]
        lengths = [Length(len(clip.frames), str(path)) for path, clip in clips.items()]
        self.uneven = min(lengths), max(lengths)
        (frame,) = self._clips[0][0].read(range(1))
        shape = len(paths), len(self._clips[0]), min(lengths).steps, *frame.shape
        super().__init__(lengths[0].label, shape, frame.dtype)

    def decode(self, row: int, branch: int, steps: range) -> Iterator[Array]:
        """The frames [H,W,3] of one clip at these steps."""
        clip = self._clips[row][branch]
        for frame in clip.read(steps):
            if frame.shape != self.shape[3:]:
                raise UsageError(
                    f"{clip.path} has frames of {size_words(frame.shape)}, and {self.label} starts "
                    f"with one of {size_words(self.shape[3:])}; all must have one size"
                )
            yield frame

    def take(self, rows: Array) -> Array:
        branches, steps = map(range, self.shape[1:3])
        return np.array([[list(self.decode(row, k, steps)) for k in branches] for row in rows])

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for context, clips in zip(self.ids or (), self._clips, strict=True):
            for clip in clips:
                with blame_file(clip.path):
                    digest.update(repr((context, *map(sha256_of, clip.files))).encode())
        return digest.hexdigest()

    def is_lossy(self) -> bool:
        clips = (clip for row in self._clips for clip in row)
        return any(any(map(image_is_lossy if c.images else video_is_lossy, c.files)) for c in clips)


def _open_clips(paths: list[Path], steps: int | None) -> dict[Path, _Clip]:
    """Count the frames of these videos and folders."""
    clips, gifs, starts = {}, {}, {}
    for path in paths:
        if path.is_dir():
            images = image_series(path)
            starts[first_number([image.stem for image in images], "frame", path)] = path
            clips[path] = _Clip(path, range(len(images)), [image.name for image in images])
        else:
            durations = frame_durations(path)
            clips[path] = _Clip(path, range(len(durations)))
            if path.suffix.lower() == ".gif":
                gifs[path] = np.array(durations)
    check_one_start(starts, "frames")
    repeats = _gif_repeats({path: each for path, each in gifs.items() if len(each) > 1}, steps)
    still = [max(map(np.sum, repeats.values()), default=steps or 1)]  # One frame fits any length.
    for path in gifs:
        clips[path] = _Clip(path, np.repeat(clips[path].frames, repeats.get(path, still)).tolist())
    return clips


def _gif_repeats(gifs: dict[Path, Array], steps: int | None) -> dict[Path, Array]:
    """For how many steps each frame stands, from its duration in hundredths of a second.

    A GIF writer merges equal frames, adds up their durations and rounds the sum down. The time
    per step is the one that explains every duration and gives all clips the same length.
    """
    counts = set(map(len, gifs.values()))
    if len(counts) > 1 or (counts and steps and max(counts) < steps):
        stored = np.hstack(list(gifs.values()))
        for tick in max(1, stored.min()) + np.arange(_GIF_TICK_FRACTIONS) / _GIF_TICK_FRACTIONS:
            tried = {path: np.ceil(each / tick - 1e-6).astype(int) for path, each in gifs.items()}
            written = np.floor(np.hstack(list(tried.values())) * tick + 1e-6)
            if (written == stored).all() and len(set(map(np.sum, tried.values()))) == 1:
                return tried
    return {path: np.ones_like(durations) for path, durations in gifs.items()}
