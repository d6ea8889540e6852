"""What to evaluate, described so that every process can build the same work from it."""

import functools
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from wamprobe_core import Registry, Task, TaskDiagnostic, UsageError
from wamprobe_core._api.metric import ModelMetric
from wamprobe_core.plugin import Predictor, check_limit

from .._models.loaded import LoadedModel
from .metric_set import MetricSet, load_metric_set

Choice = str | ModelMetric | TaskDiagnostic
DEFAULT_CONTEXTS = 50
"""The contexts of a run on a task that can make any number."""
DEFAULT_PROBE_CONTEXTS = 32


def _several(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, list | tuple) else (value,)


@attrs.frozen(kw_only=True, eq=False)
class Evaluation:
    """The task, models, metrics and settings of a run.

    A task, model or metric that is given by name is built in each process that needs it. One that
    is given as an object must pickle to reach a worker.
    """

    task: str | Task
    models: tuple[Any, ...] = attrs.field(converter=_several)
    contexts: int | None = None
    """By default all that a task has, or 50 where it can make any number."""
    seed: int = 0
    metrics: tuple[Choice, ...] = attrs.field(default=(), converter=_several)
    """Metrics and packs; by default all that need no download."""
    samples: int = 1
    nfe: int | None = None
    probe_contexts: int | None = None
    """The contexts that every probe asks. By default 32, and a probe may stop early."""
    chunk_size: int | None = None
    """Contexts per chunk, in place of the task's choice. Wide latents may lower it."""
    kind: str = "run"
    """The name of the command that makes the run."""
    baselines: tuple[Any, ...] = attrs.field(default=(), converter=_several)
    """Models that the command adds for comparison. They get no findings, examples or gates."""
    policies: tuple[Any, ...] = attrs.field(default=(), converter=_several)
    """Models that the metrics may ask, as `Trial.policies`. They get no row in the record."""
    check: Callable[[Task, list[Predictor], list[Predictor]], None] | None = None
    """Given the task, the user's models and the policies, it may refuse them before any work."""
    branches: bool = True
    """Whether anything reads the true futures of the task's candidates."""
    marks: bool = True
    """Whether to compute the reference marks beside each model."""
    contract: Mapping[str, Any] | None = None
    """JSON settings that apply to every model. Runs can be compared only if these are equal."""
    settings: Mapping[str, Any] = attrs.field(factory=dict)
    """More JSON data that the results depend on. It is recorded, and checked on resuming."""
    registry: Registry = attrs.field(factory=Registry)

    def __attrs_post_init__(self) -> None:
        if not self.models:
            raise UsageError("name at least one model")
        if self.contexts is not None:
            check_limit("contexts", self.contexts)
        check_limit("samples", self.samples)
        if not isinstance(self.seed, numbers.Integral) or self.seed < 0:
            raise UsageError(f"the seed must be a whole number, 0 or more, not {self.seed!r}")
        if self.probe_contexts is not None and self.probe_contexts < 1:
            raise UsageError(f"probes need at least 1 context, not {self.probe_contexts}")

    @functools.cached_property
    def metric_set(self) -> MetricSet:
        """The metrics and diagnoses, built once in each process."""
        return load_metric_set(self.metrics, self.registry)

    @property
    def most_probed(self) -> int:
        """The most contexts that a probe asks."""
        return self.probe_contexts or DEFAULT_PROBE_CONTEXTS

    @property
    def specs(self) -> list[str]:
        """The task, models, policies and metrics that were given as `NAME,key=value` texts."""
        given = (self.task, *self.models, *self.policies, *self.metrics)
        sources = (item.source if isinstance(item, LoadedModel) else item for item in given)
        return [source for source in sources if isinstance(source, str)]
