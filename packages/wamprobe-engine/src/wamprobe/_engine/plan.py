"""Decides, before any prediction, which metrics each model gets and where the chunks end."""

import itertools
from collections.abc import Sequence
from typing import Literal

import attrs

from wamprobe_core import Diagnosis, Metric, Setup, TaskSpec, UsageError, View
from wamprobe_core._api.metric import ModelMetric
from wamprobe_core._base.limits import MAX_CONTEXT_BYTES

from .evaluation import DEFAULT_CONTEXTS, Evaluation
from .metric_set import MetricSet

_CHUNK_BYTES = 32 * 2**20
_FIRST_CHUNK = 16
FIRST_PROBED = 2
"""The contexts after which a probe that has seen no change may stop."""


@attrs.frozen
class Row:
    """One model of the run, with the work that is planned for it."""

    key: str
    """A unique key. The `id` is not unique, as one mark may be computed in several layouts."""
    setup: Setup
    role: Literal["model", "baseline", "mark", "policy"]
    """A user's model, a baseline that the command added, a mark to show beside others, or a
    policy that is judged inside the models."""
    metrics: list[str]
    skipped: dict[str, str] = attrs.field(factory=dict)
    diagnoses: list[str] = attrs.field(factory=list)
    example_metric: str | None = None
    marks: dict[str, str] = attrs.field(factory=dict)
    """For the name of each mark, the key of the row that computes it."""
    notable_skips: list[str] = attrs.field(factory=list)
    source: str | None = None
    """The model as `--model` takes it, if it was given so."""

    @property
    def id(self) -> str:
        return self.setup.capabilities.model_id

    @property
    def is_listed(self) -> bool:
        """Whether the record has a row for it."""
        return self.role in ("model", "baseline")


@attrs.frozen
class Plan:
    """The work of a run: its rows, what is rendered, and the span of each chunk."""

    task: TaskSpec
    fingerprint: str
    contexts: int
    rows: list[Row]
    task_diagnostics: list[str]
    views: list[View]
    spans: list[range]
    probed: int = 0
    """The most contexts that a probe asks."""


def plan_row(key: str, setup: Setup, metric_set: MetricSet, is_baseline: bool) -> Row:
    """Sort the chosen metrics into those that apply to a model and those skipped."""
    reasons = {name: metric.skip_reason(setup) for name, metric in metric_set.metrics.items()}
    notable = [name for name in reasons if reasons[name] and name in metric_set.named]
    for name, metric in metric_set.metrics.items():
        is_optional = metric_set.by_default and not reasons[name]
        if is_optional and metric.on_request and (why := metric.on_request(setup)):
            reasons[name] = why
            notable.append(name)
    metrics = [name for name, reason in reasons.items() if not reason]
    skipped = {name: why for name, why in {**reasons, **metric_set.broken}.items() if why}
    if is_baseline:
        return Row(key, setup, "baseline", metrics, skipped)
    priority = {
        name: metric.example_priority
        for name in metrics
        if isinstance(metric := metric_set.metrics[name], Metric) and metric.example_priority
    }
    diagnoses = [
        name
        for name, diagnosis in metric_set.diagnoses.items()
        if metric_set.triggers[name] & set(metrics) and not setup.lacks(diagnosis.requires)
    ]
    example_metric = max(priority, key=priority.__getitem__, default=None)
    notable += metric_set.broken
    return Row(
        key, setup, "model", metrics, skipped, diagnoses, example_metric, notable_skips=notable
    )


def make_plan(evaluation: Evaluation, task: TaskSpec, fingerprint: str, rows: list[Row]) -> Plan:
    metric_set = evaluation.metric_set
    if not any(row.metrics for row in rows):
        reasons = dict.fromkeys(reason for row in rows for reason in row.skipped.values())
        raise UsageError(
            f"no metric applies: {'; '.join(reasons) or 'no metric for models is installed'}"
        )
    contexts = count_contexts(task, evaluation.contexts)
    views = list(dict.fromkeys(v for row in rows for v in _judged_views(row, metric_set)))
    users: list[ModelMetric | Diagnosis] = [metric_set.metrics[n] for r in rows for n in r.metrics]
    # A command that sizes its own chunks, as closed loop does, probes only for a metric.
    asked_again = [row for row in rows if row.setup.answers_again and not evaluation.chunk_size]
    users += [metric_set.diagnoses[name] for row in asked_again for name in row.diagnoses]
    probes = [need for user in users for need in user.needs if need.probe]
    probed = evaluation.most_probed if probes else 0
    stops_early = not evaluation.probe_contexts and any(need.sees_change for need in probes)
    largest = largest_chunk(task, [*views, *(view for row in rows for view in row.setup.views)])
    return Plan(
        task,
        fingerprint,
        contexts,
        rows,
        task_diagnostics=[
            name
            for name, diagnostic in metric_set.task_diagnostics.items()
            if all(_task_has(task, need) for need in diagnostic.card.requires)
        ],
        views=views,
        spans=_spans(
            contexts,
            first=evaluation.chunk_size or min(_FIRST_CHUNK, largest),
            largest=evaluation.chunk_size or largest,
            cuts=[FIRST_PROBED * stops_early, probed],
        ),
        probed=probed,
    )


def count_contexts(task: TaskSpec, asked: int | None) -> int:
    """The contexts of a run: those asked for, else all that the task has, else the default."""
    available = task.context_count
    contexts = int(asked or available or DEFAULT_CONTEXTS)
    if contexts > (available or contexts):
        raise UsageError(f"{task.name} has {available} contexts, not {contexts}")
    return contexts


def largest_chunk(task: TaskSpec, views: Sequence[View]) -> int:
    """How many contexts fit a chunk's memory budget."""
    steps = task.branches * task.horizon
    frames = sum(steps // view.stride * view.size[0] * view.size[1] * 3 for view in set(views))
    pairs = task.branches**2 * max(8 * task.state_size, task.horizon * task.action_size, 8)
    size = frames + pairs + 8 * steps * (task.state_size + task.action_size)
    # Beside the truth there are the prediction and the model's own copy of it. A borrowed branch
    # adds its prediction and its source window's truth.
    borrowed = (task.options.get("borrowed") or 1) if "borrowed" in task.provides else 0
    if (used := size + frames * (2 + 2 * borrowed)) > MAX_CONTEXT_BYTES:
        raise UsageError(
            f"one context would take {used / 2**30:,.0f} GiB, and the limit is "
            f"{MAX_CONTEXT_BYTES // 2**30} GiB; lower the branches, the horizon or the frame size"
        )
    return max(1, min(task.chunk_size, _CHUNK_BYTES // size))


def _task_has(task: TaskSpec, need: str) -> bool:
    return bool(task.state_groups) if need == "states" else need in task.provides


def _judged_views(row: Row, metric_set: MetricSet) -> tuple[View, ...]:
    needs = {need for name in row.metrics for need in metric_set.metrics[name].card.requires}
    encoded = "latents" in needs and row.setup.encodes_frames
    judged = encoded or needs & {"frames", "frames_or_latents"}
    return row.setup.views if judged else ()


def _spans(contexts: int, first: int, largest: int, cuts: Sequence[int]) -> list[range]:
    """Chunks that start small, so that a short run of a slow model still spreads over workers."""
    stops = [0]
    while (start := stops[-1]) < contexts:
        stops.append(min(contexts, start + min(largest, max(first, start // 2))))
    stops = sorted({*stops, *(cut for cut in cuts if cut < contexts)})
    return [range(start, stop) for start, stop in itertools.pairwise(stops)]
