"""Suites and predictions as files: `export` writes a suite, and `score` judges predictions."""

from wamprobe_core import Factory, hookimpl

from ._disk import list_folder, natural_order
from ._export import export
from ._images import image_series, read_image
from ._score import score
from ._video import read_video_at, video_size, video_times

__all__ = [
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
