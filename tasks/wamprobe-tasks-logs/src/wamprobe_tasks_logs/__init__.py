"""A robot's recorded episodes as a task, and the metrics that test a model without branches."""

from collections.abc import Iterator, Sequence

from wamprobe_core import Factory, Reader, hookimpl

from . import _metrics, _verdict
from ._task import LogTask

__all__ = ["LogTask"]


@hookimpl
def wamprobe_tasks() -> list[Factory]:
    return [Factory("log", LogTask, "recorded episodes from path=: LeRobot, HDF5 or .npz files")]


@hookimpl
def wamprobe_metrics(readers: Sequence[Reader]) -> Iterator[Factory]:
    for packs, metric in _metrics.metrics(readers):
        summary = metric.card.definition.partition(". ")[0]
        yield Factory(metric.card.name, metric, summary, packs=("logs", *packs))


@hookimpl
def wamprobe_rules(readers: Sequence[Reader]) -> list[Factory]:
    return [Factory("logs", list(_verdict.rules(readers)))]
