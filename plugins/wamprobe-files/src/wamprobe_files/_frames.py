"""Stored frames of any kind as uint8 [K,S,H,W,3] per context."""

from collections.abc import Iterable, Mapping, Sequence

import attrs
import numpy as np

from wamprobe import Array, UsageError
from wamprobe.plugin import frames_to_bytes

from ._clips import Clip, ClipFolder
from ._media import check_size, opaque_rgb
from ._npy import StoredArray
from ._pixels import (
    BYTE,
    PixelRange,
    channels_last,
    decide_range,
    mean_error,
    possible_layouts,
)
from ._reading import Reading, Timeline
from ._shapes import check_numbers, finite

Size = tuple[int, int]
_DECLARED_OVERSHOOT = 0.5
_STRAY_FRAMES = 0.01


@attrs.define
class ArrayFrames:
    """`array[C,K,...]`, or with `still` one frame per context; context c is in `rows[c]`."""

    array: StoredArray
    layout: str | None
    still: bool = False
    rows: Array = attrs.field(init=False)
    pixel_range: PixelRange = BYTE
    rival_layout: str | None = attrs.field(init=False, default=None)
    """Another reading of the same shape, as when there are 3 steps and 3 channels."""

    def __attrs_post_init__(self) -> None:
        check_numbers(self.array)
        shape = self.array.shape[1:] if self.still else self.array.shape[2:]
        shape = (1, *shape) if self.still else shape
        layouts = possible_layouts(shape) if len(shape) == 4 and 0 not in self.array.shape else []
        if len(shape) == 3 and shape[-1] > 4 and 0 not in self.array.shape:
            layouts = ["THWC"]  # Grey.
        elif len(shape) == 4 and self.layout:
            layouts = ["TCHW" if self.still and self.layout == "CTHW" else self.layout]
            layouts = layouts if self._view(layouts[0]).shape[-1] in (1, 3, 4) else []
        if not layouts:
            axes = "contexts" if self.still else "contexts, branches, steps"
            raise UsageError(
                f"{self.label} has the shape {list(self.array.shape)}; expected "
                f"[{axes}, height, width, 3], or 1, 3 or 4 channels before the height"
            )
        self.layout = layouts[0]
        if len(layouts) > 1 and shape[0] == shape[1]:
            self.rival_layout = layouts[1]
        check_size(*self.size, self.label)

    @property
    def label(self) -> str:
        return self.array.label

    @property
    def length(self) -> int:
        return int(self._view(self.layout).shape[2])

    @property
    def size(self) -> Size:
        height, width = self._view(self.layout).shape[3:5]
        return height, width

    def raw(self, context: int) -> Array:
        """[K,T,H,W,channels] as stored."""
        return np.asarray(self._arranged(self.array.take(self.rows[[context]]), self.layout)[0])

    def read(self, context: int, timeline: Timeline) -> Iterable[Array]:
        for clip in self.raw(context):
            steps = timeline.picked
            picked = clip[steps.start : steps.stop : steps.step]
            yield opaque_rgb(frames_to_bytes(picked, self.pixel_range), self.label)

    def extent(self, row_ids: Sequence[str]) -> tuple[float, float]:
        """The lowest and highest colour value, apart from strays in a few frames."""
        lows, highs = [], []
        for start, block in self.array.blocks():
            finite(block, self.label, row_ids[start : start + len(block)])
            colours = self._arranged(block, self.layout)[..., :3]
            lows.append(colours.min(axis=(3, 4, 5)).ravel())
            highs.append(colours.max(axis=(3, 4, 5)).ravel())
        low, high = np.sort(np.hstack(lows)), np.sort(np.hstack(highs))
        strays = int(_STRAY_FRAMES * len(low))
        return float(low[strays]), float(high[-1 - strays])

    def _view(self, layout: str | None) -> Array:
        return self._arranged(np.broadcast_to(np.uint8(0), self.array.shape), layout)

    def _arranged(self, block: Array, layout: str | None) -> Array:
        block = block[:, None, None] if self.still else block
        return block[..., None] if block.ndim == 5 else channels_last(block, layout or "THWC")


@attrs.define
class ClipFrames:
    """Videos or images; context c is the folder number `rows[c]`."""

    folder: ClipFolder
    rows: Array = attrs.field(init=False)
    contexts: list[list[Clip]] = attrs.field(init=False)
    length: int = attrs.field(init=False)
    size: Size = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self.contexts = list(self.folder.clips.values())
        frames, self.length = self.contexts[0][0].read(range(1))
        if not frames:
            raise UsageError(f"{self.label} holds no frames")
        self.size = frames[0].shape[0], frames[0].shape[1]

    @property
    def label(self) -> str:
        """Of the clip that gives the length and the size."""
        return str(self.contexts[0][0].path)

    def check_branches(self, count: int) -> None:
        for clips in self.contexts:
            if len(clips) != count:
                raise UsageError(
                    f"{clips[0].path.parent} holds {len(clips)} clips; expected {count}, "
                    "one per branch"
                )

    def read(self, context: int, timeline: Timeline) -> Iterable[Array]:
        for clip in self.contexts[self.rows[context]]:
            frames, length = clip.read(timeline.picked)
            timeline.check(length, str(clip.path))
            if sizes := {frame.shape[:2] for frame in frames} - {self.size}:
                raise UsageError(
                    f"{clip.path} has frames of {_words(sizes.pop())}, and {self.label} starts "
                    f"with one of {_words(self.size)}; all must have one size"
                )
            yield np.stack(frames)


