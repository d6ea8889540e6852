"""Stored frames of any kind as uint8 [K,S,H,W,3] per context."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np

from wamprobe.plugin import frames_to_bytes
from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import in_threads

from ._arrays import Length, StoredArray, lengths_of
from ._buffers import Buffers
from ._clips import ClipFolder
from ._ids import match_ids
from ._images import check_size, opaque_rgb
from ._options import Border, ReadOptions, Tile
from ._shapes import check_shape

Size = tuple[int, int]
PixelRange = tuple[float, float]
_CHANNEL_AXES = {"THWC": 3, "TCHW": 1, "CTHW": 0}


def possible_layouts(clip_shape: tuple[int, ...]) -> list[str]:
    """The ways to read one clip of four axes, the most usual first."""
    fitting = [name for name, axis in _CHANNEL_AXES.items() if clip_shape[axis] in (1, 3, 4)]
    return sorted(fitting, key=lambda n: (n != "THWC", clip_shape[_CHANNEL_AXES[n]] != 3))


@attrs.frozen(eq=False)
class ArrayFrames:
    """The frames in `array[C,K,...]`. Context c is in `rows[c]`."""

    array: StoredArray
    rows: Array
    layout: str
    note: str | None = None
    pixel_range: PixelRange = (0, 255)
    diverged: Array | None = None
    """[rows,K,T]: the frames that are not finite, if there are any."""

    @classmethod
    def open(cls, array: StoredArray, rows: Array, layout: str | None) -> "ArrayFrames":
        """The frames in the given layout, or else in the most usual one that fits their shape."""
        shape, note = array.shape[2:], None
        layouts = possible_layouts(shape) if len(shape) == 4 else []
        layouts = [each for each in layouts if layout in (None, each)]
        if len(shape) == 3 and shape[-1] > 4:
            layouts = ["THWC"]  # Grey.
        if not layouts:
            raise UsageError(
                f"{array.label} has the shape {list(array.shape)}; expected frames of "
                "[height, width, 3], or with 1, 3 or 4 channels before the height or the steps"
                + ". If its third axis holds samples, pass --samples"
                * (len(shape) == 5)
            )
        if layouts == ["TCHW", "CTHW"] and shape[0] == shape[1] > 1:
            note = f"{array.label} is read with its steps first; if not, give the layout CTHW"
        frames = cls(array, rows, layouts[0], note)
        check_size(*frames.size, array.label)
        return frames

    @property
    def label(self) -> str:
        return self.array.label

    @property
    def shape(self) -> tuple[int, ...]:
        """The sizes of the axes [C,K,T,H,W,channels]."""
        return self._arranged(np.broadcast_to(np.uint8(0), self.array.shape)).shape

    @property
    def lengths(self) -> tuple[Length, Length]:
        return lengths_of(self.array, self.shape[2])

    @property
    def size(self) -> Size:
        return self.shape[3], self.shape[4]

    def raw(self, context: int) -> Array:
        """A context's values [K,T,H,W,channels] as they are stored."""
        return np.asarray(self._arranged(self.array.take(self.rows[[context]]))[0])

    def read(self, context: int, steps: range) -> Iterator[Iterable[Array]]:
        """Each branch's frames [H,W,3] at these steps."""
        for clip in self.raw(context):
            picked = clip[steps.start : steps.stop : steps.step]
            picked = picked if self.diverged is None else np.where(np.isfinite(picked), picked, 255)
            yield opaque_rgb(frames_to_bytes(picked, self.pixel_range), self.label)

    def extremes(self) -> Array:
        """The lowest and the highest colour value [2,rows,K,T] of each frame."""
        found = []
        for _, block in self.array.blocks():
            colours = self._arranged(block)[..., :3]
            found.append([colours.min(axis=(3, 4, 5)), colours.max(axis=(3, 4, 5))])
        return np.concatenate(found, axis=1, dtype=float)

    def _arranged(self, block: Array) -> Array:
        axis = _CHANNEL_AXES[self.layout] + 2
        return block[..., None] if block.ndim == 5 else np.moveaxis(block, axis, -1)


