"""A log's cameras: the frames of its windows, and checks of them against the rows."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array, UsageError, View

from ._formats import FrameReader
from ._log import Log
from ._windows import Window

_DECODED_BYTES = 32 * 2**20
_STRETCHES, _STEPS, _RATE = 3, 32, 10
"""A camera's check: the number of stretches, the steps in each, and the steps per second."""
_LAGS = (0, 1, -1, 2, -2, 3, -3, 4, -4)
_SIDE = 64
_FROZEN_STEPS = 5


class Footage:
    """Decodes frames once for both the model's input and the truth."""

    def __init__(self, log: Log, every: int, horizon: int, bgr: bool) -> None:
        self._log, self._dataset = log, log.dataset
        self._every, self._horizon, self._bgr = every, horizon, bgr
        self._held: dict[View, tuple[Sequence[Window], Array, Array]] = {}
        self._opened: dict[tuple[int, str], tuple[FrameReader, int]] = {}

    def open(self, windows: Sequence[Window], camera: str) -> int:
        """Check these windows' footage, and count their episodes that have spare frames."""
        used = dict.fromkeys(window.episode.index for window in windows)
        for index in (index for index in used if (index, camera) not in self._opened):
            self._opened[index, camera] = self._dataset.open_frames(self._log.read[index], camera)
        return sum(self._opened[index, camera][1] > 0 for index in used)

    def clips(self, windows: Sequence[Window], view: View, history: int = 1) -> tuple[Array, Array]:
        """The frames [C,history,H,W,3] up to each window's first row, and those [C,T,H,W,3] after.

        The view's stride plays no part. Before an episode's start, its row 0 repeats.
        """
        view = attrs.evolve(view, stride=1)
        held = self._held.pop(view, None)
        if not held or held[0] != windows or held[1].shape[1] < history:
            del held  # Free the old frames before decoding the next.
            held = windows, *self._decode(windows, view, history)
        _, past, future = self._held[view] = held
        return past[:, -history:], future

    def _decode(self, windows: Sequence[Window], view: View, history: int) -> tuple[Array, Array]:
        past = np.empty((len(windows), history, *view.size, 3), np.uint8)
        future = np.empty((len(windows), self._horizon, *view.size, 3), np.uint8)
        episodes, starts = np.array([(w.episode.index, w.start) for w in windows]).T
        rows = (starts[:, None] + np.arange(1 - history, self._horizon + 1)).clip(0) * self._every
        at_once = max(1, _DECODED_BYTES // (3 * math.prod(self._dataset.cameras[view.camera])))
        for episode in np.unique(episodes).tolist():
            own = (episodes == episode)[:, None]
            wanted = np.unique(rows[own[:, 0]]).tolist()
            for part in (wanted[at : at + at_once] for at in range(0, len(wanted), at_once)):
                for row, frame in zip(part, self._read(episode, view, part), strict=True):
                    shown = own & (rows == row)
                    past[shown[:, :history]] = future[shown[:, history:]] = frame
        return past, future

    def _read(self, episode: int, view: View, rows: Sequence[int]) -> Array:
        dataset, (read, _) = self._dataset, self._opened[episode, view.camera]
        frames, size = read(rows), dataset.cameras[view.camera]
        if frames.shape[1:3] != size:
            raise UsageError(
                f"the camera {view.camera!r} has frames of {frames.shape[1]}×{frames.shape[2]} in "
                f"episode {dataset.labels[episode]}, and the data set's are {size[0]}×{size[1]}"
            )
        frames = frames[..., ::-1] if self._bgr else frames
        if view.size == size:
            return frames
        from PIL import Image

        resize = view.size[::-1], Image.Resampling.BILINEAR
        return np.array([Image.fromarray(frame).resize(*resize) for frame in frames])

    def compare(self, camera: str, paths: dict[int, Array], fps: float | None) -> tuple[int, str]:
        """Compare how much the picture changes with how fast the robot moves.

        `paths` holds the robot's positions [N,P] by episode. The results are the rows by which the
        frames lag behind the state, and where the picture hangs, if it does.
        """
        stride, misfits, hangs = max(1, round((fps or 0) / _RATE)), [], ""
        long_enough = [pair for pair in paths.items() if len(pair[1]) > stride * _STEPS // 2]
        for episode, path in long_enough[:_STRETCHES]:
            speeds = np.linalg.norm(np.diff(path[::stride], axis=0), axis=1)
            steps = min(_STEPS, len(speeds))
            first = int(np.convolve(speeds, np.ones(steps), "valid").argmax())
            rows = stride * np.arange(first, first + steps + 1)
            changes, speeds = self._changes(episode, camera, rows), speeds[first : first + steps]
            frozen = (changes == 0) & (speeds > speeds.mean() / 2)
            runs = np.convolve(frozen, np.ones(_FROZEN_STEPS), "valid") == _FROZEN_STEPS
            if runs.any() and not hangs:
                hangs = f"row {rows[runs.argmax()]} of episode {self._dataset.labels[episode]}"
            inner = np.arange(max(_LAGS), steps - max(_LAGS))
            with np.errstate(invalid="ignore", divide="ignore"):
                fits = [np.corrcoef(changes[inner + lag], speeds[inner])[0, 1] for lag in _LAGS]
            misfits.append(1 - np.nan_to_num(fits))
        if len(misfit := np.array(misfits)) < _STRETCHES:
            return 0, hangs
        best = int(misfit.mean(axis=0).argmin())
        # A lag must fit well, and in every stretch at least twice as well as a lag of 0.
        is_sure = (misfit[:, best] < np.minimum(misfit[:, 0], 0.8) / 2).all()
        return stride * _LAGS[best] * int(is_sure), hangs

    def _changes(self, episode: int, camera: str, rows: Array) -> Array:
        """The mean change [N-1] between small copies of the frames at `rows[N]`."""
        apart = -(-max(self._dataset.cameras[camera]) // _SIDE)
        read, _ = self._opened[episode, camera]
        parts = (part.tolist() for part in np.array_split(rows, 2))
        small = [read(part)[:, ::apart, ::apart].astype("i2") for part in parts]
        changes = np.abs(np.diff(np.concatenate(small), axis=0))
        changes[changes <= 4] = 0  # This much is the codec's noise.
        return np.asarray(changes.mean(axis=(1, 2, 3)))
