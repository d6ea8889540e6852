"""`camera-lag`: a recording's frames do not belong to the rows that they are stored with."""

import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, FindingCard, Trial

CAMERA_LAG = FindingCard(
    "camera-lag",
    "A recording's camera lags behind its state, or runs ahead of it.",
    "A model that was not trained on this recording looks early or late by as much. Shift the "
    "video by that many rows, and probe it again.",
    kind="task",
    hides=("time-offset",),
)


def _measure(trial: Trial) -> dict[str, Array]:
    # The lags are found after the models are set up, so only the task's own spec has them.
    lags = trial.chunk.task.spec.camera_lags
    cameras = (view.camera for view in trial.setup.views if view.camera in lags)
    return {camera: np.full(len(trial.chunk), float(lags[camera])) for camera in cameras}


def _judge(case: Case) -> list[Finding]:
    """A model that is accurate has learnt the lag, and the header alone mentions it."""
    if not case.measured or case.verdict["accurate"].answer == "yes":
        return []
    lags = (
        f"The recording's camera {camera!r} {'lags behind' if rows[0] > 0 else 'runs ahead of'} "
        f"its own state by about {abs(rows[0]):g} of its rows."
        for camera, rows in case.measured.items()
    )
    return [Finding(CAMERA_LAG, " ".join(lags), output="frames")]


DIAGNOSIS = Diagnosis(_judge, _measure, requires=("frames",), needs=(), contexts=1)
