"""A set of files by key: one `.npz`, or a folder of `.npy` files and clips."""

import difflib
import functools
import hashlib
import json
import zipfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from wamprobe import UsageError

from ._clips import ClipFolder, entries, find_clips, is_stray
from ._ids import read_ids
from ._npy import StoredArray, reading

TRUTH_KEYS = (
    *("initial_state", "states", "initial_frame", "frames", "latents", "actions", "returns"),
    *("noop", "context_ids", "action_names"),
)
TASK_KEYS = ("goal",)
"""Further truth, which means something only with the task that exported it."""
LABEL_KEYS = ("context_ids", "action_names", "actions")
"""They say which context and branch a prediction is of."""
PREDICTION_KEYS = ("states", "frames", "latents", "scores", *LABEL_KEYS)
_BY_CAMERA = ("frames", "initial_frame")
_EXPORTED_KEYS = (*TRUTH_KEYS, *TASK_KEYS, "observations", "success", "seeds")
_OTHER_WORDS_FOR_IDS = ("id", "ids", "context", "contexts", "episode_id", "episode_ids")


def split_key(name: str) -> tuple[str, str]:
    """The key in lower case, and the camera as written ("" for the main one)."""
    key, _, camera = name.strip().partition(".")
    return key.lower(), camera


def combined(*parts: object) -> str:
    """One SHA-256 for several digests and settings."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class FileSet:
    """Only the headers are read here. `ignored` names what is there but means nothing to us."""

    def __init__(self, path: Path, keys: Collection[str]) -> None:
        self.path = path
        self.arrays: dict[str, StoredArray] = {}
        self.clips: dict[str, ClipFolder] = {}
        self.ignored: list[str] = []
        for name, file, member in _listing(path):
            key, camera = split_key(name)
            if key in keys and (not camera or key in _BY_CAMERA):
                self.arrays[self._vacant(key, camera)] = StoredArray(file, member)
            elif camera or key not in _EXPORTED_KEYS:
                self.ignored.append(name)
        if path.is_dir():
            self._add_clips()
        self._refuse_misspelt([key for key in keys if key not in self.sources])

    @property
    def sources(self) -> dict[str, StoredArray | ClipFolder]:
        return {**self.arrays, **self.clips}

    @functools.cached_property
    def ids(self) -> list[str] | None:
        """The context of each row of the arrays."""
        return read_ids(self.arrays["context_ids"]) if "context_ids" in self.arrays else None

    def by_camera(self, key: str, cameras: Sequence[str]) -> dict[str, StoredArray | ClipFolder]:
        """`key` is the first of `cameras`, and `key.<camera>` any of them, in any letter case."""
        found: dict[str, StoredArray | ClipFolder] = {}
        for name, source in self.sources.items():
            if split_key(name)[0] != key or not cameras:
                continue
            written = split_key(name)[1] or cameras[0]
            camera = next((c for c in cameras if c.casefold() == written.casefold()), None)
            if camera is None:
                raise UsageError(
                    f"{source.label} is of the camera {written!r}, and the truth has frames of: "
                    f"{', '.join(cameras)}"
                )
            if camera in found:
                raise UsageError(f"{found[camera].label} and {source.label} are of one camera")
            found[camera] = source
        return {camera: found[camera] for camera in cameras if camera in found}

    def advice(self) -> str:
        """For a set in which nothing was found."""
        inside = entries(self.path) if self.path.is_dir() else []
        if archives := [str(path) for path in inside if path.suffix.lower() == ".npz"]:
            return f"Name the archive itself: {' or '.join(archives[:3])}"
        if self.ignored:
            return (
                f"It has only {', '.join(map(repr, self.ignored))}. An array is known by its key "
                "or file name, so save it as frames.npy or with savez(frames=...), for example"
            )
        return (
            "Expected .npy arrays under those names, or <context id>/<branch>.mp4, or images in "
            "<context id>/<branch>/, where <branch> is 0, 1, ... and not the action's name"
        )

    def digests(self) -> dict[str, str]:
        return {key: source.sha256() for key, source in sorted(self.sources.items())}

    def is_lossy(self) -> bool:
        return any(folder.is_lossy() for folder in self.clips.values())

    def close(self) -> None:
        for array in self.arrays.values():
            array.close()

    def _vacant(self, key: str, camera: str) -> str:
        name = f"{key}.{camera}" if camera else key
        if name in self.sources:
            raise UsageError(f"{self.path} holds {name} twice; keep one")
        return name

    def _add_clips(self) -> None:
        contexts = []
        for folder in filter(Path.is_dir, entries(self.path)):
            key, camera = split_key(folder.name)
            if key != "frames":
                contexts.append(folder)
            elif clips := find_clips(folder, list(filter(Path.is_dir, entries(folder)))):
                self.clips[self._vacant(key, camera)] = clips
        if clips := find_clips(self.path, contexts):
            self.clips[self._vacant("frames", "")] = clips

    def _refuse_misspelt(self, absent: list[str]) -> None:
        """Ids under another name would leave shuffled rows matched by position."""
        for name in self.ignored:
            close = difflib.get_close_matches(name.lower(), absent, n=1, cutoff=0.8)
            if name.lower() in _OTHER_WORDS_FOR_IDS and "context_ids" in absent:
                close = ["context_ids"]
            if close:
                raise UsageError(
                    f"{self.path} holds {name!r} but no {close[0]!r}; rename it if that is what "
                    "it is, and leave it out if not"
                )


def _listing(path: Path) -> Iterator[tuple[str, Path, zipfile.ZipInfo | None]]:
    if path.is_dir() or path.suffix.lower() == ".npy":
        for file in entries(path) if path.is_dir() else [path]:
            if file.suffix.lower() == ".npy":
                yield file.stem, file, None
        return
    if path.suffix.lower() not in (".npz", ".zip") and not zipfile.is_zipfile(path):
        raise UsageError(
            f"{path} is no set of arrays; expected a .npz file, or a folder of .npy files or clips"
        )
    with reading(path), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    for member in members:
        name = PurePosixPath(member.filename)
        if name.suffix.lower() == ".npy" and not any(map(is_stray, name.parts)):
            yield name.stem, path, member
