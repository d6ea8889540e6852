"""A set of arrays and clips by key: one file, or a folder."""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from wamprobe_core import UsageError

from ._arrays import InMemory, Stacked, StoredArray
from ._clips import ClipFolder, open_clips
from ._disk import close_kept_files
from ._formats import Member, members
from ._ids import match_ids, read_ids
from ._keys import (
    EXPORTED_KEYS,
    FUTURE_KEYS,
    PER_CONTEXT_KEYS,
    PER_STEP_KEYS,
    as_key,
    base_key,
    count_branches,
    key_by_shape,
    refuse_misspelt,
    split_key,
    with_one_branch,
)
from ._places import Arranged, KnownIds, arrange
from ._scattered import Sorter, is_clip, walk
from ._shapes import read_names

_NAMED_STRAYS = 8


def combined(*parts: object) -> str:
    """One SHA-256 for several digests and settings."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@attrs.frozen(kw_only=True)
class Expected:
    """What is known of a set before it is read. The truth says all of it for predictions."""

    branches: int | None = None
    ids: Sequence[str] | None = None
    steps: int | None = None
    names: Callable[[int], list[str]] | None = None
    """The actions of the context at a position in `ids`."""
    step_shapes: Mapping[str, tuple[int, ...]] | None = None
    """For each true key, the shape of one step where it is known."""


class FileSet:
    """Finds a set's arrays and clips, of which only the headers are read here.

    `ids` gives the context of each row of the arrays, if the set says. `by_name` holds the keys
    whose branches were put in order by their file names.
    """

    def __init__(self, path: Path, keys: Collection[str], expected: Expected) -> None:
        self.path = path
        self.arrays: dict[str, StoredArray] = {}
        self.clips: dict[str, ClipFolder] = {}
        self.by_name: set[str] = set()
        self.notes: list[str] = []
        self._expected = expected
        found = list(walk(path)) if path.is_dir() else []
        self._clip_paths = [entry for entry in found if is_clip(entry[1])]
        self._files = [entry for entry in found if not is_clip(entry[1])]
        listed = self._take_named_files(keys) if path.is_dir() else _unwrapped(path, keys)
        self._unused = self._add_named(listed, keys)
        self.ids = read_ids(self.arrays["context_ids"]) if "context_ids" in self.arrays else None
        self._known_ids = expected.ids or self.ids or self._row_numbers()
        self._rows = {name: row for row, name in enumerate(self._known_ids or ())}
        self._known = KnownIds(self._known_ids) if self._known_ids else None
        self._add_scattered(keys)
        refuse_misspelt(path, self.ignored, [key for key in keys if key not in self.sources])
        self._add_lone_array()
        if (expected.branches or self._count_branches()) == 1:
            self.arrays = {key: with_one_branch(key, array) for key, array in self.arrays.items()}
        if ignored := self.ignored:
            more = ", ..." * (len(ignored) > _NAMED_STRAYS)
            self.notes.append(f"not read from {path}: {', '.join(ignored[:_NAMED_STRAYS])}{more}")

    @property
    def sources(self) -> dict[str, StoredArray | ClipFolder]:
        return {**self.arrays, **self.clips}

    @property
    def ignored(self) -> list[str]:
        """The names of what is there but is not read."""
        names = [parts[-1] for parts, _ in (*self._unused, *self._files, *self._clip_paths)]
        return list(dict.fromkeys(names))

    def by_camera(self, key: str, cameras: Sequence[str]) -> dict[str, str]:
        """Each camera's key. `key` is the first of `cameras`, and `key.<camera>` any of them."""
        found: dict[str, str] = {}
        for name, source in self.sources.items():
            if base_key(name) != key or not cameras:
                continue
            written = split_key(name)[1] or cameras[0]
            camera = next((c for c in cameras if c.casefold() == written.casefold()), None)
            if camera is None:
                raise UsageError(
                    f"{source.label} is of the camera {written!r}, and the truth has frames of: "
                    f"{', '.join(cameras)}"
                )
            if camera in found:
                other = self.sources[found[camera]]
                raise UsageError(f"{other.label} and {source.label} are of one camera")
            found[camera] = name
        return {camera: found[camera] for camera in cameras if camera in found}

    def advice(self) -> str:
        """What to tell the user about a set in which nothing was found."""
        if archives := [str(file) for _, file in self._files if file.suffix.lower() != ".npy"]:
            return f"Name the archive itself: {' or '.join(archives[:3])}"
        if ignored := self.ignored[:_NAMED_STRAYS]:
            return (
                f"It has only {', '.join(map(repr, ignored))}. An array is known by its key "
                "or file name, so save it as frames.npy or with savez(frames=...), for example"
            )
        return (
            "Expected arrays under those names, or <context id>/<branch>.mp4, or numbered images "
            "in <context id>/<branch>/"
        )

    def digests(self) -> dict[str, str]:
        return {key: source.sha256() for key, source in sorted(self.sources.items())}

    def is_lossy(self) -> bool:
        return any(folder.is_lossy() for folder in self.clips.values())

    def close(self) -> None:
        for array in self.arrays.values():
            array.close()
        close_kept_files()

    def _vacant(self, key: str) -> str:
        if key in self.sources:
            raise UsageError(f"{self.path} holds {key} twice; keep one")
        return key

    def _holds_futures(self) -> bool:
        return any(base_key(key) in FUTURE_KEYS for key in self.sources)

    def _take_named_files(self, keys: Collection[str]) -> list[Member]:
        """The folder's files that hold one array and are named by its key. A `.npy` file wins."""
        named = [(p, f) for p, f in self._files if len(p) == 1 and as_key(p[0], keys)]
        plain = {parts for parts, file in named if file.suffix.lower() == ".npy"}
        listed: list[Member] = []
        taken = set()
        for parts, file in named:
            wins = file.suffix.lower() == ".npy" or parts not in plain
            if wins and len(inside := members(file)) == 1:
                listed.append((parts, inside[0][1]))
                taken.add(file)
        self._files = [
            (parts, file)
            for parts, file in self._files
            if file not in taken and (as_key(parts[-1], keys) or not _is_exported(parts))
        ]
        return listed

    def _add_named(self, listed: list[Member], keys: Collection[str]) -> list[Member]:
        """Add the arrays that are named by a key alone, and return the others."""
        others = []
        for parts, opener in listed:
            if len(parts) == 1 and (key := as_key(parts[0], keys)):
                self.arrays[self._vacant(key)] = opener()
            elif not _is_exported(parts):
                others.append((parts, opener))
        return others

    def _row_numbers(self) -> list[str] | None:
        counts = [a.shape[0] for key, a in self.arrays.items() if a.shape and key != "action_names"]
        return list(map(str, range(counts[0]))) if counts else None

    def _add_scattered(self, keys: Collection[str]) -> None:
        # True arrays without ids must not lose the clips that are named in another way.
        is_unmatched = not self._expected.ids and len(self._clip_paths) >= len(self._rows)
        only_known = self._holds_futures() and not is_unmatched
        sorter = Sorter(keys, self._known, only_known, self._expected.branches)
        for key, clips in sorter.clips(self._clip_paths).items():
            label = self.path / key if (self.path / key).is_dir() else self.path
            if (arranged := self._arrange(key, str(label), clips)).contexts:
                folder = open_clips(str(label), arranged.contexts, self._expected.steps)
                self.clips[self._vacant(key)] = folder
                used = {path for paths in arranged.contexts.values() for path in paths}
                self._clip_paths = [entry for entry in self._clip_paths if entry[1] not in used]
        sorter = attrs.evolve(sorter, only_known=self._holds_futures())
        by_key = sorter.arrays(self._files, self._unused)
        unnamed = by_key.pop("", [])
        by_key = {key: items for key, items in by_key.items() if key not in self.arrays}
        by_position = self.ids is None and bool(self.arrays)
        for key, items in by_key.items():
            self.arrays[self._vacant(key)] = self._stack(key, items, by_position)
        is_used = bool(by_key)
        if unnamed and not self._holds_futures():
            is_used |= self._add_by_shape(self._stack("", unnamed, by_position))
            unnamed = []
        if is_used:
            self._files, self._unused = [], [(place, opener) for place, opener in unnamed]

    def _arrange(self, key: str, label: str, items: Sequence[tuple[tuple[str, ...], Any]]) -> Any:
        arranged: Arranged[Any] = arrange(label, items, self._names_of)
        if arranged.by_branch and not self._known and not self._expected.branches:
            first, branches = next(iter(arranged.contexts.items()), ("", []))
            if len(branches) > 1 and self.path.is_dir() and not (self.path / first).exists():
                self.notes.append(
                    f"the files in {label} are taken as {len(branches)} branches of each context; "
                    "follow the path with ,branches=1 if each is a recording of its own"
                )
        if arranged.names and self._expected.names:
            self.by_name.add(key)
        elif arranged.names and "action_names" not in self.arrays:
            self._adopt_names(label, arranged)
        return arranged

    def _names_of(self, written: str) -> list[str] | None:
        context = self._known.find(written) if self._known else None
        if context is not None and self._expected.names:
            return self._expected.names(self._rows[context])
        if context is not None and (names := self.arrays.get("action_names")):
            return list(read_names(names, np.array([self._rows[context]]))[0])
        return None

    def _adopt_names(self, label: str, arranged: "Arranged[Any]") -> None:
        """True branches that are named by their actions give the truth its `action_names`."""
        counts = {len(arranged.names.get(context, ())) for context in arranged.contexts}
        if set(self.arrays) - {"context_ids"} or len(counts) > 1:
            raise UsageError(
                f"{label} names some branches by words. Number them all from 0, or add "
                "action_names.npy, to say which branch of the other files each belongs to"
            )
        contexts = list(arranged.contexts)
        self.ids = self.ids or contexts
        rows = match_ids(contexts, self.ids, len(self.ids), label)
        names = np.array([arranged.names[contexts[row]] for row in rows])
        self.arrays["action_names"] = InMemory(label, names)

    def _stack(self, key: str, items: Sequence[Any], by_position: bool) -> StoredArray:
        """One array from its parts, with its rows in the order of the set's other arrays."""
        arranged = self._arrange(key, str(self.path), items)
        label = f"{self.path} ({key})" if key else str(self.path)
        written, openers = list(arranged.contexts), list(arranged.contexts.values())
        if len(counts := set(map(len, openers))) != 1:
            raise UsageError(f"the contexts in {label} differ in their branches: {sorted(counts)}")
        order = self._known_ids if by_position else self.ids
        if order is None:
            self.ids = order = written
        rows = match_ids(written, order, len(order), label)
        by_branch = arranged.by_branch and base_key(key) not in PER_CONTEXT_KEYS
        parts = [[call() for call in openers[row][: None if by_branch else 1]] for row in rows]
        return Stacked(label, parts, by_branch, per_step=base_key(key) in ("", *PER_STEP_KEYS))

    def _add_lone_array(self) -> None:
        if self._holds_futures() or len(self._unused) + len(self._files) != 1:
            return
        if self._files and self._files[0][1].suffix.lower() != ".npy":
            return
        ((_, opener),) = self._unused or members(self._files[0][1])
        if not {"scores", "returns"} & set(self.arrays) and self._add_by_shape(opener()):
            self._unused, self._files = [], []

    def _add_by_shape(self, array: StoredArray) -> bool:
        key = key_by_shape(array.shape, self._expected.step_shapes, self._expected.branches)
        if key:
            self.arrays[self._vacant(key)] = array
            self.by_name |= {key} if "" in self.by_name else set()
            self.notes.append(f"{array.label} is taken to hold {key}, by its shape")
        return bool(key)

    def _count_branches(self) -> int | None:
        for folder in self.clips.values():
            return len(next(iter(folder.clips.values())))
        return count_branches(self.arrays)


def _is_exported(parts: tuple[str, ...]) -> bool:
    """Whether an export writes it, so that it needs no note when it is not read."""
    return len(parts) == 1 and parts[0].lower() in EXPORTED_KEYS


def _unwrapped(path: Path, keys: Collection[str]) -> list[Member]:
    """A file's arrays, without a group that holds them all. A bare array has the file's name."""
    listed = [(parts or (path.stem,), opener) for parts, opener in members(path)]
    while listed and min(len(parts) for parts, _ in listed) > 1:
        first = {parts[0] for parts, _ in listed}
        if len(first) > 1 or as_key(first.pop(), keys):
            break
        listed = [(parts[1:], opener) for parts, opener in listed]
    return listed
