"""Positions from frames and latents: the readers `motion` and `read`."""

from typing import TYPE_CHECKING

from wamprobe_core import Factory, hookimpl
from wamprobe_core.plugin import lazy_exports

if TYPE_CHECKING:
    from ._motion import Paths, follow, predicted_paths, true_paths

__all__ = ["Paths", "follow", "predicted_paths", "true_paths"]
__getattr__ = lazy_exports(__name__, **dict.fromkeys(__all__, "_motion"))


@hookimpl
def wamprobe_readers() -> list[Factory]:
    return [
        Factory("motion", f"{__name__}._motion:MOTION", "paths of points by optical flow"),
        Factory("read", f"{__name__}._read:READ", "the task's states, by a fitted read-out"),
    ]


@hookimpl
def wamprobe_metrics() -> list[Factory]:
    return [
        Factory(name, f"{__name__}.{target}", summary, (name.partition("_")[0],))
        for name, target, summary in [
            ("motion_error", "_motion_metrics:ERROR", "how far things end from their true places"),
            ("motion_lost", "_motion_metrics:LOST", "the share of points that optical flow loses"),
            ("read_floor", "_read:FLOOR", "the read-out's own error"),
            ("latent_error", "_latent_error:ERROR", "the latents' error, over that of no change"),
        ]
    ]


@hookimpl
def wamprobe_rules() -> list[Factory]:
    return [Factory("readers", f"{__name__}._verdict:RULES")]
