"""A set of arrays and clips by key: one file, or a folder."""

import functools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import attrs
import numpy as np

from wamprobe_core import UsageError

from ._arrays import Indexed, InMemory, Stacked, StoredArray
from ._clips import ClipFolder, open_clips
from ._disk import check_one_start, close_kept_files
from ._ids import match_ids, read_ids, read_names, unpadded
from ._keys import (
    FUTURE_KEYS,
    LABEL_KEYS,
    PER_BRANCH_KEYS,
    PER_STEP_KEYS,
    base_key,
    count_branches,
    has_branches,
    key_by_shape,
    refuse_misspelt,
    split_key,
    with_one_branch,
)
from ._layouts import (
    Entry,
    context_pattern,
    find_entries,
    match_layout,
    named_contexts,
    order_branches,
)

_NAMED_STRAYS = 8


@attrs.frozen(kw_only=True)
class Expected:
    """What is known of a set before it is read. For predictions, it comes from the truth."""

    branches: int | None = None
    ids: Sequence[str] | None = None
    steps: int | None = None
    names: Callable[[int], list[str]] | None = None
    """Gives the action names of the context at a position in `ids`."""
    step_shapes: Mapping[str, tuple[int, ...]] | None = None
    """For each true key, the shape of one step where it is known."""
    sample: int = 0
    samples: int = 1
    """Above 1, the predicted arrays have an axis of samples, and only `sample` is read."""


