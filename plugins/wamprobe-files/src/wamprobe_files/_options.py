"""How to read one set of files. Nothing is dropped, resampled or resized unless it says so."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from wamprobe_core import UsageError
from wamprobe_core.plugin import call_with_options, parse_spec, suggest

FITS = ("resize", "crop", "crop-centre")
LAYOUTS = ("THWC", "TCHW", "CTHW")
TRUTH_OPTIONS = ("pixel_range", "layout", "drop_first", "tile", "branches")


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
    drop_first: bool | None = None
    """None is False, unless the clips are seen to start with the initial frame."""
    state_groups: tuple[str, ...] = attrs.field(default=(), converter=_names)
    pixel_range: tuple[float, float] | None = attrs.field(default=None, converter=_pixel_range)
    layout: str | None = attrs.field(default=None, converter=_upper)
    fit: str | None = None
    tile: Tile | None = attrs.field(default=None, converter=_tile)
    branches: int | None = None
    """How many branches the truth has, where its files leave that open."""

    def __attrs_post_init__(self) -> None:
        branches = 1 if self.branches is None else self.branches
        for name, count in (("stride", self.stride), ("every", self.every), ("branches", branches)):
            if not isinstance(count, int) or count < 1:
                raise UsageError(f"{name} must be a whole number, 1 or more, not {count!r}")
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

    def build(
        stride: int = 1,
        every: int = 1,
        branches: int = 1,
        drop_first: bool | None = None,
        **_: object,
    ) -> ReadOptions:
        typed = {"stride": stride, "every": every, "branches": branches, "drop_first": drop_first}
        return ReadOptions(**{**defaults, **{key: typed.get(key, options[key]) for key in options}})

    return path, call_with_options(build, options, str(path))
