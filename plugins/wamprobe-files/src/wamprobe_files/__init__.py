"""Suites and predictions as files: `export` writes the one, and `score` judges the other."""

from wamprobe import Factory, hookimpl

from ._export import export
from ._score import score

__all__ = ["export", "score"]


@hookimpl
def wamprobe_commands() -> list[Factory]:
    summaries = {
        "export": "Write a suite, to predict elsewhere or to train on.",
        "score": "Probe models from saved predictions.",
    }
    return [Factory(name, f"{__name__}._command:{name}", text) for name, text in summaries.items()]
