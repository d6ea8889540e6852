"""The frames of windows, decoded once for both the model's input and the truth."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array, UsageError, View

from ._formats import Dataset
from ._windows import Window

_DECODED_BYTES = 32 * 2**20


@attrs.frozen(eq=False)
class WindowFrames:
    """One camera's frames around some windows. Before an episode's start, its row 0 repeats."""

    windows: Sequence[Window]
    past: Array
    """[C,history,H,W,3], ending with each window's first row."""
    future: Array
    """[C,T,H,W,3]"""


class ClipCache:
    """Keeps the frames that were last asked for, by camera and size."""

    def __init__(self, dataset: Dataset, every: int, horizon: int, bgr: bool) -> None:
        self._dataset, self._every, self._horizon, self._bgr = dataset, every, horizon, bgr
        self._held: dict[View, WindowFrames] = {}

    def clips(self, windows: Sequence[Window], view: View, history: int) -> WindowFrames:
        """At least `history` past frames and every future one, whatever the view's stride."""
        view = attrs.evolve(view, stride=1)
        held = self._held.pop(view, None)
        if held and (held.windows != windows or held.past.shape[1] < history):
            held = None  # Free the old frames before decoding the next.
        return self._held.setdefault(view, held or self._decode(windows, view, history))

    def _decode(self, windows: Sequence[Window], view: View, history: int) -> WindowFrames:
        past, future = (
            np.empty((len(windows), steps, *view.size, 3), np.uint8)
            for steps in (history, self._horizon)
        )
        episodes, starts = np.array([(w.sample.episode, w.start) for w in windows]).T
        rows = (starts[:, None] + np.arange(1 - history, self._horizon + 1)).clip(0) * self._every
        at_once = max(1, _DECODED_BYTES // (3 * math.prod(self._dataset.cameras[view.camera])))
        for episode in np.unique(episodes).tolist():
            own = (episodes == episode)[:, None]
            wanted = np.unique(rows[own[:, 0]]).tolist()
            for part in (wanted[at : at + at_once] for at in range(0, len(wanted), at_once)):
                for row, frame in zip(part, self._read(episode, view, part), strict=True):
                    shown = own & (rows == row)
                    past[shown[:, :history]] = future[shown[:, history:]] = frame
        return WindowFrames(windows, past, future)

    def _read(self, episode: int, view: View, rows: Sequence[int]) -> Array:
        dataset = self._dataset
        frames, size = dataset.read_frames(episode, view.camera, rows), dataset.cameras[view.camera]
        if frames.shape[1:3] != size:
            raise UsageError(
                f"the camera {view.camera!r} has frames of {frames.shape[1]}×{frames.shape[2]} in "
                f"episode {dataset.label(episode)}, and the data set's are {size[0]}×{size[1]}"
            )
        frames = frames[..., ::-1] if self._bgr else frames
        if view.size == size:
            return frames
        from PIL import Image

        resize = view.size[::-1], Image.Resampling.BILINEAR
        return np.array([Image.fromarray(frame).resize(*resize) for frame in frames])
