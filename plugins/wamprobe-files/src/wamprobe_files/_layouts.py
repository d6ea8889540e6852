"""Which key, context and branch a file stands for, by its path in a set."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import attrs

from wamprobe_core import UsageError

from ._arrays import StoredArray
from ._disk import first_number, is_numbered, list_folder, natural_order
from ._formats import holds_arrays, members
from ._images import is_frame
from ._keys import FUTURE_KEYS, as_key
from ._video import VIDEO_SUFFIXES

_PATH_PATTERNS = ("{context}/{branch}", "{context}", "{context}[_. -]+{branch}")
"""The first pattern that matches a key's files is used. It is matched against a path without the
extension and the key, followed by the names of the groups inside the file."""

_DEEPEST = 2  # Folders for a context and a branch.
_INDEX = re.compile(r"(branch|clip|b)?[_\-]?[0-9]+", re.IGNORECASE)


@attrs.frozen(eq=False)
class Entry:
    """A clip, a file of arrays, or with `opener` one array in that file."""

    parts: tuple[str, ...]
    file: Path
    opener: Callable[[], StoredArray] | None = None

    @property
    def is_clip(self) -> bool:
        return not self.opener and (self.file.is_dir() or not holds_arrays(self.file))

    @property
    def key(self) -> str:
        """The last key in its path. Without one, a clip holds frames and an array is unnamed."""
        keys = [as_key(part) for part in reversed(self.parts)]
        return next(filter(None, keys), "frames" if self.is_clip else "")

    @property
    def place(self) -> str:
        """Its path without the key."""
        return "/".join(part for part in self.parts if not as_key(part))

    def unpacked(self) -> list["Entry"]:
        """An entry for each array, if it is a file of arrays."""
        if self.opener or self.is_clip:
            return [self]
        return [Entry((*self.parts, *inner), self.file, call) for inner, call in members(self.file)]

    def open(self) -> StoredArray:
        first, *others = self.unpacked() or [self]
        if others or not first.opener:
            raise UsageError(f"{self.file} is named as one array, so it must hold exactly one")
        return first.opener()


def find_entries(path: Path) -> list[Entry]:
    """A folder's entries, or a file's arrays. An outer group that holds them all is ignored."""
    if path.is_dir():
        return list(_walk(path, ()))
    found = [Entry(parts or (path.stem,), path, opener) for parts, opener in members(path)]
    while len({e.parts[0] for e in found}) == 1 and all(e.parts[1:] for e in found):
        if as_key(found[0].parts[0]):
            break
        found = [attrs.evolve(entry, parts=entry.parts[1:]) for entry in found]
    return found


def _walk(folder: Path, parts: tuple[str, ...]) -> Iterator[Entry]:
    for path in list_folder(folder):
        inner = (*parts, path.name)
        if not path.is_dir():
            if holds_arrays(path) or path.suffix.lower() in VIDEO_SUFFIXES:
                yield Entry((*parts, path.stem), path)
        elif (depth := sum(not as_key(part) for part in inner)) <= _DEEPEST:
            below = list(_walk(path, inner))
            holds_branches = depth < _DEEPEST and any(entry.is_clip for entry in below)
            if not holds_branches and any(map(is_frame, path.iterdir())):
                below = [Entry(inner, path), *(entry for entry in below if not entry.is_clip)]
            yield from below


def context_pattern(ids: Sequence[str]) -> str:
    """A regular expression for names that differ from one of these only in their numbers."""
    forms = {"[0-9]+".join(map(re.escape, re.split("[0-9]+", name))) for name in ids}
    return "|".join(sorted(forms, key=lambda form: (-len(form), form))) or "(?!)"


def named_contexts(entries: Sequence[Entry], branches: int | None) -> list[str]:
    """The names of the contexts, taken from the paths, for a set without ids.

    Names such as `ep7_0` end in a branch if all contexts count alike, or if `branches` says so.
    """
    places = {entry.place for entry in entries if entry.is_clip and entry.place}
    keyed = {entry.place for entry in entries if entry.key in FUTURE_KEYS and not entry.is_clip}
    numbered = {entry.place for entry in entries if re.match(r"(?!arr_)[^/]*[0-9]", entry.place)}
    for arrays in keyed, set() if places else numbered:  # One name is not a context's.
        if len({place.partition("/")[0] for place in arrays}) > 1:
            places = arrays
            break
    names = {place.partition("/")[0] for place in places}
    endings = defaultdict(set)
    for name in names:
        if match := re.fullmatch(r"(.+)[_-]0*([^_-]+)", name):
            endings[match[1]].add(match[2])
    count = len(names) // max(1, len(endings))
    series = [set(map(str, range(start, start + count))) for start in (0, 1)]
    is_grid = min(count, len(endings)) > 1 and all(each in series for each in endings.values())
    is_split = branches != 1 and names == places and count * len(endings) == len(names)
    return list(endings if is_split and (branches or is_grid) else names)


def match_layout(entries: Sequence[Entry], contexts: str) -> dict[str, dict[str, Entry]]:
    """One key's entries by context and branch. The branch "" stands for a whole context."""
    for layout in _PATH_PATTERNS:
        pattern = re.compile(layout.format(context=f"({contexts})", branch="(.+)"))
        if matches := {
            each: m.groups() for each in entries if (m := pattern.fullmatch(each.place))
        }:
            break
    # A name that all files share, as in `ep7/video.mp4`, does not name a branch.
    branches = [rest[0].split("/") if rest else [] for _, *rest in matches.values()]
    while branches and all(branches) and len({parts[-1] for parts in branches}) == 1:
        branches = [parts[:-1] for parts in branches]
    found: dict[str, dict[str, Entry]] = defaultdict(dict)
    for (entry, (context, *_)), parts in zip(matches.items(), branches, strict=True):
        if (first := found[context].setdefault("/".join(parts), entry)) is not entry:
            raise UsageError(f"{first.file} and {entry.file} both hold {entry.place}; keep one")
    return {context: found[context] for context in sorted(found, key=natural_order)}


def order_branches(
    written: list[str], actions: list[str] | None, where: str
) -> tuple[list[str], int | None]:
    """A context's branches in order, and their first index, or None if actions name them."""
    written = sorted(written, key=natural_order)
    numbered = list(filter(is_numbered, written))
    if not any(map(_INDEX.fullmatch, written)):
        by_name = {_plain(name): name for name in written}
        if actions and set(map(_plain, actions)) <= by_name.keys():
            return [by_name[_plain(action)] for action in actions], None
        if actions and numbered != written:
            raise UsageError(
                f"{where} has the branches {', '.join(written)}; name each by its index, or by "
                f"its action: {', '.join(actions)}"
            )
        if numbered != written:
            return written, None
    return numbered, first_number(numbered, "branch", where)


def _plain(name: str) -> str:
    """A name as it is compared: a file name may have another case, or `_` for a space."""
    return re.sub(r"[ /_]", "-", name).casefold()
