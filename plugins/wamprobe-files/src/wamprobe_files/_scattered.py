"""Arrays and clips that are saved apart for each context or branch."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import attrs

from ._arrays import StoredArray
from ._disk import is_numbered, list_folder
from ._formats import Member, holds_arrays, members
from ._images import is_frame
from ._keys import EXPORTED_KEYS, as_key
from ._places import KnownIds, Place, split_unknown
from ._video import VIDEO_SUFFIXES

T = TypeVar("T")
Found = tuple[tuple[str, ...], Path]
"""A file or a folder of images, after the parts of its path in the set, without the extension."""

_DEEPEST = 2


def walk(folder: Path, parts: tuple[str, ...] = ()) -> Iterator[Found]:
    """The files of arrays, the videos and the folders of numbered images below a folder."""
    for path in list_folder(folder):
        if path.is_dir():
            inner = (*parts, path.name)
            depth = sum(not as_key(part, EXPORTED_KEYS) for part in inner)
            below = list(walk(path, inner)) if depth <= _DEEPEST else []
            holds_clips = depth < _DEEPEST and any(is_clip(each) for _, each in below)
            if depth <= _DEEPEST and not holds_clips and any(map(is_frame, path.iterdir())):
                yield inner, path
                below = [found for found in below if not is_clip(found[1])]
            yield from below
        elif holds_arrays(path) or path.suffix.lower() in VIDEO_SUFFIXES:
            yield (*parts, path.stem), path


def is_clip(path: Path) -> bool:
    return not holds_arrays(path) or path.is_dir()


@attrs.frozen
class Sorter:
    """Sorts what was found by key and place.

    `known` are the expected contexts. With `only_known`, files that name none of them are strays.
    """

    keys: Collection[str]
    known: KnownIds | None
    only_known: bool
    branches: int | None

    def clips(self, found: Sequence[Found]) -> dict[str, list[tuple[Place, Path]]]:
        by_key = self._by_key(found, default="frames")
        located = {
            key: self._locate(items, are_clips=True)
            for key, items in by_key.items()
            if as_key(key, ["frames"])
        }
        return {key: items for key, items in located.items() if items}

    def arrays(
        self, files: Sequence[Found], listed: Sequence[Member]
    ) -> dict[str, list[tuple[Place, Callable[[], StoredArray]]]]:
        """By key, and under "" those without one. Only files that are needed are opened."""
        named = [(self._without_key(parts)[1], (parts, file)) for parts, file in files]
        opened = [
            ((*parts, *inner), opener)
            for _, (parts, file) in self._locate(named, are_clips=False)
            for inner, opener in members(file)
        ]
        by_key = self._by_key([*listed, *opened], default="")
        located = {key: self._locate(items, are_clips=False) for key, items in by_key.items()}
        return {key: items for key, items in located.items() if items}

    def _without_key(self, parts: tuple[str, ...]) -> tuple[str | None, Place]:
        keys = [as_key(part, {*self.keys, *EXPORTED_KEYS}) for part in parts]
        place = tuple(part for part, key in zip(parts, keys, strict=True) if not key)
        return next(filter(None, reversed(keys)), None), place

    def _by_key(
        self, found: Sequence[tuple[tuple[str, ...], T]], default: str
    ) -> dict[str, list[tuple[Place, T]]]:
        by_key = defaultdict(list)
        for parts, item in found:
            key, place = self._without_key(parts)
            if key is None or (as_key(key, self.keys) and key != "context_ids"):
                by_key[key or default].append((place, item))
        return by_key

    def _locate(self, items: Sequence[tuple[Place, T]], are_clips: bool) -> list[tuple[Place, T]]:
        """The items that belong to the set, each with its context and branch apart."""
        items = [(place, item) for place, item in items if place]
        known = self.known
        located = [(at, item) for place, item in items if known and (at := known.split(place))]
        if known and (located or self.only_known):
            # A folder of numbered clips is a context, and one that is unknown will be refused.
            located += [
                (place, item)
                for place, item in items
                if are_clips
                and len(place) == 2
                and is_numbered(place[1])
                and not known.split(place)
            ]
        elif are_clips:
            located = items
        else:
            located = [entry for entry in items if _may_be_a_context(entry[0][0])]
            located = located if len({place[0] for place, _ in located}) > 1 else []
        if are_clips and any(len(place) > 1 for place, _ in located):
            located = [entry for entry in located if len(entry[0]) > 1]
        places = [place for place, _ in located]
        # A last part that all share, as in `ep7/video.mp4`, names no branch.
        while places and min(map(len, places)) > 1 and len({place[-1] for place in places}) == 1:
            places = [place[:-1] for place in places]
        if places and not known:
            places = split_unknown(places, self.branches)
        return [(place, item) for place, (_, item) in zip(places, located, strict=True)]


def _may_be_a_context(name: str) -> bool:
    return is_numbered(name) and not re.fullmatch(r"arr_[0-9]+", name)
