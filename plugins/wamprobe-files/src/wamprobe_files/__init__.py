"""Suites and predictions as files: `export` writes a suite, and `score` judges predictions."""

from typing import TYPE_CHECKING

from wamprobe_core import Factory, hookimpl
from wamprobe_core.plugin import lazy_exports

from ._disk import blame_file, list_folder, natural_order
from ._images import image_series, read_image
from ._video import read_video_at, video_size, video_times

if TYPE_CHECKING:
    from ._export import export
    from ._score import score

__getattr__ = lazy_exports(__name__, export="_export", score="_score")
__all__ = [
    "blame_file",
    "export",
    "image_series",
    "list_folder",
    "natural_order",
    "read_image",
    "read_video_at",
    "score",
    "video_size",
    "video_times",
]


@hookimpl
def wamprobe_commands() -> list[Factory]:
    summaries = {
        "export": "Write a suite, to predict elsewhere or to train on.",
        "score": "Probe models from saved predictions.",
    }
    return [Factory(name, f"{__name__}._command:{name}", text) for name, text in summaries.items()]
