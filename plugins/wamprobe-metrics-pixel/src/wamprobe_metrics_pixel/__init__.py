"""Metrics of frames that need no tracker: errors on moving and still pixels, PSNR and SSIM."""

from wamprobe_core import Factory, hookimpl

from ._content import moving_errors
from ._scores import psnr_and_global_ssim, ssim

__all__ = ["moving_errors", "psnr_and_global_ssim", "ssim"]

_PACKS = ("pixel",)


@hookimpl
def wamprobe_metrics() -> list[Factory]:
    summaries = {
        "psnr": "peak signal-to-noise ratio of the frames in which something has moved",
        "global_ssim": "the SSIM formula once over each whole channel",
        "ssim": "standard SSIM with a Gaussian window",
    }
    content = {
        "moving_error": "the error where the truth moves, over that of a frozen video",
        "background_change": "the share of the still scene that the model changes",
        "missing_content": "how much of the moving things is gone by the last frame",
    }
    return [
        *(
            Factory(name, f"{__name__}._content:{name.upper()}", text, _PACKS)
            for name, text in content.items()
        ),
        *(
            Factory(name, f"{__name__}._metrics:{name}", text, _PACKS)
            for name, text in summaries.items()
        ),
        Factory(
            "psnr_all_frames",
            f"{__name__}._metrics:psnr_all_frames",
            "PSNR of every frame",
            default=False,
        ),
    ]


@hookimpl
def wamprobe_rules() -> list[Factory]:
    return [Factory("pixel", f"{__name__}._verdict:RULES")]
