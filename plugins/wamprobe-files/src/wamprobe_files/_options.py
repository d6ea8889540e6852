"""How to read one set of files. Nothing is dropped, resampled or resized unless it says so."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from wamprobe.plugin import parse_spec
from wamprobe_core import UsageError
from wamprobe_core.plugin import suggest

FITS = ("resize", "crop", "crop-centre")
LAYOUTS = ("THWC", "TCHW", "CTHW")
TRUTH_OPTIONS = ("pixel_range", "layout", "drop_first", "tile", "border", "branches")
_LEAST = {"stride": 1, "every": 1, "samples": 1, "branches": 1, "drop_first": 0}
Border = tuple[int, int, int, int]
"""The pixels at the top, the right, the bottom and the left."""


def _pixel_range(value: str | Iterable[float] | None) -> tuple[float, float] | None:
    if value is None:
        return None
    try:
        low, high = map(float, re.split(r"\.\.|[,:]", value) if isinstance(value, str) else value)
    except (TypeError, ValueError):
        low = high = math.nan
    if not (low < high and math.isfinite(high - low)):
        raise UsageError(f"a pixel range is black..white, such as 0..1 or -1..1, not {value!r}")
    return low, high


class Tile(NamedTuple):
    """One of the equal parts of a frame. They count from 1, row by row."""

    number: int
    rows: int
    columns: int

    def __str__(self) -> str:
        return f"{self.number}/{f'{self.rows}x' * (self.rows > 1)}{self.columns}"


def _tile(value: str | Tile | None) -> Tile | None:
    if value is None:
        return None
    match = re.fullmatch(r"(\d{1,4})/(?:(\d{1,2})[xX×])?(\d{1,2})", str(value))
    tile = match and Tile(int(match[1]), int(match[2] or 1), int(match[3]))
    if not tile or not 1 <= tile.number <= tile.rows * tile.columns:
        raise UsageError(
            "a tile is N/COLUMNS or N/ROWSxCOLUMNS, counted from 1: 2/2 is the right half, and "
            f"2/2x1 the lower one; not {value!r}"
        )
    return tile


def _border(value: str | int | Iterable[int] | None) -> Border | None:
    if value is None:
        return None
    sides = str(value).split(",") if isinstance(value, str | int) else list(map(str, value))
    if len(sides) not in (1, 2, 4) or not all(side.strip().isdecimal() for side in sides):
        raise UsageError(
            f"a border is N, VERTICAL,HORIZONTAL or TOP,RIGHT,BOTTOM,LEFT, not {value!r}"
        )
    top, right, bottom, left = map(int, (sides * 4)[:4])
    return top, right, bottom, left


def _count(value: int | None) -> int | None:
    return int(value) if isinstance(value, bool) else value


def _upper(value: str | None) -> str | None:
    return value and value.upper()


def _names(value: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(map(str.strip, value.split(",") if isinstance(value, str) else value))


@attrs.frozen(kw_only=True)
class ReadOptions:
    """The options of `score` that may also follow one path, as in `late.npz,drop_first=true`."""

    id: str | None = None
    stride: int = 1
    every: int = 1
    samples: int = 1
    drop_first: int | None = attrs.field(default=None, converter=_count)
    """The number of given frames or states before step 0, or None if the user gave none."""
    state_groups: tuple[str, ...] = attrs.field(default=(), converter=_names)
    pixel_range: tuple[float, float] | None = attrs.field(default=None, converter=_pixel_range)
    layout: str | None = attrs.field(default=None, converter=_upper)
    fit: str | None = None
    tile: Tile | None = attrs.field(default=None, converter=_tile)
    border: Border | None = attrs.field(default=None, converter=_border)
    branches: int | None = None
    """How many branches the truth has, where its files leave that open."""

    def __attrs_post_init__(self) -> None:
        for name, least in _LEAST.items():
            count = getattr(self, name)
            if count is not None and (not isinstance(count, int) or count < least):
                raise UsageError(f"{name} must be a whole number, {least} or more, not {count!r}")
        for name, choice, known in (("fit", self.fit, FITS), ("layout", self.layout, LAYOUTS)):
            if choice not in (None, *known):
                raise UsageError(f"{name} must be one of {', '.join(known)}, not {choice!r}")
        if len(set(self.state_groups)) < len(self.state_groups):
            raise UsageError(f"a state group is named twice in {','.join(self.state_groups)}")


PREDICTION_OPTIONS = tuple(name for name in attrs.fields_dict(ReadOptions) if name != "branches")


def parse_source(
    source: str | os.PathLike[str], defaults: Mapping[str, Any], known: Sequence[str]
) -> tuple[Path, ReadOptions]:
    """Split `PATH[,key=value...]`. A path that exists is never split: `lr=1,seed=2` is a name."""
    text = os.fspath(source)
    ends = [len(text), *reversed([match.start() for match in re.finditer(",", text)])]
    end = next((e for e in ends if e and os.path.exists(os.path.expanduser(text[:e]))), 0)  # noqa: PTH110, PTH111
    rest, options = parse_spec(text[end:])
    if rest or not end:
        raise UsageError(f"there is no file or folder {parse_spec(text)[0]!r}")
    path = Path(text[:end]).expanduser()
    for key in (*defaults, *options):
        if key not in known:
            raise UsageError(f"{path} takes no option {key!r}; {suggest(key, known)}")

    counts = {key: _number(options[key]) for key in options.keys() & _LEAST}
    return path, ReadOptions(**{**defaults, **options, **counts})


def _number(text: str) -> int | str:
    """A whole number, where true and false are 1 and 0. Other text is refused later."""
    return int(text) if text.isdecimal() else {"true": 1, "false": 0}.get(text.lower(), text)
