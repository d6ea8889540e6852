"""A model that has been loaded, before it is set up for a task."""

from collections.abc import Callable
from typing import Any

import attrs

from wamprobe_core import DirectModel, ModelCapabilities, Setup, TaskSpec, UsageError
from wamprobe_core._api.adapter import OUTPUTS
from wamprobe_core.plugin import Placement, Predictor, blame

from .._base.devices import cuda_available
from .batched import BatchedPredictor
from .direct import DirectPredictor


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
    def own_placement(self) -> Placement | None:
        """Where the model says that it runs. One that says nothing runs in this process."""
        placement = getattr(self.model, "placement", None)
        return placement if isinstance(placement, Placement) else None

    @property
    def runs_here(self) -> bool:
        """Whether it takes memory in this process."""
        return not (isinstance(self.model, DirectModel) or self.own_placement)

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
            if not isinstance(model := self.model, DirectModel):
                return BatchedPredictor(model, self._set_up(task, shared), self.id, samples)
            setup = Setup(
                task,
                model.declare(task, wanted or everything(task)),
                # Without actions, no other question can be put.
                answers_again=not model.stored and task.action_size > 0,
                answers_borrowed=model.answers_borrowed,
                sees_truth=not model.stored,
            )
            return DirectPredictor(model, setup, self.id, samples)

    def _set_up(self, task: TaskSpec, shared: bool) -> Setup:
        """An adapter's members are final only after its own `setup`."""
        if setup := self.method("setup"):
            setup(task)
        declared = getattr(self.model, "capabilities", None)
        if not isinstance(declared, ModelCapabilities):
            name = type(self.model).__name__
            raise UsageError(f"{name}.capabilities must be a wamprobe.ModelCapabilities")
        if not declared.outputs:
            raise UsageError(
                f"model {declared.model_id!r} declares no output; set one of {', '.join(OUTPUTS)}"
            )
        return Setup(
            task,
            declared,
            encodes=self.method("encode") is not None,
            costs=declared.latents and self.method("cost") is not None,
            placement=self.own_placement or Placement(cuda=cuda_available(), shared=shared),
        )

    def close(self) -> None:
        if close := self.method("close"):
            with blame(f"closing {type(self.model).__name__}"):
                close()


def everything(task: TaskSpec, frames: bool = True) -> ModelCapabilities:
    """All that the task can judge, as the template for a model that can answer in any layout."""
    return ModelCapabilities(
        "wanted", states=bool(task.state_groups), frames=frames and bool(task.cameras)
    )
