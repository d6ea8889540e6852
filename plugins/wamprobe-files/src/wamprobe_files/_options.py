"""How to read one set of files. Nothing is dropped, resampled or resized unless it says so."""

import functools
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from wamprobe.plugin import parse_spec
from wamprobe_core import UsageError
from wamprobe_core.plugin import suggest

FITS = ("resize", "crop", "crop-centre")
LAYOUTS = ("THWC", "TCHW", "CTHW")
Source = str | os.PathLike[str]


class Tile(NamedTuple):
    """One of the equal parts of a frame. They count from 1, row by row."""

    number: int
    rows: int
    columns: int

    def __str__(self) -> str:
        return f"{self.number}/{f'{self.rows}x' * (self.rows > 1)}{self.columns}"


@attrs.frozen
class ReadOptions:
    """A path, and the options of `score` that may follow it, as in `late.npz,drop_first=true`."""

    path: Path
    id: str
    stride: int = 1
    every: int = 1
    samples: int = 1
    drop_first: int | None = None
    """The number of given frames or states before step 0, or None if the user gave none."""
    state_groups: tuple[str, ...] = ()
    pixel_range: tuple[float, float] | None = None
    layout: str | None = None
    fit: str | None = None
    tile: Tile | None = None
    border: tuple[int, ...] | None = None
    """The pixels at the top, the right, the bottom and the left."""
    branches: int | None = None
    """How many branches the truth has, where its files leave that open."""


def parse_source(source: Source, defaults: Mapping[str, Any], known: Sequence[str]) -> ReadOptions:
    """Split `PATH[,key=value...]`. A path that exists is never split: `lr=1,seed=2` is a name."""
    text = os.fspath(source)
    ends = [len(text), *reversed([match.start() for match in re.finditer(",", text)])]
    end = next((e for e in ends if e and os.path.exists(os.path.expanduser(text[:e]))), 0)  # noqa: PTH110, PTH111
    rest, written = parse_spec(text[end:])
    if rest or not end:
        raise UsageError(f"there is no file or folder {parse_spec(text)[0]!r}")
    path = Path(text[:end]).expanduser()
    options: dict[str, Any] = {"id": path.resolve().name if path.is_dir() else path.stem}
    for key, value in {**defaults, **written}.items():
        if key not in known:
            raise UsageError(f"{path} takes no option {key!r}; {suggest(key, known)}")
        if value is not None:
            options[key] = _PARSERS[key](value)
    return ReadOptions(path, **options)


def _count(name: str, value: object, least: int = 1) -> int:
    """A whole number, where true and false are 1 and 0."""
    text = {"true": "1", "false": "0"}.get(str(value).lower(), str(value))
    if not text.isdecimal() or int(text) < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(text)


def _choice(name: str, known: Sequence[str], value: str) -> str:
    if matching := [each for each in known if each.lower() == str(value).lower()]:
        return matching[0]
    raise UsageError(f"{name} must be one of {', '.join(known)}, not {value!r}")


def _group_names(value: str | Iterable[str]) -> tuple[str, ...]:
    names = tuple(map(str.strip, value.split(",") if isinstance(value, str) else value))
    if len(set(names)) < len(names):
        raise UsageError(f"a state group is named twice in {','.join(names)}")
    return names


def _pixel_range(value: str | Iterable[float]) -> tuple[float, float]:
    try:
        low, high = map(float, re.split(r"\.\.|[,:]", value) if isinstance(value, str) else value)
    except (TypeError, ValueError):
        low = high = math.nan
    if not (low < high and math.isfinite(high - low)):
        raise UsageError(f"a pixel range is black..white, such as 0..1 or -1..1, not {value!r}")
    return low, high


def _tile(value: str) -> Tile:
    match = re.fullmatch(r"(\d{1,4})/(?:(\d{1,2})[xX×])?(\d{1,2})", str(value))
    tile = match and Tile(int(match[1]), int(match[2] or 1), int(match[3]))
    if not tile or not 1 <= tile.number <= tile.rows * tile.columns:
        raise UsageError(
            "a tile is N/COLUMNS or N/ROWSxCOLUMNS, counted from 1: 2/2 is the right half, and "
            f"2/2x1 the lower one; not {value!r}"
        )
    return tile


def _border(value: str | int | Iterable[int]) -> tuple[int, ...]:
    sides = str(value).split(",") if isinstance(value, str | int) else list(map(str, value))
    if len(sides) not in (1, 2, 4) or not all(side.strip().isdecimal() for side in sides):
        raise UsageError(
            f"a border is N, VERTICAL,HORIZONTAL or TOP,RIGHT,BOTTOM,LEFT, not {value!r}"
        )
    return tuple(map(int, (sides * 4)[:4]))


_PARSERS: dict[str, Callable[[Any], object]] = {
    "id": str,
    **{key: functools.partial(_count, key) for key in ("stride", "every", "samples", "branches")},
    "drop_first": functools.partial(_count, "drop_first", least=0),
    "state_groups": _group_names,
    "pixel_range": _pixel_range,
    "layout": functools.partial(_choice, "layout", LAYOUTS),
    "fit": functools.partial(_choice, "fit", FITS),
    "tile": _tile,
    "border": _border,
}
TRUTH_OPTIONS = ("pixel_range", "layout", "drop_first", "tile", "border", "branches")
PREDICTION_OPTIONS = tuple(key for key in _PARSERS if key != "branches")