class FileSet:
    """Finds a set's arrays and clips, of which only the headers are read here.

    `ids` gives the context of each row of the arrays, if the set says. `by_name` holds the keys
    whose branches were put in order by their file names.
    """

    def __init__(self, path: Path, keys: Collection[str], expected: Expected) -> None:
        self.path, self._keys, self._expected = path, keys, expected
        self.arrays: dict[str, StoredArray] = {}
        self.clips: dict[str, ClipFolder] = {}
        self.by_name: set[str] = set()
        self.notes: list[str] = []
        self._unread = self._wanted(find_entries(path))
        self._add_whole_arrays()
        self.ids = read_ids(self.arrays["context_ids"]) if "context_ids" in self.arrays else None
        counts = [a.shape[0] for key, a in self.arrays.items() if a.shape and key != "action_names"]
        self._known = expected.ids or self.ids or list(map(str, range(max(counts, default=0))))
        self._add_parts()
        refuse_misspelt(path, self.ignored, [key for key in keys if key not in self.sources])
        self._add_lone_array()
        self.branches = expected.branches or self._count_branches()
        if self.branches == 1:
            self.arrays = {key: with_one_branch(key, array) for key, array in self.arrays.items()}
        if ignored := self.ignored:
            more = ", ..." * (len(ignored) > _NAMED_STRAYS)
            self.notes.append(f"not read from {path}: {', '.join(ignored[:_NAMED_STRAYS])}{more}")

    @property
    def sources(self) -> dict[str, StoredArray | ClipFolder]:
        return {**self.arrays, **self.clips}

    @property
    def ignored(self) -> list[str]:
        """The names of the files and arrays that are not read."""
        return list(dict.fromkeys(entry.parts[-1] for entry in self._unread))

    @functools.cached_property
    def digests(self) -> dict[str, str]:
        return {key: source.sha256() for key, source in sorted(self.sources.items())}

    def by_camera(self, key: str, cameras: Sequence[str]) -> dict[str, str]:
        """Each camera's key. `key` is the first of `cameras`, and `key.<camera>` any of them."""
        known = {camera.casefold(): camera for camera in cameras}
        found: dict[str, str] = {}
        for name in (name for name in self.sources if base_key(name) == key and cameras):
            written = split_key(name)[1] or cameras[0]
            if (camera := known.get(written.casefold())) is None or camera in found:
                raise UsageError(
                    f"{self.sources[name].label} is of the camera {written!r}; expected one "
                    f"{key} for each of the truth's cameras: {', '.join(cameras)}"
                )
            found[camera] = name
        return {camera: found[camera] for camera in cameras if camera in found}

    def lacks(self, what: str) -> UsageError:
        """The error for a set that holds no `what`."""
        has = f" It has only {', '.join(map(repr, self.ignored[:_NAMED_STRAYS]))}."
        return UsageError(
            f"{self.path} holds no {what}.{has * bool(self.ignored)} Expected an archive with "
            "those keys, or a folder of <key>.npy, <context>.npz, <context>/<branch>.mp4 or "
            "numbered images in <context>/<branch>/"
        )

    def has_branches(self, count: int) -> bool:
        clips = [len(row) for folder in self.clips.values() for row in folder.clips.values()]
        return count in clips or any(has_branches(*each, count) for each in self.arrays.items())

    def is_lossy(self) -> bool:
        return any(folder.is_lossy() for folder in self.clips.values())

    def close(self) -> None:
        for array in self.arrays.values():
            array.close()
        close_kept_files()

    def _wanted(self, entries: Sequence[Entry]) -> list[Entry]:
        """Leave out the other arrays that an export writes, which need no note."""
        return [entry for entry in entries if base_key(entry.key) in ("", *self._keys)]

    def _holds_futures(self) -> bool:
        return any(base_key(key) in FUTURE_KEYS for key in self.sources)

    def _mark_read(self, entries: Collection[Entry]) -> None:
        self._unread = [entry for entry in self._unread if entry not in entries]

    def _add_whole_arrays(self) -> None:
        """Add the arrays that are named by a key alone. A `.npy` file wins over other formats."""
        whole = [entry for entry in self._unread if not entry.place and not entry.is_clip]
        plain = {entry.key for entry in whole if entry.file.suffix.lower() == ".npy"}
        for entry in whole:
            if entry.key in plain and entry.file.suffix.lower() != ".npy":
                continue
            if entry.key in self.arrays:
                raise UsageError(f"{self.path} holds {entry.key} twice; keep one")
            self._add(entry.key, entry.open())
            self._mark_read([entry])

    def _add_parts(self) -> None:
        """Add the clips and arrays that are saved for each context or branch."""
        names = self._known
        if not self._holds_futures() and not self._naming(context_pattern(names)):
            names = named_contexts(self._unread, self._expected.branches)
        contexts = context_pattern(names)
        named = self._naming(contexts)  # Only these files are opened.
        parts = self._wanted([inner for entry in named for inner in entry.unpacked()])
        self._mark_read(set(named))
        self._unread += parts
        groups: dict[tuple[str, bool], list[Entry]] = {}
        for entry in parts:
            groups.setdefault((entry.key, entry.is_clip), []).append(entry)
        by_position = self.ids is None and bool(self.arrays)
        # Unnamed arrays come last, and arrays come before the clips of the same key.
        for key, are_clips in sorted(groups, key=lambda group: (not group[0], group[1])):
            is_stray = are_clips and base_key(key) != "frames"
            is_taken = key in self.sources if key else self._holds_futures()
            if is_stray or is_taken or key == "context_ids":
                continue
            if found := match_layout(groups[key, are_clips], contexts):
                self._add_key(key, found, are_clips, by_position)

    def _naming(self, contexts: str) -> list[Entry]:
        starts = re.compile(f"({contexts})($|[/_. -])").match
        return [entry for entry in self._unread if starts(entry.place)]

    def _add_key(
        self, key: str, found: dict[str, dict[str, Entry]], are_clips: bool, by_position: bool
    ) -> None:
        label = f"{self.path} ({key})" if key and not are_clips else str(self.path)
        by_branch = any("" not in branches for branches in found.values())
        ordered = {context: list(branches.values()) for context, branches in found.items()}
        if by_branch:
            ordered = self._in_branch_order(key, found)
        if are_clips:
            paths = {context: [each.file for each in row] for context, row in ordered.items()}
            self.clips[key] = open_clips(label, paths, self._expected.steps)
        else:
            # Its rows follow those of the set's other arrays.
            order = self._known if by_position else self.ids or list(ordered)
            self.ids = None if by_position else list(order)
            by_branch = by_branch and base_key(key) in ("", *PER_BRANCH_KEYS)
            rows = list(ordered.values())
            rows = [rows[row] for row in match_ids(list(ordered), order, len(order), label)]
            parts = [[each.open() for each in row[: None if by_branch else 1]] for row in rows]
            per_step = base_key(key) in ("", *PER_STEP_KEYS)
            if not self._add(key, Stacked(label, parts, by_branch, per_step)):
                return
        self._mark_read({entry for row in ordered.values() for entry in row})

    def _in_branch_order(
        self, key: str, found: dict[str, dict[str, Entry]]
    ) -> dict[str, list[Entry]]:
        rows = {unpadded(name): row for row, name in enumerate(self._known)}
        names, starts = {}, {}
        for context, branches in found.items():
            where, actions = f"{self.path}/{context}", self._actions(rows.get(unpadded(context)))
            names[context], start = order_branches(list(branches), actions, where)
            starts[start] = where
        check_one_start(starts, "branches")
        if None in starts and self._expected.names:
            self.by_name.add(key)
        elif None in starts and "action_names" not in self.arrays:
            self._adopt_names(names)
        first = next(iter(found))
        is_split = not any("/" in entry.place for entry in found[first].values())
        if is_split and not self._known and not self._expected.branches:
            self.notes.append(
                f"the files in {self.path} are taken as {len(names[first])} branches of each "
                "context; follow the path with ,branches=1 if each is a recording of its own"
            )
        return {context: [found[context][name] for name in names[context]] for context in found}

    def _actions(self, row: int | None) -> list[str] | None:
        if row is not None and self._expected.names:
            return self._expected.names(row)
        if row is not None and (names := self.arrays.get("action_names")):
            return list(read_names(names, np.array([row]))[0])
        return None

    def _adopt_names(self, names: dict[str, list[str]]) -> None:
        """True branches that are named by their actions give the truth its `action_names`."""
        if set(self.arrays) - {"context_ids"} or len(set(map(len, names.values()))) > 1:
            raise UsageError(
                f"{self.path} names some branches by words. Number them all from 0, or add "
                "action_names.npy, to say which branch of the other files each belongs to"
            )
        self.ids = self._known = self.ids or list(names)
        rows = match_ids(list(names), self.ids, len(self.ids), str(self.path))
        self.arrays["action_names"] = InMemory(str(self.path), np.array([*names.values()])[rows])

    def _add_lone_array(self) -> None:
        holds_results = self._holds_futures() or {"scores", "returns"} & self.arrays.keys()
        if holds_results or len(self._unread) != 1:
            return
        (entry,) = self._unread
        if (entry.opener or entry.file.suffix.lower() == ".npy") and self._add("", entry.open()):
            self._unread = []

    def _add(self, key: str, array: StoredArray) -> bool:
        """Add an array, which without a key must show by its shape what it is."""
        if self._expected.samples > 1 and key not in LABEL_KEYS:
            array = self._one_sample(array)
        if not key:
            key = key_by_shape(array.shape, self._expected.step_shapes, self._expected.branches)
            if not key or key in self.sources:
                return False
            self.by_name |= {key} if "" in self.by_name else set()
            self.notes.append(f"{array.label} is taken to hold {key}, by its shape")
        self.arrays[key] = array
        return True

    def _one_sample(self, array: StoredArray) -> StoredArray:
        count, branches = self._expected.samples, self._expected.branches
        if array.shape[1:3] in ((branches, count), (1, count)):
            return Indexed(array, slice(None), self._expected.sample)
        if array.shape[1:2] == (count,):
            return Indexed(array, self._expected.sample)
        raise UsageError(
            f"{array.label} has the shape {list(array.shape)}; expected [contexts, branches: "
            f"{branches}, samples: {count}, ...], or a folder with a file or folder for each seed"
        )

    def _count_branches(self) -> int:
        for folder in self.clips.values():
            return len(next(iter(folder.clips.values())))
        return count_branches(self.arrays)
