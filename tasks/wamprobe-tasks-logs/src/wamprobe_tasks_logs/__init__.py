"""A robot's recorded episodes as a task, and the metrics that test a model without branches."""

from collections.abc import Iterator, Sequence

from wamprobe_core import Factory, Reader, hookimpl

from ._task import LogTask

__all__ = ["LogTask"]


@hookimpl
def wamprobe_tasks() -> list[Factory]:
    return [Factory("log", LogTask, "recorded episodes from path=: LeRobot, HDF5 or .npz files")]


@hookimpl
def wamprobe_metrics(readers: Sequence[Reader]) -> Iterator[Factory]:
    from ._metrics import metrics

    for packs, metric in metrics(readers):
        summary = metric.card.definition.partition(". ")[0]
        yield Factory(metric.card.name, metric, summary, packs=("logs", *packs))


@hookimpl
def wamprobe_rules(readers: Sequence[Reader]) -> list[Factory]:
    from ._verdict import rules

    return [Factory("logs", list(rules(readers)))]
