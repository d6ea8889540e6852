"""Clips: a video, or a folder of numbered images, for each branch of each context."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs
import numpy as np

from wamprobe_core import Array
from wamprobe_core.plugin import sha256_of

from ._disk import blame_file, check_one_start, first_number
from ._images import image_is_lossy, image_series, read_image
from ._video import frame_durations, read_video, video_is_lossy

_GIF_TICK_FRACTIONS = 30


@attrs.frozen
class StoredClip:
    """One branch: a video, or a folder with its `images` in order."""

    path: Path
    frames: Sequence[int]
    """The stored frame that each step shows."""
    images: tuple[str, ...] = ()

    @property
    def files(self) -> list[Path]:
        return [self.path / name for name in self.images] or [self.path]

    def is_lossy(self) -> bool:
        return any(map(image_is_lossy if self.images else video_is_lossy, self.files))

    def read(self, steps: range) -> Iterator[Array]:
        """The frames [H,W,3] of these steps."""
        if self.images:
            return (read_image(self.path / self.images[step]) for step in steps)
        return read_video(self.path, [self.frames[step] for step in steps])


@attrs.frozen
class ClipFolder:
    """One camera's clips: for each context id, its branches in order."""

    label: str
    clips: dict[str, list[StoredClip]]

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for context, clips in self.clips.items():
            for clip in clips:
                with blame_file(clip.path):
                    digest.update(repr((context, *map(sha256_of, clip.files))).encode())
        return digest.hexdigest()

    def is_lossy(self) -> bool:
        return any(clip.is_lossy() for clips in self.clips.values() for clip in clips)


def open_clips(label: str, contexts: dict[str, list[Path]], steps: int | None) -> ClipFolder:
    """Count the frames of these videos and folders. `steps` is their expected length, if known."""
    clips, gifs = {}, {}
    starts: dict[int, object] = {}
    for path in (path for paths in contexts.values() for path in paths):
        if path.is_dir():
            images = image_series(path)
            starts[first_number([image.stem for image in images], "frame", path)] = path
            clips[path] = StoredClip(
                path, range(len(images)), tuple(image.name for image in images)
            )
            continue
        durations = frame_durations(path)
        clips[path] = StoredClip(path, range(len(durations)))
        if path.suffix.lower() == ".gif":
            gifs[path] = durations
    check_one_start(starts, "frames")
    for path, repeats in zip(gifs, _unmerged(list(gifs.values()), steps), strict=True):
        clips[path] = StoredClip(path, np.arange(len(repeats)).repeat(repeats).tolist())
    return ClipFolder(label, {name: [clips[p] for p in paths] for name, paths in contexts.items()})


def _unmerged(gifs: list[list[int]], steps: int | None) -> list[Array]:
    """For how many steps each frame stands, from its duration in hundredths of a second.

    A GIF writer merges equal frames, adds up their durations and rounds the sum down. The time
    per step is the one that explains every duration and gives all clips the same length.
    """
    moving = [np.array(durations) for durations in gifs if len(durations) > 1]
    as_stored = [np.ones(len(durations), int) for durations in moving]
    counts = set(map(len, moving))
    repeats = as_stored
    if len(counts) > 1 or (counts and steps and max(counts) < steps):
        shortest = max(1, min(durations.min() for durations in moving))
        for tick in shortest + np.arange(_GIF_TICK_FRACTIONS) / _GIF_TICK_FRACTIONS:
            tried = [np.ceil(durations / tick - 1e-6).astype(int) for durations in moving]
            explains = np.array_equal(np.floor(np.hstack(tried) * tick + 1e-6), np.hstack(moving))
            if explains and len({each.sum() for each in tried}) == 1:
                repeats = tried
                break
    # A clip of one frame is the same at any length.
    length = max((int(each.sum()) for each in repeats), default=steps or 1)
    remaining = iter(repeats)
    return [next(remaining) if len(durations) > 1 else np.array([length]) for durations in gifs]
