"""Frames as `<context id>/<branch>.mp4` or `<context id>/<branch>/<numbered images>`."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import attrs

from wamprobe import Array, UsageError
from wamprobe.plugin import sha256_of

from ._ids import natural_order
from ._media import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    image_is_lossy,
    read_image,
    read_video,
    video_is_lossy,
)
from ._npy import reading


def is_stray(name: str) -> bool:
    """Left by a file manager, a notebook or an archiver."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__")


def entries(folder: Path) -> list[Path]:
    with reading(folder):
        return sorted(path for path in folder.iterdir() if not is_stray(path.name))


@attrs.frozen
class Clip:
    """One branch: a video, or a folder with its `images` in order, numbered from `start`."""

    path: Path
    images: tuple[str, ...] = ()
    start: int = 0

    @property
    def files(self) -> list[Path]:
        return [self.path / name for name in self.images] or [self.path]

    def is_lossy(self) -> bool:
        return any(map(image_is_lossy if self.images else video_is_lossy, self.files))

    def read(self, picked: range) -> tuple[list[Array], int]:
        """Those of the `picked` frames [H,W,3] that exist, and the clip's length."""
        if not self.images:
            return read_video(self.path, picked)
        files = self.files
        return [read_image(files[step]) for step in picked if step < len(files)], len(files)


@attrs.frozen
class ClipFolder:
    """One camera's clips: for each context id, its branches in order."""

    label: str
    clips: dict[str, list[Clip]]

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for context, clips in self.clips.items():
            for clip in clips:
                with reading(clip.path):
                    digest.update(repr((context, *map(sha256_of, clip.files))).encode())
        return digest.hexdigest()

    def is_lossy(self) -> bool:
        return any(clip.is_lossy() for clips in self.clips.values() for clip in clips)


def find_clips(label: Path, folders: Sequence[Path]) -> ClipFolder | None:
    """The clips in these context folders. One that holds no clip is no context."""
    contexts, branch_starts = {}, {}
    for folder in sorted(folders, key=lambda path: natural_order(path.name)):
        if found := {path: clip for path in entries(folder) if (clip := _clip(path))}:
            ordered, start = _in_order(list(found), "branch")
            contexts[folder.name] = [found[path] for path in ordered]
            branch_starts[start] = folder
    frame_starts = {c.start: c.path for clips in contexts.values() for c in clips if c.images}
    for what, starts in (("branches", branch_starts), ("frames", frame_starts)):
        if len(starts) > 1:
            raise UsageError(
                f"the {what} in {starts[1]} are numbered from 1, and those in {starts[0]} from 0; "
                "is one missing?"
            )
    return ClipFolder(str(label), contexts) if contexts else None


def _clip(path: Path) -> Clip | None:
    if not path.is_dir():
        return Clip(path) if _is_numbered(path, VIDEO_SUFFIXES) else None
    images = [image for image in entries(path) if _is_numbered(image, IMAGE_SUFFIXES)]
    if not images or not re.search("[0-9]", path.name):
        return None
    ordered, start = _in_order(images, "frame")
    return Clip(path, tuple(image.name for image in ordered), start)


def _is_numbered(path: Path, suffixes: Sequence[str]) -> bool:
    return path.suffix.lower() in suffixes and bool(re.search("[0-9]", path.stem))


def _in_order(paths: Sequence[Path], what: str) -> tuple[list[Path], int]:
    """Sorted by the one number in which the names differ, and the first such number."""
    folder = paths[0].parent
    parts = [natural_order(path.stem if _has_media_suffix(path) else path.name) for path in paths]
    for path, fields in zip(paths, parts, strict=True):
        if fields[::2] != parts[0][::2]:
            raise UsageError(
                f"{folder} mixes names such as {paths[0].name} and {path.name}; "
                f"keep one file or folder per {what} there, named by its index: 0, 1, ..."
            )
    columns = list(zip(*(map(int, fields[1::2]) for fields in parts), strict=True))
    varying = [column for column in columns if len(set(column)) > 1] or columns[-1:]
    if len(varying) > 1:
        raise UsageError(f"the names in {folder} count in two places; number them by {what} alone")
    numbered = sorted(zip(varying[0], paths, strict=True))
    start = min(numbered[0][0], 1)
    for expected, (number, path) in enumerate(numbered, start):
        if number < expected:
            raise UsageError(f"{folder} holds {what} {number} twice, once as {path.name}")
        if number > expected:
            raise UsageError(f"{folder} has a gap: {what} {expected} is missing before {path.name}")
    return [path for _, path in numbered], start


def _has_media_suffix(path: Path) -> bool:
    return path.suffix.lower() in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES)
