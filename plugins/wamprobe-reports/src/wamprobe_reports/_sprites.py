"""Frames for the page. One image holds a clip's panes side by side, and its steps downwards."""

import base64
import io
import math
from collections.abc import Hashable, Sequence

import numpy as np

from wamprobe_core import Array

_BYTES = 7_000_000
"""The budget for all frames on the page."""
_MIN_SIDE = 16
_EXACT_UP_TO = 128
"""Frames up to this side are kept as PNG. They are shown enlarged, and JPEG's artefacts could then
be taken for the model's."""


class Sprites:
    """The page's images by name, so that a clip that is shown twice is stored once."""

    def __init__(self) -> None:
        self._clips: dict[Hashable, tuple[str, Sequence[Array], int]] = {}

    def add(self, key: Hashable, panes: Sequence[Array], share: int = 1) -> str:
        """Names the image of `panes`, each [S,H,W,3]. `share` is their weight in the budget."""
        return self._clips.setdefault(key, (f"s{len(self._clips)}", panes, share))[0]

    def urls(self) -> dict[str, str]:
        """The data URL of each. What one clip leaves of its share goes to the later ones."""
        room, shares = _BYTES, sum(share for _, _, share in self._clips.values())
        urls = {}
        for name, panes, share in self._clips.values():
            urls[name] = _fitted(panes, max(1, room * share // shares))
            room, shares = room - len(urls[name]), shares - share
        return urls


def _fitted(panes: Sequence[Array], budget: int) -> str:
    """A data URL, with the frames shrunk until it fits."""
    from PIL import Image

    steps, height, width = panes[0].shape[:3]
    image = Image.fromarray(np.concatenate(panes, axis=2).reshape(steps * height, -1, 3))
    kind, scale = "png" if max(height, width) <= _EXACT_UP_TO else "jpeg", 1.0
    while True:
        rows, columns = max(1, round(height * scale)), max(1, round(width * scale))
        size = columns * len(panes), rows * steps
        small, buffer = image.resize(size, Image.Resampling.BOX), io.BytesIO()
        small.save(buffer, kind, compress_level=2, quality=90, subsampling=0)
        url = f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
        if len(url) <= budget or max(rows, columns) <= _MIN_SIDE:
            return url
        scale *= 0.9 * math.sqrt(budget / len(url))
