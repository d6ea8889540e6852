"""Checks of a log's actions and frames against its own states."""

from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array

from ._formats import Dataset, Episode

_STRETCHES, _STEPS, _RATE = 3, 32, 10
"""A camera's check: the number of stretches, the steps in each, and the steps per second."""
_LAGS = (0, 1, -1, 2, -2, 3, -3, 4, -4)
_SIDE = 64
_FROZEN_STEPS = 5
_WIDEST = 64


@attrs.frozen
class CameraCheck:
    lag: int = 0
    """The number of rows by which the camera's frames lag behind the state."""
    frozen_at: tuple[int, int] | None = None
    """An episode and a row from which the picture stands still while the robot moves."""


def repeats_state(episodes: Sequence[Episode]) -> bool:
    """Whether each row's action is that row's state."""
    return all(np.array_equal(e.actions[1:-1], e.states[1:-1]) for e in episodes)


def follows_state(episodes: Sequence[Episode]) -> bool:
    """Whether the actions are a linear function of the state, so that they never vary alone."""
    states, actions = (
        np.concatenate([np.diff(getattr(e, rows)[1:-1], axis=0) for e in episodes])[:4000]
        for rows in ("states", "actions")
    )
    if not 0 < states.shape[1] <= min(_WIDEST, len(states) / 4) or not np.isfinite(actions).all():
        return False
    rest = actions - states @ np.linalg.lstsq(states, actions, rcond=None)[0]
    return bool((rest.std(axis=0) <= 1e-3 * actions.std(axis=0)).all())


def check_camera(
    dataset: Dataset, camera: str, paths: Sequence[tuple[int, Array]], fps: float | None
) -> CameraCheck:
    """Compare how much the picture changes with how fast the robot moves.

    `paths` holds pairs of an episode's index and the robot's positions [N,P] in it.
    """
    stride, misfits, frozen_at = max(1, round((fps or 0) / _RATE)), [], None
    long_enough = [pair for pair in paths if len(pair[1]) > stride * _STEPS // 2]
    for episode, path in long_enough[:_STRETCHES]:
        speeds = np.linalg.norm(np.diff(path[::stride], axis=0), axis=1)
        steps = min(_STEPS, len(speeds))
        first = int(np.convolve(speeds, np.ones(steps), "valid").argmax())
        rows = stride * np.arange(first, first + steps + 1)
        changes, speeds = _changes(dataset, episode, camera, rows), speeds[first : first + steps]
        frozen = (changes == 0) & (speeds > speeds.mean() / 2)
        if (runs := np.convolve(frozen, np.ones(_FROZEN_STEPS), "valid") == _FROZEN_STEPS).any():
            frozen_at = frozen_at or (episode, int(rows[runs.argmax()]))
        inner = np.arange(max(_LAGS), steps - max(_LAGS))
        with np.errstate(invalid="ignore", divide="ignore"):
            misfits.append(
                [1 - np.corrcoef(changes[inner + n], speeds[inner])[0, 1] for n in _LAGS]
            )
    if len(misfits) < _STRETCHES:
        return CameraCheck(0, frozen_at)
    misfit = np.nan_to_num(misfits, nan=1)
    best = int(misfit.mean(axis=0).argmin())
    # A lag must fit well, and in every stretch at least twice as well as a lag of 0.
    is_sure = (misfit[:, best] < np.minimum(misfit[:, 0], 0.8) / 2).all()
    return CameraCheck(stride * _LAGS[best] * int(is_sure), frozen_at)


def _changes(dataset: Dataset, episode: int, camera: str, rows: Array) -> Array:
    """The mean change [N-1] between small copies of the frames at `rows[N]`."""
    apart = -(-max(dataset.cameras[camera]) // _SIDE)
    parts = (part.tolist() for part in np.array_split(rows, 2))
    small = [
        dataset.read_frames(episode, camera, p)[:, ::apart, ::apart].astype("i2") for p in parts
    ]
    changes = np.abs(np.diff(np.concatenate(small), axis=0))
    return np.asarray((changes * (changes > 4)).mean(axis=(1, 2, 3)))  # Less is the codec's noise.
