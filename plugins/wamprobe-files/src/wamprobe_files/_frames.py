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
from ._options import Tile
from ._pixels import BYTE, PixelRange, channels_last, possible_layouts
from ._shapes import check_numbers, finite

Size = tuple[int, int]
_STRAY_FRAMES = 0.01


@attrs.frozen(eq=False)
class ArrayFrames:
    """`array[C,K,...]`, or with `still` one frame per context. Context c is in `rows[c]`."""

    array: StoredArray
    rows: Array
    layout: str
    still: bool = False
    pixel_range: PixelRange = BYTE
    rival_layout: str | None = None
    """Another way to read the same shape, as when there are 3 steps and 3 channels."""

    @classmethod
    def open(
        cls, array: StoredArray, rows: Array, layout: str | None, still: bool = False
    ) -> "ArrayFrames":
        """The frames in the given layout, or else in the most usual one that fits their shape."""
        check_numbers(array)
        shape = (1, *array.shape[1:]) if still else array.shape[2:]
        layouts = possible_layouts(shape) if len(shape) == 4 and 0 not in array.shape else []
        if len(shape) == 3 and shape[-1] > 4 and 0 not in array.shape:
            layouts = ["THWC"]  # Grey.
        elif len(shape) == 4 and layout:
            given = cls(array, rows, "TCHW" if still and layout == "CTHW" else layout, still)
            layouts = [given.layout] if given.shape[-1] in (1, 3, 4) else []
        if not layouts:
            axes = "contexts" if still else "contexts, branches, steps"
            raise UsageError(
                f"{array.label} has the shape {list(array.shape)}; expected "
                f"[{axes}, height, width, 3], or 1, 3 or 4 channels before the height"
            )
        rival = layouts[1] if len(layouts) > 1 and shape[0] == shape[1] else None
        frames = cls(array, rows, layouts[0], still, rival_layout=rival)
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
            yield opaque_rgb(frames_to_bytes(picked, self.pixel_range), self.label)

    def roughly(self) -> "ArrayFrames":
        """These frames in the range that their first context spans, for when it is not settled."""
        values = np.nan_to_num(self.raw(0).astype(np.float32), posinf=0, neginf=0)
        low, high = float(values.min()), float(values.max())
        return attrs.evolve(self, pixel_range=(low, max(high, low + 1e-3)))

    def extent(self, row_ids: Sequence[str]) -> tuple[float, float]:
        """The lowest and highest colour value, apart from strays in a few frames."""
        lows, highs = [], []
        for start, block in self.array.blocks():
            finite(block, self.label, row_ids[start : start + len(block)])
            colours = self._arranged(block)[..., :3]
            lows.append(colours.min(axis=(3, 4, 5)).ravel())
            highs.append(colours.max(axis=(3, 4, 5)).ravel())
        low, high = np.sort(np.hstack(lows)), np.sort(np.hstack(highs))
        strays = int(_STRAY_FRAMES * len(low))
        return float(low[strays]), float(high[-1 - strays])

    def _arranged(self, block: Array) -> Array:
        block = block[:, None, None] if self.still else block
        return block[..., None] if block.ndim == 5 else channels_last(block, self.layout)


class ClipFrames:
    """Videos or images, for the first `count` of the contexts `ids`."""

    def __init__(
        self, folder: ClipFolder, ids: Sequence[str], count: int, branches: int, hint: str = ""
    ) -> None:
        self.rows = match_ids(list(folder.clips), ids, count, folder.label)
        for context, clips in folder.clips.items():
            if len(clips) != branches:
                raise UsageError(
                    f"{folder.label}/{context} holds {len(clips)} clips; expected {branches}, "
                    f"one per branch{hint}"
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

    def roughly(self) -> "ClipFrames":
        return self

    def _checked(self, frame: Array, label: object) -> Array:
        if frame.shape[:2] != self.size:
            raise UsageError(
                f"{label} has frames of {size_words(frame.shape)}, and {self.label} starts "
                f"with one of {size_words(self.size)}; all must have one size"
            )
        return frame


Frames = ArrayFrames | ClipFrames


@attrs.frozen
class Framing:
    """How a stored frame becomes one of `size`: its `tile` is taken, and then made to `fit`."""

    size: Size
    fit: str | None = None
    tile: Tile | None = None

    def __call__(self, frame: Array) -> Array:
        if self.tile:
            row, column = divmod(self.tile.number - 1, self.tile.columns)
            height, width = tile_size((frame.shape[0], frame.shape[1]), self.tile)
            frame = frame[row * height :, column * width :][:height, :width]
        if frame.shape[:2] == self.size:
            return frame
        height, width = self.size
        if self.fit == "resize":
            from PIL import Image

            image = Image.fromarray(np.ascontiguousarray(frame))
            return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
        top, left = (np.array(frame.shape[:2]) - self.size) // 2 * (self.fit == "crop-centre")
        return frame[top : top + height, left : left + width]

    def takes(self, stored: Size) -> bool:
        """Whether it can make a frame of this size fit."""
        height, width = tile_size(stored, self.tile)
        if self.fit == "resize":
            return min(height, width) > 0
        if self.fit:
            return height >= self.size[0] and width >= self.size[1]
        return (height, width) == self.size


@attrs.frozen
class Footage:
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

    def read(self, contexts: Iterable[int], part: slice = slice(None)) -> Array:
        """Frames [C,K,S,H,W,3], of all the steps or of this `part` of them."""
        order, steps = np.fromiter(contexts, int), self.steps[part]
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
        return result


def check_true_size(frames: Frames, framing: Framing) -> None:
    if not framing.takes(frames.size) or min(framing.size) < 1:
        raise UsageError(
            f"{frames.label} has frames of {size_words(frames.size)} (height × width), "
            f"and the truth's are {size_words(framing.size)}"
        )


def tile_size(size: Size, tile: Tile | None) -> Size:
    return (size[0] // tile.rows, size[1] // tile.columns) if tile else size


def size_words(size: Sequence[int]) -> str:
    return f"{size[0]}×{size[1]}"
