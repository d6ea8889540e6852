"""How to read one set of files. Nothing is dropped, resampled or resized unless it says so."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from wamprobe import UsageError
from wamprobe.plugin import call_with_options, parse_spec, suggest

FITS = ("resize", "crop", "crop-centre")
LAYOUTS = ("THWC", "TCHW", "CTHW")
TRUTH_OPTIONS = ("pixel_range", "layout", "drop_first")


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


def _upper(value: str | None) -> str | None:
    return value and value.upper()


def _names(value: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(map(str.strip, value.split(",") if isinstance(value, str) else value))


@attrs.frozen(kw_only=True)
class Reading:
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

    def __attrs_post_init__(self) -> None:
        for name, count in (("stride", self.stride), ("every", self.every)):
            if not isinstance(count, int) or count < 1:
                raise UsageError(f"{name} must be a whole number, 1 or more, not {count!r}")
        for name, choice, known in (("fit", self.fit, FITS), ("layout", self.layout, LAYOUTS)):
            if choice not in (None, *known):
                raise UsageError(f"{name} must be one of {', '.join(known)}, not {choice!r}")
        if len(set(self.state_groups)) < len(self.state_groups):
            raise UsageError(f"a state group is named twice in {','.join(self.state_groups)}")


def parse_source(
    source: str | os.PathLike[str], defaults: Mapping[str, Any], known: Iterable[str] = ()
) -> tuple[Path, Reading]:
    """Split `PATH[,key=value...]`. A path that exists is never split: `lr=1,seed=2` is a name."""
    text = os.fspath(source)
    ends = [len(text), *reversed([match.start() for match in re.finditer(",", text)])]
    end = next((e for e in ends if e and os.path.exists(os.path.expanduser(text[:e]))), 0)  # noqa: PTH110, PTH111
    rest, options = parse_spec(text[end:])
    if rest or not end:
        raise UsageError(f"there is no file or folder {parse_spec(text)[0]!r}")
    path = Path(text[:end]).expanduser()
    known = list(known or attrs.fields_dict(Reading))
    for key in (*defaults, *options):
        if key not in known:
            raise UsageError(f"{path} takes no option {key!r}; {suggest(key, known)}")

    def build(
        stride: int = 1, every: int = 1, drop_first: bool | None = None, **_: object
    ) -> Reading:
        typed = {"stride": stride, "every": every, "drop_first": drop_first}
        return Reading(**{**defaults, **{key: typed.get(key, options[key]) for key in options}})

    return path, call_with_options(build, options, str(path))


@attrs.frozen
class Timeline:
    """Which stored steps are scored: `count` of them, and more are refused unless `trim`."""

    count: int
    stride: int = 1
    every: int = 1
    drop_first: bool = False
    trim: bool = False
    is_truth: bool = False

    @property
    def picked(self) -> range:
        return range(self.drop_first + self.every - 1, self.length, self.every)

    @property
    def length(self) -> int:
        return self.drop_first + self.count * self.every

    def check(self, length: int, label: str) -> None:
        if length == self.length or (self.trim and length > self.length):
            return
        problem = f"{label} has {length} steps; expected {self.length}"
        if length < self.length and label.lower().endswith(".gif"):
            raise UsageError(
                f"{problem}. GIF writers merge equal frames, so a still clip loses steps; save "
                "MP4, PNG or .npy. Only if every clip is this short, pass --stride or --steps"
            )
        if self.is_truth:
            raise UsageError(
                f"{problem}, like the rest of the truth. Step 0 is after the first action; if it "
                "is the present here, add ,drop_first=true to the truth's path"
            )
        raise UsageError("\n  If ".join([f"{problem}.", *self._remedies(length)]))

    def _remedies(self, length: int) -> Iterable[str]:
        horizon = self.count * self.stride
        for drop in (False, True):
            left, flags = length - drop, ["--drop-first"] * drop
            causes = ["starts with the conditioning frame or state"] * drop
            if left > self.count and left % self.count == 0:
                causes.append(f"has {left // self.count} steps per action")
                flags.append(f"--every {left // self.count}")
            elif 0 < left < horizon and horizon % left == 0 and left != self.count:
                causes.append(f"has one step per {horizon // left} actions")
                flags.append(f"--stride {horizon // left}")
            elif left != self.count:
                continue
            if causes:
                yield f"it {' and '.join(causes)}, pass {' '.join(flags)}"
            else:
                yield "it starts after the first action, leave out --drop-first and --every"
        usable = min(self.count, (length - self.drop_first) // self.every) * self.stride
        if length == self.length - 1 and self.stride == 1:
            yield "it is the truth that starts with the present, add ,drop_first=true to its path"
        if usable > 0:
            yield f"only the first {usable} steps are to be scored, pass --steps {usable}"
