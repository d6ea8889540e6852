"""A set of arrays and clips by key: one file, or a folder."""

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from wamprobe_core import Array, UsageError

from . import _keys, _layouts
from ._arrays import InMemory, Stacked, StoredArray
from ._clips import Clips
from ._disk import check_one_start
from ._ids import match_ids, read_ids, read_names, unpadded
from ._keys import base_key
from ._layouts import Entry
from ._options import ReadOptions

if TYPE_CHECKING:
    from ._truth import Truth

_NAMED_FILES = 8


class FileSet:
    """Finds a set's arrays and clips, of which only the headers are read here.

    `ids` are its `context_ids`. `by_name` holds the keys whose branches were put in order by their
    file names.
    """

    def __init__(
        self,
        options: ReadOptions,
        keys: Collection[str] = _keys.PREDICTION_KEYS,
        truth: "Truth | None" = None,
        sample: int = 0,
    ) -> None:
        """Predictions are given their `truth`. Of an axis of samples, only `sample` is read."""
        self.path = path = options.path
        self._keys, self._truth, self._sample, self._samples = keys, truth, sample, options.samples
        given = [options.branches] if options.branches else []
        self._branch_counts = [truth.asked, truth.branches] if truth else given
        """The numbers of branches that it may have. The last is assumed if its shapes show none."""
        self.arrays: dict[str, StoredArray] = {}
        self.by_name: set[str] = set()
        self.notes: list[str] = []
        self._unread = self._wanted(_layouts.find_entries(path))
        self._add_whole_arrays()
        self.ids = read_ids(self.arrays["context_ids"]) if "context_ids" in self.arrays else None
        counts = [a.shape[0] for key, a in self.arrays.items() if a.shape and key != "action_names"]
        self._known = (truth or self).ids or list(map(str, range(max(counts, default=0))))
        self._add_parts()
        _keys.refuse_misspelt(path, self._ignored, [key for key in keys if key not in self.arrays])
        self._add_lone_array()
        self.branches = self._count_branches()
        if self.branches == 1:
            self.arrays = {key: _keys.with_one_branch(key, a) for key, a in self.arrays.items()}
        if ignored := self._ignored:
            more = ", ..." * (len(ignored) > _NAMED_FILES)
            self.notes.append(f"not read from {path}: {', '.join(ignored[:_NAMED_FILES])}{more}")

    @property
    def clips(self) -> list[Clips]:
        return [array for array in self.arrays.values() if isinstance(array, Clips)]

    @functools.cached_property
    def is_lossy(self) -> bool:
        return any(clips.is_lossy() for clips in self.clips)

    def checked_rows(self, key: str, ids: Sequence[str], count: int) -> Array:
        """Check the shape of the array `key`, and find its row for the first `count` of `ids`."""
        array = self.arrays[key]
        if own := array.ids or self.ids:
            rows, total = match_ids(own, ids, count, str(self.path)), len(own)
        else:
            rows, total = np.arange(count), count if array.shape[:1] == (count,) else len(ids)
        if axes := _keys.AXES.get(base_key(key)):
            array.check_shape(axes, {"contexts": total, "branches": self.branches})
        if key == "action_names" and array.shape not in ((total, self.branches), (self.branches,)):
            raise array.wrong_shape(f"names [contexts: {total}, branches: {self.branches}]")
        if key == "episodes" and array.shape != (total,):
            raise array.wrong_shape(f"the episode of each of the {total} contexts")
        return rows

    def by_camera(self, key: str, cameras: Sequence[str]) -> dict[str, str]:
        """Each camera's key. `key` is the first of `cameras`, and `key.<camera>` any of them."""
        known = {camera.casefold(): camera for camera in cameras}
        found: dict[str, str] = {}
        for name in (name for name in self.arrays if base_key(name) == key and cameras):
            written = _keys.split_key(name)[1] or cameras[0]
            if (camera := known.get(written.casefold())) is None or camera in found:
                raise UsageError(
                    f"{self.arrays[name].label} is of the camera {written!r}; expected one "
                    f"{key} for each of the truth's cameras: {', '.join(cameras)}"
                )
            found[camera] = name
        return {camera: found[camera] for camera in cameras if camera in found}

    def lacks(self, what: str) -> UsageError:
        """The error for a set that holds no `what`."""
        has = f" It has only {', '.join(map(repr, self._ignored[:_NAMED_FILES]))}."
        return UsageError(
            f"{self.path} holds no {what}.{has * bool(self._ignored)} Expected an archive with "
            "those keys, or a folder of <key>.npy, <context>.npz, <context>/<branch>.mp4 or "
            "numbered images in <context>/<branch>/"
        )

    @property
    def _ignored(self) -> list[str]:
        """The names of the files and arrays that are not read."""
        return list(dict.fromkeys(entry.parts[-1] for entry in self._unread))

    def _wanted(self, entries: Sequence[Entry]) -> list[Entry]:
        """Leave out the other arrays that an export writes, which need no note."""
        return [entry for entry in entries if base_key(entry.key) in ("", *self._keys)]

    def _holds_futures(self) -> bool:
        return any(base_key(key) in _keys.FUTURE_KEYS for key in self.arrays)

    def _mark_read(self, entries: Collection[Entry]) -> None:
        self._unread = [entry for entry in self._unread if entry not in entries]

    def _add_whole_arrays(self) -> None:
        """Add the arrays that are named by a key alone."""
        for entry in [entry for entry in self._unread if not entry.place and not entry.is_clip]:
            if entry.key in self.arrays:
                raise UsageError(f"{self.path} holds {entry.key} twice; keep one")
            self._add(entry.key, entry.open())
            self._mark_read([entry])

    def _add_parts(self) -> None:
        """Add the clips and arrays that are saved for each context or branch."""
        contexts = _layouts.context_pattern(self._known)
        if not self._holds_futures() and not self._naming(contexts):
            branches = max(self._branch_counts, default=None)
            contexts = _layouts.context_pattern(_layouts.named_contexts(self._unread, branches))
        named = self._naming(contexts)  # Only these files are opened.
        self._mark_read(set(named))
        groups = defaultdict(list)
        for entry in self._wanted([inner for file in named for inner in file.unpacked()]):
            self._unread.append(entry)
            groups[entry.key, entry.is_clip].append(entry)
        # Unnamed arrays come last, and arrays come before the clips of the same key.
        for key, are_clips in sorted(groups, key=lambda group: (not group[0], group[1])):
            is_taken = key in self.arrays if key else self._holds_futures()
            if is_taken or key == "context_ids" or (are_clips and base_key(key) != "frames"):
                continue
            if found := _layouts.match_layout(groups[key, are_clips], contexts):
                self._add_key(key, found, are_clips)

    def _naming(self, contexts: str) -> list[Entry]:
        starts = re.compile(f"({contexts})($|[/_. -])").match
        return [entry for entry in self._unread if starts(entry.place)]

    def _add_key(self, key: str, found: dict[str, dict[str, Entry]], are_clips: bool) -> None:
        """Add one key from its entries by context and branch."""
        by_branch = any("" not in branches for branches in found.values())
        names: Mapping[str, Collection[str]] = (
            self._branch_names(key, found) if by_branch else found
        )
        ordered = {
            context: [row[name] for name in names[context]] for context, row in found.items()
        }
        by_branch = by_branch and base_key(key) in ("", *_keys.PER_BRANCH_KEYS)
        if are_clips:
            paths = {context: [each.file for each in row] for context, row in ordered.items()}
            self.arrays[key] = Clips(paths, self._truth.lengths[0] if self._truth else None)
        else:
            used = slice(None if by_branch else 1)
            parts = {context: [e.open() for e in row[used]] for context, row in ordered.items()}
            label = f"{self.path} ({key})" if key else str(self.path)
            per_step = base_key(key) in ("", *_keys.PER_STEP_KEYS)
            if not self._add(key, Stacked(label, parts, by_branch, per_step)):
                return
        self._mark_read({entry for row in ordered.values() for entry in row})

    def _branch_names(self, key: str, found: dict[str, dict[str, Entry]]) -> dict[str, list[str]]:
        """The names of each context's branches, in order."""
        truth, own = self._truth, self.arrays.get("action_names")
        known = own.ids if own and own.ids and not truth else self._known
        rows = {unpadded(name): row for row, name in enumerate(known)}
        names, starts = {}, {}
        for context, branches in found.items():
            actions, row = None, rows.get(unpadded(context))
            if row is not None and truth:
                actions = list(truth.labels("action_names", np.array([row]))[0])
            elif row is not None and own:
                actions = list(read_names(own, np.array([row]))[0])
            where = f"{self.path}/{context}"
            names[context], start = _layouts.order_branches(list(branches), actions, where)
            starts[start] = where
        check_one_start(starts, "branches")
        count = max(map(len, names.values()))
        if len(names[short := min(names, key=lambda name: len(names[name]))]) < count:
            what = "clips" if next(iter(found[short].values())).is_clip else "files"
            raise UsageError(
                f"{self.path}/{short} holds {len(names[short])} {what}; expected {count}, "
                "one per branch"
            )
        if None in starts and truth:
            self.by_name.add(key)
        elif None in starts and not own:
            self._adopt_names(names)
        is_split = not any("/" in entry.place for entry in next(iter(found.values())).values())
        if is_split and not known and not self._branch_counts:
            self.notes.append(
                f"the files in {self.path} are taken as {count} branches of each context; "
                "follow the path with ,branches=1 if each is a recording of its own"
            )
        return names

    def _adopt_names(self, names: dict[str, list[str]]) -> None:
        """True branches that are named by their actions give the truth its `action_names`."""
        if set(self.arrays) - {"context_ids"}:
            raise UsageError(
                f"{self.path} names some branches by words. Number them all from 0, or add "
                "action_names.npy, to say which branch of the other files each belongs to"
            )
        self.arrays["action_names"] = InMemory(str(self.path), np.array([*names.values()]))
        self.arrays["action_names"].ids = list(names)

    def _add_lone_array(self) -> None:
        holds_results = self._holds_futures() or {"scores", "returns"} & self.arrays.keys()
        if holds_results or len(self._unread) != 1:
            return
        (entry,) = self._unread
        if (entry.opener or entry.file.suffix.lower() == ".npy") and self._add("", entry.open()):
            self._unread = []

    def _add(self, key: str, array: StoredArray) -> bool:
        """Add an array, which without a key must show by its shape what it is."""
        if self._samples > 1 and key not in _keys.LABEL_KEYS:
            array = self._one_sample(array)
        if not key:
            true = self._truth.arrays if self._truth else None
            key = _keys.key_by_shape(array.shape, true, self._branch_counts)
            if not key or key in self.arrays:
                return False
            self.by_name |= {key} if "" in self.by_name else set()
            self.notes.append(f"{array.label} is taken to hold {key}, by its shape")
        has_spare_axis = key == "scores" and array.shape[2:] == (1,)
        self.arrays[key] = array.indexed(slice(None), 0) if has_spare_axis else array
        return True

    def _one_sample(self, array: StoredArray) -> StoredArray:
        count, branches = self._samples, self._branch_counts
        if array.shape[1:3] in [(each, count) for each in (*branches, 1)]:
            return array.indexed(slice(None), self._sample)
        if array.shape[1:2] == (count,):
            return array.indexed(self._sample)
        axes = f"[contexts, branches: {branches[0]}, samples: {count}, ...]"
        raise array.wrong_shape(f"{axes}, or a file or folder for each seed")

    def _count_branches(self) -> int:
        for count in self._branch_counts:
            shown = (_keys.has_branches(*each, count) for each in self.arrays.items())
            if count == self._branch_counts[-1] or any(shown):
                return count
        return _keys.count_branches(self.arrays)
