"""What to evaluate: a recipe from which any process builds the same work."""

import numbers
from collections.abc import Mapping
from typing import Any

import attrs

from .._api.metric import Metric, TaskDiagnostic
from .._api.task import Task
from .._base.errors import UsageError
from .._base.limits import check_limit
from .._plugins.registry import Registry

DEFAULT_CONTEXTS = 50
DEFAULT_PROBE_CONTEXTS = 32


def _several(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, list | tuple) else (value,)


@attrs.frozen(kw_only=True, eq=False)
class Evaluation:
    """Names are built where the work runs. Objects must pickle to reach a worker."""

    task: str | Task
    models: tuple[Any, ...] = attrs.field(converter=_several)
    contexts: int | None = None
    """By default all stored contexts, or `DEFAULT_CONTEXTS` generated ones."""
    seed: int = 0
    metrics: tuple[str | Metric | TaskDiagnostic, ...] = attrs.field(default=(), converter=_several)
    """Metrics and packs; by default all that need no download."""
    samples: int = 1
    nfe: int | None = None
    probe_contexts: int = DEFAULT_PROBE_CONTEXTS
    chunk_size: int | None = None
    """Contexts per chunk, in place of the task's choice."""
    kind: str = "run"
    """The command that this is the work of."""
    settings: Mapping[str, Any] = attrs.field(factory=dict)
    """More JSON data that the results depend on. It is recorded, and checked on resuming.

    Two entries mean something to core. Runs compare only if their "contract" is the same. The
    models that "stock_rows" names are yardsticks: they get no findings, examples or gates."""
    registry: Registry = attrs.field(factory=Registry)

    def __attrs_post_init__(self) -> None:
        if not self.models:
            raise UsageError("name at least one model")
        if self.contexts is not None:
            check_limit("contexts", self.contexts)
        check_limit("samples", self.samples)
        if not isinstance(self.seed, numbers.Integral) or self.seed < 0:
            raise UsageError(f"the seed must be a whole number, 0 or more, not {self.seed!r}")
        if self.probe_contexts < 1:
            raise UsageError(f"probes need at least 1 context, not {self.probe_contexts}")

    @property
    def specs(self) -> list[str]:
        """Everything that was given as text."""
        return [item for item in (self.task, *self.models, *self.metrics) if isinstance(item, str)]
