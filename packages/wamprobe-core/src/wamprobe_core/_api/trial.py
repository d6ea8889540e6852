"""One model on one chunk, and the shared work that metrics and diagnoses may declare on it."""

import functools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar

import attrs

from .._base.arrays import Array
from .._base.errors import PredictionError
from .charges import Charge, Scope
from .chunk import Chunk, Query
from .memo import Memo
from .predictor import Outputs, Predictor

T = TypeVar("T")


@attrs.frozen
class Need(Generic[T]):
    """Costly work on a `Trial`, such as a prediction, a probe or an episode.

    A metric or diagnosis lists its needs. Core does each once per trial, and only if it is listed.
    """

    work: Callable[..., T]
    """A function of the trial, followed by `arguments`."""
    arguments: tuple[Hashable, ...] = ()
    probe: bool = False
    """Whether it asks the model again, and so is done on the first contexts only."""
    sees_change: Callable[["Trial"], bool] | None = None
    """Lets a probe stop early. By default it then goes past the first few contexts only if this
    is true of them."""
    charges: Callable[..., Iterable[Charge]] | None = None
    """What the work asks, for `--dry-run`: a function of a `Scope`, followed by `arguments`."""

    def __call__(self, trial: "Trial") -> T:
        """The work's result."""
        return trial.shared(self.work, *self.arguments)

    def bill(self, scope: Scope) -> list[Charge]:
        """What the work will ask in this scope."""
        return list(self.charges(scope, *self.arguments)) if self.charges else []


class Trial(Memo):
    """One model on one chunk, with the truth subsampled to its stride (S steps)."""

    def __init__(
        self,
        model: Predictor,
        chunk: Chunk,
        sample: int = 0,
        nfe: int | None = None,
        partners: tuple[Predictor, ...] = (),
    ) -> None:
        super().__init__()
        self.partners = partners
        """The run's `Evaluation.partners`, set up for the task."""
        self.model = model
        self.chunk = chunk
        self.setup = model.setup
        self.task = model.setup.task
        self.sample = sample
        self.query = chunk.query(sample, nfe if model.capabilities.nfe else None)

    def has(self, need: Need[Any]) -> bool:
        """Whether this work has been done, because something in the run needs it."""
        return self.holds(need.work, *need.arguments)

    @property
    def predicted(self) -> Outputs:
        """The model's answer to the task's own candidates."""
        return PREDICTION(self)

    def ask(self, **changes: Any) -> Outputs:
        """Ask again with some fields of the `Query` changed."""
        query: Query = attrs.evolve(self.query, **changes)
        return self.model.ask(query)

    @property
    def true_states(self) -> Array:
        """[C,K,S,D]"""
        stride = self.model.capabilities.stride
        return self.chunk.truth.states[:, :, stride - 1 :: stride]

    @property
    def true_frames(self) -> dict[str, Array]:
        """[C,K,S,H,W,3] for each of the model's cameras, at its size."""
        return {view.camera: self.chunk.truth.frames[view] for view in self.setup.views}

    @functools.cached_property
    def true_latents(self) -> Array:
        """[C,K,S,...]: the model's own encoding of the true frames, or stored true latents."""
        stride = self.model.capabilities.stride
        if self.setup.encodes or self.chunk.truth.latents is None:
            latents = self.model.encode(self.query, self.setup.encoder_inputs(self.chunk.truth))
        else:
            latents = self.chunk.truth.latents[:, :, stride - 1 :: stride]
        assert self.predicted.latents is not None
        if latents.shape != self.predicted.latents.shape:
            raise PredictionError(
                f"model {self.model.id!r} predicts latents of shape "
                f"{list(self.predicted.latents.shape[2:])} per branch, but those of the true "
                f"future have the shape {list(latents.shape[2:])}"
            )
        return latents

    @functools.cached_property
    def scores(self) -> Array:
        """[C,K], for metrics that require `ranking`."""
        return self.model.scores(self.query, self.predicted)


PREDICTION = Need(Trial.ask, charges=Scope.prediction)
"""The plain prediction, which a metric or diagnosis needs unless it says otherwise."""
