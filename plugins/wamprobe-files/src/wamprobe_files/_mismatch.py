"""The error for predictions whose shape is not the truth's, with options that would fix it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from wamprobe_core import UsageError

from ._frames import Size
from ._options import Tile

Suggestion = tuple[str, Mapping[str, object]]
"""A possible cause, worded to follow "If", and the options that would fix it."""


def refusal(problem: str, hints: list[Suggestion], path: Path | None) -> UsageError:
    """The error with its hints. With a `path`, the suggested options are written after it."""
    lines = [f"{cause}, pass {_typed(options, path)}" for cause, options in hints]
    return UsageError("\n  If ".join([f"{problem}.", *lines]))


def length_hints(length: int, horizon: int) -> Iterator[Suggestion]:
    """The ways in which `length` stored steps can stand for `horizon` true ones."""
    if length > horizon + 1:
        extra = length - horizon
        yield f"it starts with {extra} given frames or states", {"drop_first": extra}
    for dropped in (1, 0):
        left = length - dropped
        start = "it starts with the given frame or state" if dropped else "it"
        also, options = (f"{start} and", {"drop_first": 1}) if dropped else (start, {})
        if left == horizon:
            yield from [(start, options)] * dropped
        elif left > horizon and left % horizon == 0:
            every = left // horizon
            yield f"{also} has {every} steps per action", {**options, "every": every}
        elif 0 < left < horizon and horizon % left == 0:
            stride = horizon // left
            yield f"{also} has one step per {stride} actions", {**options, "stride": stride}
        if 0 < left != horizon:
            extent = "stops early" if left < horizon else "goes on for longer"
            yield f"{also} {extent}", {**options, "steps": min(left, horizon)}


def size_hints(size: Size, true: Size) -> Iterator[Suggestion]:
    """The ways in which frames of `size` can show the true ones."""
    if grid := tiling(size, true):
        cause = "it shows the truth and a prediction side by side, or several views"
        yield f"{cause}, and the last is the one to score", {"tile": grid}
    yield "it was scaled", {"fit": "resize"}
    if size[0] >= true[0] and size[1] >= true[1]:
        yield "it was padded at the bottom and the right", {"fit": "crop"}
        yield "it was padded all round", {"fit": "crop-centre"}


def tiling(size: Size, true: Size) -> Tile | None:
    """The last tile, if a frame of `size` holds several of the true size."""
    rows, columns = size[0] // true[0], size[1] // true[1]
    is_grid = rows * columns > 1 and size == (rows * true[0], columns * true[1])
    return Tile(rows * columns, rows, columns) if is_grid else None


def _typed(options: Mapping[str, object], path: Path | None) -> str:
    own = {key: value for key, value in options.items() if path and key != "steps"}
    words = [f"--{key.replace('_', '-')} {options[key]}" for key in options if key not in own]
    words = ["--drop-first" if word == "--drop-first 1" else word for word in words]
    if own:
        words.insert(0, ",".join([str(path), *(f"{key}={value}" for key, value in own.items())]))
    return " ".join(words)
