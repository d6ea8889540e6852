"""LPIPS and FVD, as WAMProbe metrics and as plain functions."""

from wamprobe_core import Factory, hookimpl

from ._fvd import frechet_distance
from ._lpips import lpips_vgg

__all__ = ["frechet_distance", "lpips_vgg"]


@hookimpl
def wamprobe_metrics() -> list[Factory]:
    summaries = {
        "lpips_vgg": ("_lpips", "Perceptual distance to the true frames (downloads VGG16)"),
        "fvd": ("_fvd", "Fréchet Video Distance, from the I3D file that i3d= names"),
    }
    return [
        Factory(name, f"{__name__}.{module}:metric", text, packs=("perceptual",), default=False)
        for name, (module, text) in summaries.items()
    ]
