"""Positions from frames and latents: the readers `motion` and `read`."""

from wamprobe_core import Factory, hookimpl

from ._motion import Paths, follow, predicted_paths, true_paths

__all__ = ["Paths", "follow", "predicted_paths", "true_paths"]


@hookimpl
def wamprobe_readers() -> list[Factory]:
    return [
        Factory("motion", f"{__name__}._motion:MOTION", "paths of points by optical flow"),
        Factory("read", f"{__name__}._read:READ", "the task's states, by a fitted read-out"),
    ]


@hookimpl
def wamprobe_metrics() -> list[Factory]:
    return [
        Factory(
            "motion_error",
            f"{__name__}._motion_metrics:ERROR",
            "how far the things in the frames end from where they truly do",
            ("motion",),
        ),
        Factory(
            "motion_lost",
            f"{__name__}._motion_metrics:LOST",
            "the share of points that optical flow loses",
            ("motion",),
        ),
        Factory("read_floor", f"{__name__}._read:FLOOR", "the read-out's own error", ("read",)),
        Factory(
            "latent_error",
            f"{__name__}._latent_error:ERROR",
            "the error of the predicted latents, over that of predicting no change",
            ("latent",),
        ),
    ]


@hookimpl
def wamprobe_rules() -> list[Factory]:
    return [Factory("readers", f"{__name__}._verdict:RULES")]
