"""A model that has been loaded, before it is set up for a task."""

from collections.abc import Callable
from typing import Any

import attrs

from wamprobe_core import DirectModel, ModelCapabilities, Registry, TaskSpec, UsageError
from wamprobe_core.plugin import Predictor, blame

from .batched import BatchedPredictor, own_placement
from .direct import DirectPredictor
from .loading import load_adapter


@attrs.frozen(kw_only=True, eq=False)
class LoadedModel:
    """A model with its optional members looked up. A member that it lacks is None."""

    source: Any
    """What the user gave: a name with options, or an object."""
    model: Any
    id: str | None
    """The id that the option `id=` gives it."""
    setup: Callable[[TaskSpec], object] | None
    preflight: Callable[[], list[str]] | None
    closer: Callable[[], object] | None

    @property
    def runs_here(self) -> bool:
        """Whether it takes memory in this process."""
        return not (isinstance(self.model, DirectModel) or own_placement(self.model))

    def predictor(
        self,
        task: TaskSpec,
        wanted: ModelCapabilities | None = None,
        *,
        shared: bool = False,
        samples: int = 1,
    ) -> Predictor:
        """Set it up for a task. `shared` says that another model runs in this process too."""
        with blame(f"setting up model {self.id or type(self.model).__name__!r}"):
            if isinstance(self.model, DirectModel):
                return DirectPredictor(
                    self.model, task, wanted or everything(task), self.id, samples
                )
            if self.setup:
                self.setup(task)
            return BatchedPredictor(self.model, task, self.id, shared, samples)

    def close(self) -> None:
        if self.closer:
            with blame(f"closing {type(self.model).__name__}"):
                self.closer()


def load_model(source: Any, registry: Registry | None = None) -> LoadedModel:
    """A model from `NAME[,key=value...]`, a class or an object. The caller closes it."""
    if isinstance(source, LoadedModel):
        return source
    registry = registry or Registry()
    model, model_id = load_adapter(source, registry)

    def method(name: str) -> Any:
        member = getattr(model, name, None)
        return member if callable(member) else None

    if not (method("predict") or isinstance(model, DirectModel)):
        advice = ["it needs `capabilities` and `predict(batch)`", registry.hint("adapters", model)]
        raise UsageError(f"{type(model).__name__} is no adapter: {'; '.join(filter(None, advice))}")
    return LoadedModel(
        source=source,
        model=model,
        id=model_id,
        setup=method("setup"),
        preflight=method("preflight"),
        closer=method("close"),
    )


def everything(task: TaskSpec, frames: bool = True) -> ModelCapabilities:
    """All that the task can judge, as the template for a model that can answer in any layout."""
    return ModelCapabilities(
        "wanted", states=bool(task.state_groups), frames=frames and bool(task.cameras)
    )
