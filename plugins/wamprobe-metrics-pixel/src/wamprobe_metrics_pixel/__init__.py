"""Metrics of frames that need no tracker: errors on moving and still pixels, PSNR and SSIM."""

from typing import TYPE_CHECKING

from wamprobe_core import Factory, hookimpl
from wamprobe_core.plugin import lazy_exports

if TYPE_CHECKING:
    from ._content import moving_errors
    from ._scores import psnr_and_global_ssim, ssim

__all__ = ["moving_errors", "psnr_and_global_ssim", "ssim"]
__getattr__ = lazy_exports(
    __name__, moving_errors="_content", psnr_and_global_ssim="_scores", ssim="_scores"
)

_PACK = {
    "_content:MOVING_ERROR": "the error where the truth moves, over that of a frozen video",
    "_content:BACKGROUND_CHANGE": "the share of the still scene that the model changes",
    "_content:MISSING_CONTENT": "how much of the moving things is gone by the last frame",
    "_metrics:psnr": "peak signal-to-noise ratio of the frames in which something has moved",
    "_metrics:global_ssim": "the SSIM formula once over each whole channel",
    "_metrics:ssim": "standard SSIM with a Gaussian window",
}


@hookimpl
def wamprobe_metrics() -> list[Factory]:
    pack = [
        Factory(target.partition(":")[2].lower(), f"{__name__}.{target}", summary, ("pixel",))
        for target, summary in _PACK.items()
    ]
    target = f"{__name__}._metrics:psnr_all_frames"
    return [*pack, Factory("psnr_all_frames", target, "PSNR of every frame", default=False)]


@hookimpl
def wamprobe_rules() -> list[Factory]:
    return [Factory("pixel", f"{__name__}._verdict:RULES")]
