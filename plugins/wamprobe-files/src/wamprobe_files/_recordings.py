"""Options of the predictions that also apply to a truth which was saved in the same way."""

from collections.abc import Sequence
from typing import Any

from ._frames import channels_last
from ._keys import base_key
from ._options import ReadOptions
from ._sets import FileSet
from ._truth import Truth


def shared_options(truth: Truth, sets: Sequence[tuple[ReadOptions, FileSet]]) -> dict[str, Any]:
    """The `drop_first` and the `border` that the truth and all predictions have in common.

    If a recorded truth has no start and is as long as the predictions, it drops the same steps. A
    video's first frame is the start by default, unless `--steps` asks for every frame. If the
    truth's frames have the predictions' size, they lose the same border.
    """
    shapes = [_clip_shape(*each) for each in sets]
    drops, borders = ({getattr(each, key) for each, _ in sets} for key in ("drop_first", "border"))
    if drops == {None} and truth.files.clips and truth.steps != truth.lengths[0]:
        drops = {1}
    has_start = truth.initial_frames or "initial_state" in truth.arrays
    is_recording = truth.branches == 1 and truth.may_hold_its_start and not has_start
    true_size = next((camera.frames.shape[3:5] for camera in truth.cameras.values()), None)
    is_framed_alike = {s[1:3] for s in shapes} == {true_size} and not any(o.fit for o, _ in sets)
    shared = {}
    if is_recording and {shape[:1] for shape in shapes} == {truth.lengths[:1]} and len(drops) == 1:
        shared["drop_first"] = drops.pop()
    if is_framed_alike and not truth.options.border and len(borders) == 1:
        shared["border"] = borders.pop()
    return {key: value for key, value in shared.items() if value}


def _clip_shape(options: ReadOptions, files: FileSet) -> tuple[int, ...]:
    """The steps of a set's shortest clip, and then the height and the width of any frames."""
    for key, array in sorted(files.arrays.items()):
        if base_key(key) == "frames":
            return channels_last(array, options.layout, []).shape[2:5]
        if key in ("latents", "states"):
            return array.shape[2:3]
    return ()
