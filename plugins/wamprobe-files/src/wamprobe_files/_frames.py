"""Stored frames of any kind as uint8 [C,K,S,H,W,3]."""

import functools
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from wamprobe.plugin import frames_to_bytes
from wamprobe_core import Array
from wamprobe_core.plugin import in_threads

from ._arrays import ArrayView, StoredArray
from ._buffers import Buffers
from ._clips import Clips
from ._images import check_size, opaque_rgb
from ._options import ReadOptions

Size = tuple[int, int]
_CHANNEL_AXES = {"THWC": 3, "TCHW": 1, "CTHW": 0}


def possible_layouts(clip_shape: tuple[int, ...]) -> list[str]:
    """The ways to read one clip of four axes, the most usual first."""
    fitting = [name for name, axis in _CHANNEL_AXES.items() if clip_shape[axis] in (1, 3, 4)]
    return sorted(fitting, key=lambda n: (n != "THWC", clip_shape[_CHANNEL_AXES[n]] != 3))


def channels_last(array: StoredArray, layout: str | None, notes: list[str]) -> StoredArray:
    """Frames [C,K,T,H,W,channels], from the given layout or else the most usual one that fits."""
    shape = array.shape[2:]
    layouts = possible_layouts(shape) if len(shape) == 4 else []
    layouts = [each for each in layouts if layout in (None, each)]
    if isinstance(array, Clips):
        return array
    if len(shape) == 3 and shape[-1] > 4:  # Grey.
        frames = array.indexed(*[slice(None)] * 4, None)
    elif layouts:
        axis = _CHANNEL_AXES[layouts[0]] + 2
        frames = ArrayView(array, functools.partial(np.moveaxis, source=axis, destination=-1))
    else:
        hint = ". If its third axis holds samples, pass --samples" if len(shape) == 5 else ""
        other = "or with 1, 3 or 4 channels before the height or the steps"
        raise array.wrong_shape(f"frames of [height, width, 3], {other}{hint}")
    if layouts == ["TCHW", "CTHW"] and shape[0] == shape[1] > 1:
        notes.append(f"{array.label} is read with its steps first; if not, give the layout CTHW")
    check_size(frames.shape[3], frames.shape[4], array.label)
    return frames


@attrs.frozen(eq=False)
class Camera:
    """The stored `steps` of `frames[C,K,T,H,W,channels]`, in which context c is in `rows[c]`.

    The `options` give each frame's tile, its border, and how it is then brought to `size`.
    """

    frames: StoredArray
    rows: Array
    steps: range
    options: ReadOptions
    size: Size = attrs.field(default=attrs.Factory(lambda self: self.inner_size, takes_self=True))
    pixel_range: tuple[float, float] = (0, 255)
    buffers: Buffers = attrs.field(factory=Buffers)

    @property
    def inner_size(self) -> Size:
        """The size of a stored frame's tile, without its border."""
        height, width = self._inner(np.broadcast_to(0, self.frames.shape[3:5])).shape
        return height, width

    @property
    def fits(self) -> bool:
        """Whether the stored frames can be brought to `size`."""
        if self.options.fit:
            least = (1, 1) if self.options.fit == "resize" else self.size
            return bool(np.greater_equal(self.inner_size, least).all())
        return self.inner_size == self.size

    def every(self, stride: int) -> "Camera":
        """The frames after every `stride` steps."""
        return attrs.evolve(self, steps=self.steps[stride - 1 :: stride])

    def read(self, contexts: Array | list[int], branches: Array | None = None) -> Array:
        """Frames [C,K,S,H,W,3] of the stored `branches[C,K]` or [K], by default all.

        They are uint8, or floats with NaN if some stored frames are not finite.
        """
        frames, rows, steps = self.frames, self.rows[contexts], self.steps
        branches = np.arange(frames.shape[1]) if branches is None else branches
        chosen = np.broadcast_to(branches, (len(rows), branches.shape[-1]))
        result = self.buffers.empty((*chosen.shape, len(steps), *self.size, 3))

        def fill(at: Any, clip: Iterable[Array]) -> None:
            for step, frame in enumerate(clip):
                result[at][step] = self._framed(frame)

        if isinstance(frames, Clips):
            places: Iterable[Any] = np.ndindex(chosen.shape)
            in_threads(lambda at: fill(at, frames.decode(rows[at[0]], chosen[at], steps)), places)
            return result
        diverged = np.zeros(result.shape[:3], bool)
        for position in np.argsort(rows):  # Forwards through the file.
            stored = frames.take(rows[[position]])[0, :, steps.start : steps.stop : steps.step]
            for branch, clip in enumerate(stored[k] for k in chosen[position]):
                if clip.dtype.kind == "f" and not (finite := np.isfinite(clip)).all():
                    diverged[position, branch] = ~finite[..., :3].all(axis=(1, 2, 3))
                    clip = np.where(finite, clip, 255)
                pictures = opaque_rgb(frames_to_bytes(clip, self.pixel_range), frames.label)
                if frames.shape[3:5] == self.size == self.inner_size:
                    result[position, branch] = pictures
                else:
                    fill((position, branch), pictures)
        if diverged.any():
            return np.where(diverged[..., None, None, None], np.float16(np.nan), result)
        return result

    def _framed(self, frame: Array) -> Array:
        frame, (height, width) = self._inner(frame), self.size
        if frame.shape[:2] == self.size:
            return frame
        if self.options.fit == "resize":
            from PIL import Image

            image = Image.fromarray(np.ascontiguousarray(frame))
            return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
        is_centred = self.options.fit == "crop-centre"
        top, left = np.subtract(frame.shape[:2], self.size) // 2 * is_centred
        return frame[top : top + height, left : left + width]

    def _inner(self, frame: Array) -> Array:
        if tile := self.options.tile:
            row, column = divmod(tile.number - 1, tile.columns)
            height, width = len(frame) // tile.rows, frame.shape[1] // tile.columns
            frame = frame[row * height :, column * width :][:height, :width]
        top, right, bottom, left = self.options.border or (0, 0, 0, 0)
        return frame[top : -bottom or None, left : -right or None]
