"""Does it look right? PSNR and both SSIMs."""

from wamprobe_core import Factory, hookimpl

from ._scores import psnr_and_global_ssim, ssim

__all__ = ["psnr_and_global_ssim", "ssim"]

_PACKS = ("pixel",)


@hookimpl
def wamprobe_metrics() -> list[Factory]:
    summaries = {
        "psnr": "peak signal-to-noise ratio of the frames in which something has moved",
        "global_ssim": "the SSIM formula once over each whole channel",
        "ssim": "standard SSIM with a Gaussian window",
    }
    return [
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
