"""Options of the predictions that also apply to a truth which was saved in the same way."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._clips import ClipFolder
from ._frames import ArrayFrames, ClipFrames, Size
from ._keys import base_key
from ._options import ReadOptions
from ._sets import FileSet
from ._truth import Truth


def shared_options(truth: Truth, sets: Sequence[tuple[FileSet, ReadOptions]]) -> dict[str, Any]:
    """The `drop_first` and the `border` that the truth and all predictions have in common.

    If a recorded truth has no start and is as long as the predictions, it drops the same steps. A
    video's first frame is the start by default, unless `--steps` asks for every frame. If the
    truth's frames have the predictions' size, they lose the same border.
    """
    if not sets:
        return {}
    lengths, sizes = zip(*(_length_and_size(*each) for each in sets), strict=True)
    drops, borders = ({getattr(each, key) for _, each in sets} for key in ("drop_first", "border"))
    if drops == {None} and truth.files.clips and truth.steps != truth.lengths[0]:
        drops = {1}
    has_start = truth.initial_frames or "initial_state" in truth.arrays
    is_recording = truth.branches == 1 and truth.may_hold_its_start and not has_start
    true_size = next((camera.frames.size for camera in truth.cameras.values()), ())
    is_framed_alike = set(sizes) == {true_size} and not any(each.fit for _, each in sets)
    shared = {}
    if is_recording and set(lengths) == {truth.lengths[0]} and len(drops) == 1:
        shared["drop_first"] = drops.pop()
    if is_framed_alike and not truth.options.border and len(borders) == 1:
        shared["border"] = borders.pop()
    return {key: value for key, value in shared.items() if value}


def _length_and_size(files: FileSet, options: ReadOptions) -> tuple[int | None, Size | None]:
    """The steps of a set's shortest clip, and the size of its frames."""
    for key, source in sorted(files.sources.items()):
        if isinstance(source, ClipFolder):
            clips = ClipFrames(source, list(source.clips), len(source.clips), files.branches)
            return clips.lengths[0].steps, clips.size
        if base_key(key) == "frames":
            frames = ArrayFrames.open(source, np.arange(0), options.layout)
            return frames.lengths[0].steps, frames.size
        if key in ("latents", "states") and len(source.shape) > 2:
            return source.shape[2], None
    return None, None
