"""The frames of windows, decoded once for both the model's input and the truth."""

import itertools
from collections.abc import Sequence

import numpy as np

from wamprobe import Array, UsageError, View

from ._formats import Dataset
from ._windows import Window


class Footage:
    """It holds the frames of the windows that were last asked for, at the size asked for."""

    def __init__(self, dataset: Dataset, every: int, horizon: int) -> None:
        self._dataset, self._every, self._horizon = dataset, every, horizon
        self._held: dict[tuple[str, tuple[int, int]], dict[tuple[int, int], Array]] = {}

    def clips(self, windows: Sequence[Window], view: View, steps: Sequence[int]) -> Array:
        """[C,len(steps),H,W,3], at these rows from each start. Row 0 stands in for those before."""

        def places(steps: Sequence[int]) -> list[tuple[int, int]]:
            return [(w.episode, max(w.start + step, 0)) for w in windows for step in steps]

        key = view.camera, view.size
        if not self._held.get(key, {}).keys() >= set(places(steps)):
            self._held[key] = {}
            wanted = sorted(set(places([*steps, *range(self._horizon + 1)])))
            for episode, group in itertools.groupby(wanted, key=lambda place: place[0]):
                own = list(group)
                frames = self._read(episode, view, [row * self._every for _, row in own])
                self._held[key].update(zip(own, frames, strict=True))
        frames = np.array([self._held[key][place] for place in places(steps)])
        return frames.reshape(len(windows), len(steps), *view.size, 3)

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
