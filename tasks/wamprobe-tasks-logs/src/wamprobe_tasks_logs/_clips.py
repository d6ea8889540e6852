"""The frames of windows, decoded once for both the model's input and the truth."""

from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array, UsageError, View

from ._formats import Dataset
from ._windows import Window


@attrs.frozen(eq=False)
class Clips:
    """One camera's frames around some windows. Row 0 stands in for rows before it."""

    windows: Sequence[Window]
    past: Array
    """[C,history,H,W,3], up to and with the first row."""
    future: Array
    """[C,T,H,W,3]"""


class ClipCache:
    """It holds the clips that were last asked for, by camera and size."""

    def __init__(self, dataset: Dataset, every: int, horizon: int) -> None:
        self._dataset, self._every, self._horizon = dataset, every, horizon
        self._held: dict[View, Clips] = {}

    def clips(self, windows: Sequence[Window], view: View, history: int) -> Clips:
        """With at least `history` past frames, and every step whatever the view's stride."""
        view = attrs.evolve(view, stride=1)
        held = self._held.get(view)
        if not held or held.windows != windows or held.past.shape[1] < history:
            held = self._held[view] = self._decode(windows, view, history)
        return held

    def _decode(self, windows: Sequence[Window], view: View, history: int) -> Clips:
        past, future = (
            np.empty((len(windows), steps, *view.size, 3), np.uint8)
            for steps in (history, self._horizon)
        )
        episodes, starts = np.array([(window.episode, window.start) for window in windows]).T
        rows = (starts[:, None] + np.arange(1 - history, self._horizon + 1)).clip(0) * self._every
        for episode in np.unique(episodes).tolist():
            wanted = np.unique(rows[episodes == episode]).tolist()
            frames = dict(zip(wanted, self._read(episode, view, wanted), strict=True))
            for context in np.flatnonzero(episodes == episode):
                for frame, row in zip(
                    [*past[context], *future[context]], rows[context], strict=True
                ):
                    frame[:] = frames[row]
        return Clips(windows, past, future)

    def _read(self, episode: int, view: View, rows: Sequence[int]) -> Array:
        dataset = self._dataset
        frames, size = dataset.read_frames(episode, view.camera, rows), dataset.cameras[view.camera]
        if frames.shape[1:3] != size:
            raise UsageError(
                f"the camera {view.camera!r} has frames of {frames.shape[1]}×{frames.shape[2]} in "
                f"episode {dataset.label(episode)}, and the data set's are {size[0]}×{size[1]}"
            )
        if view.size == size:
            return frames
        from PIL import Image

        resize = view.size[::-1], Image.Resampling.BILINEAR
        return np.array([Image.fromarray(frame).resize(*resize) for frame in frames])
