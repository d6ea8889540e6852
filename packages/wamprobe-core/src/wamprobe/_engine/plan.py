"""Who gets which metric, and where the chunks end. It is settled before any prediction."""

from collections.abc import Sequence

import attrs

from .._api.setup import Setup
from .._api.spec import TaskSpec, View
from .._base.errors import UsageError
from .._base.limits import MAX_CONTEXT_BYTES
from .._plugins.loading import Instruments
from .evaluation import DEFAULT_CONTEXTS, Evaluation

_CHUNK_BYTES = 32 * 2**20
_FIRST_CHUNK = 16


@attrs.define
class Row:
    """One model of the run, or a reference mark that is computed for comparison."""

    setup: Setup
    metrics: list[str]
    skipped: dict[str, str] = attrs.field(factory=dict)
    diagnoses: list[str] = attrs.field(factory=list)
    example_metric: str | None = None
    marks: dict[str, int] = attrs.field(factory=dict)
    """The row of each mark."""
    is_mark: bool = False

    @property
    def id(self) -> str:
        return self.setup.capabilities.model_id


@attrs.frozen
class Plan:
    task: TaskSpec
    fingerprint: str
    contexts: int
    rows: list[Row]
    diagnostics: list[str]
    views: list[View]
    spans: list[range]


def gate(setup: Setup, instruments: Instruments) -> Row:
    """Sort the chosen metrics into those that apply to a model and those skipped."""
    reasons = {name: metric.skip_reason(setup) for name, metric in instruments.metrics.items()}
    metrics = [name for name, reason in reasons.items() if not reason]
    priority = {name: instruments.metrics[name].example_priority for name in metrics}
    return Row(
        setup,
        metrics,
        skipped={name: why for name, why in {**reasons, **instruments.broken}.items() if why},
        diagnoses=[
            name
            for name, diagnosis in instruments.diagnoses.items()
            if instruments.triggers[name] & set(metrics) and not setup.lacks(diagnosis.requires)
        ],
        example_metric=max(filter(priority.get, metrics), key=priority.__getitem__, default=None),
    )


def make_plan(
    evaluation: Evaluation,
    task: TaskSpec,
    fingerprint: str,
    rows: list[Row],
    instruments: Instruments,
) -> Plan:
    if not any(row.metrics for row in rows):
        reasons = dict.fromkeys(reason for row in rows for reason in row.skipped.values())
        raise UsageError(
            f"no metric applies: {'; '.join(reasons) or 'no metric for models is installed'}"
        )
    contexts = int(evaluation.contexts or task.context_count or DEFAULT_CONTEXTS)
    if contexts > (task.context_count or contexts):
        raise UsageError(f"{task.name} has {task.context_count} contexts, not {contexts}")
    views = list(dict.fromkeys(v for row in rows for v in _judged_views(row, instruments)))
    probed = any(instruments.metrics[name].probe for row in rows for name in row.metrics)
    largest = largest_chunk(task, [*views, *(view for row in rows for view in row.setup.views)])
    return Plan(
        task,
        fingerprint,
        contexts,
        rows,
        diagnostics=[
            name
            for name, diagnostic in instruments.diagnostics.items()
            if all(_task_has(task, need) for need in diagnostic.card.requires)
        ],
        views=views,
        spans=_spans(
            contexts,
            first=evaluation.chunk_size or min(_FIRST_CHUNK, largest),
            largest=evaluation.chunk_size or largest,
            cut=evaluation.probe_contexts if probed else 0,
        ),
    )


def largest_chunk(task: TaskSpec, views: Sequence[View]) -> int:
    """How many contexts fit a chunk's memory budget."""
    steps = task.branches * task.horizon
    frames = sum(steps // view.stride * view.size[0] * view.size[1] * 3 for view in set(views))
    pairs = task.branches**2 * max(8 * task.state_size, task.horizon * task.action_size, 8)
    size = frames + pairs + 8 * steps * (task.state_size + task.action_size)
    if size > MAX_CONTEXT_BYTES:
        raise UsageError(
            f"one context would take {size / 2**30:,.0f} GiB, and the limit is "
            f"{MAX_CONTEXT_BYTES // 2**30} GiB; lower the branches, the horizon or the frame size"
        )
    return max(1, min(task.chunk_size, _CHUNK_BYTES // size))


def _task_has(task: TaskSpec, need: str) -> bool:
    return bool(task.state_groups) if need == "states" else need in task.provides


def _judged_views(row: Row, instruments: Instruments) -> tuple[View, ...]:
    needs = {need for name in row.metrics for need in instruments.metrics[name].card.requires}
    judged = "frames" in needs or ("latents" in needs and row.setup.encodes)
    return row.setup.views if judged else ()


def _spans(contexts: int, first: int, largest: int, cut: int) -> list[range]:
    """Chunks that start small, so that a short run of a slow model still spreads over workers."""
    spans = []
    start = 0
    while start < contexts:
        stop = min(contexts, start + min(largest, max(first, start // 2)))
        spans.append(range(start, cut if start < cut < stop else stop))
        start = spans[-1].stop
    return spans