class ClipFrames:
    """Videos or images, for the first `count` of the contexts `ids`."""

    note = diverged = None

    def __init__(self, folder: ClipFolder, ids: Sequence[str], count: int, branches: int) -> None:
        self.rows = match_ids(list(folder.clips), ids, count, folder.label)
        for context, clips in folder.clips.items():
            if len(clips) != branches:
                raise UsageError(
                    f"{folder.label}/{context} holds {len(clips)} clips; expected {branches}, "
                    "one per branch"
                )
        contexts = list(folder.clips.values())
        self._contexts = [contexts[row] for row in self.rows]
        lengths = [Length(len(c.frames), str(c.path)) for clips in self._contexts for c in clips]
        self.lengths = min(lengths), max(lengths)
        self.label = lengths[0].label
        (first,) = self._contexts[0][0].read(range(1))
        self.size: Size = first.shape[0], first.shape[1]

    def read(self, context: int, steps: range) -> Iterator[Iterable[Array]]:
        """Each branch's frames [H,W,3] at these steps."""
        for clip in self._contexts[context]:
            yield map(self._checked, clip.read(steps), itertools.repeat(clip.path))

    def _checked(self, frame: Array, label: object) -> Array:
        if frame.shape[:2] != self.size:
            raise UsageError(
                f"{label} has frames of {size_words(frame.shape)}, and {self.label} starts "
                f"with one of {size_words(self.size)}; all must have one size"
            )
        return frame


Frames = ArrayFrames | ClipFrames


def open_frames(
    source: StoredArray | ClipFolder,
    ids: Sequence[str],
    rows: Array,
    count: int,
    branches: int,
    options: ReadOptions,
) -> Frames:
    """The frames of the first `len(rows)` of `ids`. An array has `count` rows, theirs in `rows`."""
    if isinstance(source, ClipFolder):
        return ClipFrames(source, ids, len(rows), branches)
    check_shape(source, {"contexts": count, "branches": branches}, more=True)
    return ArrayFrames.open(source, rows, options.layout)


@attrs.frozen
class Framing:
    """Takes a stored frame's `tile`, crops the `border`, and brings it to `size` by `fit`."""

    size: Size
    fit: str | None = None
    tile: Tile | None = None
    border: Border | None = None

    def __call__(self, frame: Array) -> Array:
        frame = self._inner(frame)
        if frame.shape[:2] == self.size:
            return frame
        height, width = self.size
        if self.fit == "resize":
            from PIL import Image

            image = Image.fromarray(np.ascontiguousarray(frame))
            return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
        top, left = (np.array(frame.shape[:2]) - self.size) // 2 * (self.fit == "crop-centre")
        return frame[top : top + height, left : left + width]

    def inner_size(self, stored: Size) -> Size:
        """The size of a stored frame's tile, without its border."""
        height, width = self._inner(np.broadcast_to(0, stored)).shape
        return height, width

    def takes(self, stored: Size) -> bool:
        """Whether a stored frame of this size can be brought to `size`."""
        height, width = self.inner_size(stored)
        if self.fit == "resize":
            return min(height, width) > 0
        if self.fit:
            return height >= self.size[0] and width >= self.size[1]
        return (height, width) == self.size

    def _inner(self, frame: Array) -> Array:
        if self.tile:
            row, column = divmod(self.tile.number - 1, self.tile.columns)
            height, width = len(frame) // self.tile.rows, frame.shape[1] // self.tile.columns
            frame = frame[row * height :, column * width :][:height, :width]
        top, right, bottom, left = self.border or (0, 0, 0, 0)
        return frame[top : -bottom or None, left : -right or None]


@attrs.frozen
class StoredCamera:
    """One camera of a set, at the stored `steps` and the size that are scored."""

    frames: Frames
    branches: int
    steps: range
    framing: Framing
    first: int = 0
    """The stored branch at which its `branches` start."""
    buffers: Buffers = attrs.field(factory=Buffers, eq=False)

    @property
    def size(self) -> Size:
        return self.framing.size

    def every(self, stride: int) -> "StoredCamera":
        """The frames after every `stride` steps."""
        return attrs.evolve(self, steps=self.steps[stride - 1 :: stride])

    def read(self, contexts: Iterable[int]) -> Array:
        """Frames [C,K,S,H,W,3] of uint8, or of floats with NaN where the stored ones diverged."""
        order, steps = np.fromiter(contexts, int), self.steps
        result = self.buffers.empty((len(order), self.branches, len(steps), *self.size, 3))

        def fill(job: tuple[Array, Iterable[Array]]) -> None:
            place, clip = job
            if isinstance(clip, np.ndarray) and self.framing == Framing(self.frames.size):
                place[:] = clip
                return
            for step, frame in enumerate(clip):
                place[step] = self.framing(frame)

        stop, lazy = self.first + self.branches, []
        for position in np.argsort(self.frames.rows[order]):  # Forwards through the file.
            clips = itertools.islice(self.frames.read(order[position], steps), self.first, stop)
            for job in zip(result[position], clips, strict=False):
                if isinstance(job[1], np.ndarray):
                    fill(job)
                else:
                    lazy.append(job)
        in_threads(fill, lazy)
        if self.frames.diverged is None:
            return result
        diverged = self.frames.diverged[self.frames.rows[order], self.first : stop][:, :, steps]
        return np.where(diverged[..., None, None, None], np.float16(np.nan), result)


def size_words(size: Sequence[int]) -> str:
    return f"{size[0]}×{size[1]}"
