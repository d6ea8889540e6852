"""A robot's recorded episodes as a task, and the metrics that test a model without branches."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from wamprobe_core import Factory, Reader, hookimpl
from wamprobe_core.plugin import lazy_exports

if TYPE_CHECKING:
    from ._task import LogTask

__all__ = ["LogTask"]
__getattr__ = lazy_exports(__name__, LogTask="_task")


@hookimpl
def wamprobe_tasks() -> list[Factory]:
    summary = "recorded episodes from path=: LeRobot, HDF5 or .npz files"
    return [Factory("log", f"{__name__}._task:LogTask", summary)]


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
