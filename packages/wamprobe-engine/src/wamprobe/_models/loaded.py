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
    """A model, with what the user said of it."""

    source: Any
    """What the user gave: a name with options, or an object."""
    model: Any
    id: str | None
    """The id that the option `id=` gives it."""
    left_out: tuple[str, ...] = ()
    """Optional methods that must not be called."""

    def method(self, name: str) -> Callable[..., Any] | None:
        """One of the model's optional methods, or None if it lacks it."""
        member = getattr(self.model, name, None)
        return member if callable(member) and name not in self.left_out else None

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
            if setup := self.method("setup"):
                setup(task)
            return BatchedPredictor(self.model, task, self.id, shared, samples)

    def close(self) -> None:
        if close := self.method("close"):
            with blame(f"closing {type(self.model).__name__}"):
                close()


def load_model(source: Any, registry: Registry | None = None) -> LoadedModel:
    """A model from `NAME[,key=value...]`, a class or an object. The caller closes it."""
    if isinstance(source, LoadedModel):
        return source
    registry = registry or Registry()
    model, model_id = load_adapter(source, registry)
    loaded = LoadedModel(source=source, model=model, id=model_id)
    if not (loaded.method("predict") or isinstance(model, DirectModel)):
        advice = ["it needs `capabilities` and `predict(batch)`", registry.hint("adapters", model)]
        raise UsageError(f"{type(model).__name__} is no adapter: {'; '.join(filter(None, advice))}")
    return loaded


def everything(task: TaskSpec, frames: bool = True) -> ModelCapabilities:
    """All that the task can judge, as the template for a model that can answer in any layout."""
    return ModelCapabilities(
        "wanted", states=bool(task.state_groups), frames=frames and bool(task.cameras)
    )
