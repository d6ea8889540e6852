"""Frames that show another moment than their own: `time-offset`, `camera-lag`, teacher forcing.

Every predicted frame is dated by the true moment that it is most like. A model that is merely slow
or fast falls ever further behind or ahead, so a fault must fit far better than any such speed.
"""

from collections.abc import Iterator

import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Trial, View

from .._cards import CAMERA_LAG, TIME_OFFSET, TRUTH_LEAK
from .._evidence import Cause, plural
from .common import CameraCase, by_camera, sampled_clips, vectors

_STEPS = 16
_FLOOR = 0.1**2
"""The squared precision of a frame's date, in steps."""
_SPEEDS = np.arange(61) / 20


def _measure(trial: Trial, view: View) -> dict[str, Array]:
    """Give each frame a date [C,K,S] in steps, where the initial frame has 0.

    It is NaN where the truth hardly moves, so that moments cannot be told apart.
    """
    predicted, true = sampled_clips(trial, view)
    predicted, true = vectors(predicted[:, :, :_STEPS]), vectors(true[:, :, : _STEPS + 1])
    predicted, true = predicted - true[:, :, 1:2], true - true[:, :, 1:2]
    shared, own = predicted @ true.swapaxes(2, 3), true @ true.swapaxes(2, 3)
    lengths = np.einsum("cktt->ckt", own)
    nearest = (lengths[:, :, None] - 2 * shared).argmin(axis=-1)
    c, k, s = np.indices(nearest.shape)
    dates = nearest.astype(float)
    for way in (-1, 1):  # It lies part of the way to each neighbouring moment.
        other = (nearest + way).clip(0, predicted.shape[2])
        gap = lengths[c, k, other] + lengths[c, k, nearest] - 2 * own[c, k, nearest, other]
        along = shared[c, k, s, other] - shared[c, k, s, nearest]
        along += lengths[c, k, nearest] - own[c, k, nearest, other]
        dates += way * (along / gap.clip(min=1)).clip(0, 0.5)
    moves = np.square(np.diff(true, axis=2)).sum(axis=-1)
    still = moves <= np.maximum(0.05 * moves.max(axis=2, keepdims=True), true.shape[-1] * 0.01)
    at_rest = np.pad(still, [(0, 0), (0, 0), (1, 1)])
    unsure = still | at_rest[c, k, nearest] | at_rest[c, k, nearest + 1]
    return {"dates": np.where(unsure, np.nan, dates)}


def _judge(camera: CameraCase) -> Iterator[Finding]:
    weights = np.isfinite(camera["dates"]).sum(axis=1)
    dates = np.nanmedian(np.where(weights[:, None] > 0, camera["dates"], 0), axis=1)
    steps = np.arange(1, dates.shape[1] + 1)
    if len(steps) < 2:
        return
    setup = camera.case.setup
    start = int(setup.task.recorded and "initial_frame" not in setup.task.provides)

    def errors(path: Array) -> Array:
        misses = np.square(dates - path.clip(start, len(steps))).clip(max=1) + _FLOOR
        return np.asarray((weights * misses).sum(axis=1))

    before = errors(steps)
    lags = [lag for size in range(1, len(steps) // 2 + 1) for lag in (size, -size)]
    speed, offset, forcing = (
        camera.try_correction(before, {key: errors(path) for key, path in paths.items()})
        for paths in (
            {speed: speed * steps for speed in _SPEEDS},
            {lag: steps - lag for lag in lags},
            {lag: steps - lag for lag in (0.3, 0.4, 0.5, 0.6, 0.7)},
        )
    )
    # A model that is asked sees no true step.
    could_see = not (setup.answers_again or setup.sees_truth)
    if could_see and forcing.works and forcing.beats(speed.after) and forcing.beats(offset.after):
        text = (
            f"Its {camera.frames} fall {forcing.choice:.0%} short at the first step and never "
            "further behind, as when each step starts from the true previous frame."
        )
        yield forcing.finding(Cause(TRUTH_LEAK, text, "Allowing for this"), of=" in time")
    elif offset.works and offset.beats(speed.after):
        size, late = abs(offset.choice), offset.choice > 0
        when = f"{size} {plural('step', size)} {'late' if late else 'early'}"
        text = f"Its {camera.frames} are {when}."
        if late and not setup.answers_again:
            text += f" If its clips start with conditioning frames, pass --drop-first {size}."
        yield offset.finding(Cause(TIME_OFFSET, text, "Shifting them"), of=" in time")


def _measure_lags(trial: Trial) -> dict[str, Array]:
    # The lags are found after the models are set up, so only the task's own spec has them.
    lags = trial.chunk.task.spec.camera_lags
    cameras = (view.camera for view in trial.setup.views if view.camera in lags)
    return {camera: np.full(len(trial.chunk), float(lags[camera])) for camera in cameras}


def _judge_lags(case: Case) -> list[Finding]:
    """A model that is accurate has learnt the lag, and the header alone mentions it."""
    if not case.measured or case.verdict["accurate"].answer == "yes":
        return []
    lags = (
        f"The recording's camera {camera!r} {'lags behind' if rows[0] > 0 else 'runs ahead of'} "
        f"its own state by about {abs(rows[0]):g} of its rows."
        for camera, rows in case.measured.items()
    )
    return [Finding(CAMERA_LAG, " ".join(lags), output="frames")]


DIAGNOSIS = by_camera(_measure, _judge)
LAG = Diagnosis(_judge_lags, _measure_lags, requires=("frames",), needs=(), contexts=1)
