"""Frames for the page. One image holds every step of a branch, and a slider moves along it."""

import base64
import functools
import io
import math
from collections.abc import Sequence

import attrs
import numpy as np
from PIL import Image

from wamprobe_core import Array

_MAX_SIDE = 256
_MIN_SIDE = 16
_EXACT_UP_TO = 128
"""Frames up to this side are kept as PNG. They are shown enlarged, and JPEG's artefacts could then
be taken for the model's."""


@attrs.frozen
class Overlay:
    """Paths to draw over one column of a strip."""

    column: int
    style: str
    lines: str
    """SVG path data, in hundredths of a frame's width and height."""
    ends: str
    """The same for a dot at the end of each path."""

    @classmethod
    def of(cls, column: int, style: str, paths: Array) -> "Overlay":
        """From `paths[S,P,2]` as shares of the frame, with NaN where a point is lost."""
        lines, ends = [], []
        for path in 100 * paths.swapaxes(0, 1):
            points = [f"{x + 100 * column:.1f} {y:.1f}" for x, y in path if np.isfinite(x + y)]
            if len(points) > 1:
                lines.append(f"M{'L'.join(points)}")
                ends.append(f"M{points[-1]}h0")
        return cls(column, style, "".join(lines), "".join(ends))


@attrs.frozen
class Strip:
    """Every step of one branch, one above the other, as a data URL."""

    caption: str
    url: str
    overlays: Sequence[Overlay]


@attrs.frozen
class Film:
    """Strips that play together."""

    camera: str
    columns: tuple[str, ...]
    steps: list[int]
    aspect: str
    strips: list[Strip]


def make_film(
    camera: str,
    clips: dict[str, Array],
    captions: Sequence[str],
    steps: Array,
    budget: int,
    overlays: Sequence[Sequence[Overlay]] = (),
    max_side: int = _MAX_SIDE,
) -> Film:
    """`clips[column][K,S,H,W,3]` side by side, shrunk until the URLs fit `budget` bytes."""
    height, width = next(iter(clips.values())).shape[2:4]
    joined = np.concatenate(list(clips.values()), axis=3)
    images = [Image.fromarray(branch.reshape(-1, *branch.shape[2:])) for branch in joined]
    scale = min(1, max_side / max(height, width))
    exact = max(height, width) <= _EXACT_UP_TO

    @functools.cache
    def encoded(branch: int, size: tuple[int, int]) -> str:
        return _data_url(images[branch].resize(size, Image.Resampling.BOX), exact)

    # The first strip alone finds a scale that usually fits, so the others are encoded only once.
    for count in (1, len(images)):
        while True:
            rows, columns = max(1, round(height * scale)), max(1, round(width * scale))
            size = (columns * len(clips), rows * len(steps))
            urls = [encoded(branch, size) for branch in range(count)]
            total = sum(map(len, urls)) * len(images) / count
            if total <= budget or max(rows, columns) <= _MIN_SIDE:
                break
            scale *= 0.9 * math.sqrt(budget / total)
    fitting = np.cumsum(list(map(len, urls))) <= budget
    strips = [
        Strip(captions[branch], urls[branch], overlays[branch] if overlays else ())
        for branch in range(fitting.sum())
    ]
    return Film(camera, tuple(clips), steps.tolist(), f"{size[0]} / {rows}", strips)


def difference(first: Array, second: Array) -> Array:
    """The absolute difference of two uint8 arrays."""
    return np.asarray(np.maximum(first, second) - np.minimum(first, second))


def _data_url(image: Image.Image, exact: bool) -> str:
    buffer = io.BytesIO()
    if exact:
        image.save(buffer, "PNG", compress_level=2)
    else:
        image.save(buffer, "JPEG", quality=90, subsampling=0)
    kind = "png" if exact else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
