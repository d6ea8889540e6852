"""Which context and branch a file stands for, from its path."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

import attrs

from wamprobe_core import UsageError

from ._disk import check_one_start, first_number, is_numbered, natural_order
from ._ids import unpadded

T = TypeVar("T")
Place = tuple[str, ...]
"""A context and perhaps a branch, as written: ("ep7",), ("ep7", "0") or ("ep7_0",)."""

_SEPARATOR = re.compile(r"[_\-. ]+")
_INDEX = re.compile(r"(branch|clip|b)?[_\-]?[0-9]+", re.IGNORECASE)


class KnownIds:
    """The context ids that paths are expected to name."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._ids = {unpadded(name): name for name in ids} | {name: name for name in ids}

    def find(self, written: str) -> str | None:
        return self._ids.get(written, self._ids.get(unpadded(written)))

    def split(self, place: Place) -> Place | None:
        """The place with its branch apart, or None if it names no known context."""
        name, rest = place[0], place[1:]
        if self.find(name) is not None:
            return place
        for cut in reversed(list(_SEPARATOR.finditer(name))):
            if self.find(name[: cut.start()]) is not None:
                return name[: cut.start()], name[cut.end() :], *rest
        return None


def split_unknown(places: Sequence[Place], branches: int | None) -> list[Place]:
    """Names such as `ep7_0` with their branch apart, where no ids say what a context is called.

    Unless `branches` says otherwise, they are split if every prefix has the indices 0, 1, ...
    """
    matches = [re.fullmatch(r"(.+)[_\-]([^_\-]+)", place[0]) for place in places]
    split = [(match[1], match[2]) for match in matches if match]
    if branches == 1 or len(split) < len(places) or any(len(place) > 1 for place in places):
        return list(places)
    endings = defaultdict(set)
    for context, branch in split:
        endings[context].add(unpadded(branch))
    count = len(places) // len(endings)
    series = [set(map(str, range(start, start + count))) for start in (0, 1)]
    is_grid = min(count, len(endings)) > 1 and all(each in series for each in endings.values())
    return list(split if branches or is_grid else places)


@attrs.frozen
class Arranged(Generic[T]):
    """For each context as written, its items in the order of the branches."""

    contexts: dict[str, list[T]]
    by_branch: bool
    """False if there is one item for each whole context."""
    names: dict[str, list[str]]
    """The action that each branch is named by, in the contexts that use names."""


def arrange(
    label: str, items: Sequence[tuple[Place, T]], names_of: Callable[[str], list[str] | None]
) -> Arranged[T]:
    """Sort items into contexts and branches. `names_of` gives a context's actions, if known."""
    found: dict[str, list[tuple[str, T]]] = defaultdict(list)
    by_branch = any(len(place) > 1 for place, _ in items)
    for place, item in sorted(items, key=lambda entry: list(map(natural_order, entry[0]))):
        found[place[0]].append(("/".join(place[1:]), item))
    contexts, names = {}, {}
    starts: dict[int, object] = {}
    for context, branches in found.items():
        where, written = f"{label}/{context}", [name for name, _ in branches]
        if not by_branch and len(branches) > 1:
            raise UsageError(f"{label} holds the context {context} twice; keep one")
        if not by_branch:
            order = [0]
        elif by_name := _by_name(written, names_of(context), where):
            order, names[context] = list(by_name), list(by_name.values())
        elif order := [index for index, name in enumerate(written) if is_numbered(name)]:
            starts[first_number([written[index] for index in order], "branch", where)] = where
        if order:
            contexts[context] = [branches[index][1] for index in order]
    check_one_start(starts, "branches")
    return Arranged(contexts, by_branch, names)


def _by_name(written: list[str], actions: list[str] | None, where: str) -> Mapping[int, str]:
    """The position and the action of each branch, or nothing if they go by their index."""
    if any(map(_INDEX.fullmatch, written)):
        return {}
    has_words = not all(map(is_numbered, written))
    if actions is None:
        if has_words and len(set(written)) < len(written):
            raise UsageError(f"{where} holds a branch twice; keep one")
        return dict(enumerate(written)) if has_words else {}
    positions = {_plain(name): index for index, name in enumerate(written)}
    matched = {positions.get(_plain(action), -1): action for action in actions}
    if -1 not in matched and len(matched) == len(actions) and len(positions) == len(written):
        return matched
    if has_words:
        raise UsageError(
            f"{where} has the branches {', '.join(written)}; name each by its index, or by its "
            f"action: {', '.join(actions)}"
        )
    return {}


def _plain(name: str) -> str:
    """A name as it is compared: a file name may have another case, or `_` for a space."""
    return re.sub(r"[ /_]", "-", name).casefold()
