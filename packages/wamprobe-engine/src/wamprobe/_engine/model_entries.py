"""Loads a run's models, and gives each its metrics and the marks to show beside it."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import attrs

from wamprobe_core import ModelCapabilities, Setup, TaskSpec, UsageError
from wamprobe_core.plugin import Predictor

from .._models.loaded import LoadedModel, everything
from .._models.loading import load_model
from .evaluation import Evaluation
from .plan import Row, plan_row


@attrs.frozen(eq=False)
class ModelEntry:
    """A row of the plan, with the model that answers for it in this process."""

    row: Row
    loaded: LoadedModel
    predictor: Predictor


def load_entries(evaluation: Evaluation, task: TaskSpec, cleanup: ExitStack) -> list[ModelEntry]:
    """The user's models, the baselines, the policies and the marks. `cleanup` closes them."""

    def load(source: Any) -> LoadedModel:
        loaded = load_model(source, evaluation.registry)
        cleanup.callback(loaded.close)
        return loaded

    metric_set = evaluation.metric_set
    models = [load(source) for source in (*evaluation.models, *evaluation.baselines)]
    is_asked = bool(evaluation.metrics) or not task.frames_on_request
    judges_frames = is_asked and any(
        {"frames", "frames_or_latents"} & set(metric.card.requires)
        for metric in metric_set.metrics.values()
    )
    others = [load(source) for source in evaluation.policies]
    shared = sum(model.runs_here for model in (*models, *others)) > 1
    policies: list[ModelEntry] = []
    for index, model in enumerate(others):
        predictor = model.predictor(task, shared=shared)
        _check(predictor, policies, None)
        row = Row(f"policy-{index}", predictor.setup, "policy", [])
        policies.append(ModelEntry(row, model, predictor))
    demand = _for_policies(everything(task, judges_frames), policies)
    entries: list[ModelEntry] = []
    for index, model in enumerate(models):
        predictor = model.predictor(task, demand, shared=shared, samples=evaluation.samples)
        _check(predictor, [*entries, *policies], evaluation.nfe)
        is_baseline = index >= len(evaluation.models)
        row = plan_row(str(index), predictor.setup, metric_set, is_baseline)
        row = attrs.evolve(row, source=model.source if isinstance(model.source, str) else None)
        entries.append(ModelEntry(row, model, predictor))
    marks = _add_marks(evaluation, entries, load) if evaluation.marks else []
    return [*entries, *policies, *marks]


def _add_marks(
    evaluation: Evaluation, entries: list[ModelEntry], load: Callable[[str], LoadedModel]
) -> list[ModelEntry]:
    """Tell each row which rows compute its marks, and return the entries that this adds."""
    metrics = evaluation.metric_set.metrics
    # A mark is computed once for each layout, and not again if the user named it as a model.
    known = {(entry.row.source, _layout(entry.row.setup)): entry for entry in entries}
    added: list[ModelEntry] = []
    for row in (entry.row for entry in entries):
        layout, wanted = _layout(row.setup), [n for n in row.metrics if not metrics[n].is_probe]
        for name in evaluation.registry.references(marks_only=True) if wanted else ():
            if (name, layout) not in known:
                try:
                    model = load(name)
                    predictor = model.predictor(row.setup.task, layout, samples=evaluation.samples)
                except UsageError:  # It cannot be computed on this task.
                    continue
                empty = Row(str(len(entries) + len(added)), predictor.setup, "mark", [])
                added.append(ModelEntry(empty, model, predictor))
                known[name, layout] = added[-1]
            mark = known[name, layout].row
            further = [n for n in wanted if mark.role == "mark" and n not in mark.metrics]
            mark.metrics.extend(n for n in further if not metrics[n].skip_reason(mark.setup))
            if mark.metrics:
                row.marks[name] = mark.key
    return [entry for entry in added if entry.row.metrics]


def _for_policies(layout: ModelCapabilities, policies: list[ModelEntry]) -> ModelCapabilities:
    """`layout` with the cameras that the policies see, for models that answer in any layout."""
    if not (views := [view for policy in policies for view in policy.row.setup.views]):
        return layout
    cameras = dict.fromkeys(view.camera for view in views)
    return attrs.evolve(layout, frames=True, cameras=cameras, frame_size=max(v.size for v in views))


def _check(predictor: Predictor, others: list[ModelEntry], nfe: int | None) -> None:
    if any(other.predictor.id == predictor.id for other in others):
        raise UsageError(f"two models have the id {predictor.id!r}; rename one with id=NAME")
    supported = predictor.capabilities.nfe
    if nfe is not None and supported and nfe not in supported:
        raise UsageError(f"model {predictor.id!r} supports the NFE {list(supported)}, not {nfe}")


def _layout(setup: Setup) -> ModelCapabilities:
    """What a mark must share with a model for their numbers to compare."""
    model = setup.capabilities
    layout = attrs.evolve(everything(setup.task, frames=False), stride=model.stride)
    if model.states and model.state_groups:
        layout = attrs.evolve(layout, state_groups=[group.name for group in setup.groups])
    if model.frames:
        cameras = [view.camera for view in setup.views]
        layout = attrs.evolve(layout, frames=True, cameras=cameras, frame_size=model.frame_size)
    return layout