def open_frames(source: StoredArray | ClipFolder, reading: Reading) -> ArrayFrames | ClipFrames:
    if isinstance(source, ClipFolder):
        return ClipFrames(source)
    return ArrayFrames(source, reading.layout)


@attrs.frozen
class Footage:
    """One camera of a set, at the steps and the size that are scored."""

    frames: ArrayFrames | ClipFrames
    branches: int
    timeline: Timeline
    size: Size
    fit: str | None = None

    def __attrs_post_init__(self) -> None:
        frames = self.frames
        self.timeline.check(frames.length, frames.label)
        problem = f"{frames.label} has frames of {_words(frames.size)} (height × width)"
        problem += f", and the truth's are {_words(self.size)}"
        if frames.size != self.size and self.timeline.is_truth:
            raise UsageError(problem)
        if frames.size != self.size and not self.fit:
            raise UsageError(
                f"{problem}. If they were scaled, pass --fit resize; if they were padded, "
                "--fit crop (keeps the top left) or --fit crop-centre"
            )
        if self.fit != "resize" and (np.array(frames.size) < self.size).any():
            raise UsageError(f"{problem}, so no crop fits; pass --fit resize")

    def read(self, contexts: Iterable[int]) -> Array:
        """[C,K,S,H,W,3]"""
        order = np.fromiter(contexts, int)
        shape = (len(order), self.branches, self.timeline.count, *self.size, 3)
        result = np.empty(shape, np.uint8)
        for position in np.argsort(self.frames.rows[order]):  # Forwards through the file.
            for branch, clip in enumerate(self.frames.read(order[position], self.timeline)):
                fits = self.frames.size == self.size
                result[position, branch] = clip if fits else [self._fitted(f) for f in clip]
        return result

    def _fitted(self, frame: Array) -> Array:
        height, width = self.size
        if self.fit == "resize":
            from PIL import Image

            image = Image.fromarray(np.ascontiguousarray(frame))
            return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
        top, left = (np.array(frame.shape[:2]) - self.size) // 2 * (self.fit == "crop-centre")
        return frame[top : top + height, left : left + width]


def settle(
    footage: Sequence[Footage],
    references: Mapping[int, Array],
    reading: Reading,
    row_ids: Sequence[str],
) -> PixelRange | None:
    """Decide one pixel range for all cameras of a file, and check a doubtful order of axes.

    `references[i]` are frames [1,K,S,H,W,3] that the first context of `footage[i]` should resemble.
    """
    arrays = [
        (shots, shots.frames, references.get(index))
        for index, shots in enumerate(footage)
        if isinstance(shots.frames, ArrayFrames)
    ]
    pixel_range = None
    if scaled := [entry for entry in arrays if entry[1].array.dtype != np.uint8]:
        extents = np.array([frames.extent(row_ids) for _, frames, _ in scaled])
        pixel_range = _range_of(*scaled[0], extents.min(), extents.max(), reading)
        for _, frames, _ in scaled:
            frames.pixel_range = pixel_range
    for shots, frames, reference in arrays:
        if frames.rival_layout and reference is not None:
            _check_layout(shots, frames, reference)
    return pixel_range


def _range_of(
    footage: Footage,
    frames: ArrayFrames,
    reference: Array | None,
    low: float,
    high: float,
    reading: Reading,
) -> PixelRange:
    def error(pixel_range: PixelRange) -> float:
        assert reference is not None
        frames.pixel_range = pixel_range
        return mean_error(footage.read([0]), reference)

    found = f"{frames.label} holds {frames.array.dtype} values from {low:.4g} to {high:.4g}"
    if reading.pixel_range:
        black, white = reading.pixel_range
        slack = _DECLARED_OVERSHOOT * (white - black)
        if low < black - slack or high > white + slack:
            raise UsageError(f"{found}, far outside the given pixel range {black:g}..{white:g}")
        return reading.pixel_range
    judged = error if reference is not None and not footage.timeline.is_truth else None
    if decided := decide_range(low, high, frames.raw(0)[0, ..., :3], judged):
        return decided
    raise UsageError(
        f"{found}, which leaves it ambiguous what black and white are. "
        f"{_how(footage, 'pixel_range', '0..1')}, or -1..1, 0..255 or whatever the range is"
    )


def _check_layout(footage: Footage, frames: ArrayFrames, reference: Array) -> None:
    usual, errors = frames.layout, []
    for layout in (frames.rival_layout, usual):
        frames.layout = layout
        errors.append(mean_error(footage.read([0]), reference))
    if errors[0] < errors[1]:
        raise UsageError(
            f"{frames.label} has as many steps as channels, and it is unclear which come first. "
            f"{_how(footage, 'layout', 'TCHW')} for steps first, or CTHW for channels first"
        )


def _how(footage: Footage, option: str, value: str) -> str:
    if footage.timeline.is_truth:
        return f"Follow the truth's path with ,{option}={value}"
    return f"Pass --{option.replace('_', '-')}={value}"


def _words(size: Sequence[int]) -> str:
    return f"{size[0]}×{size[1]}"
