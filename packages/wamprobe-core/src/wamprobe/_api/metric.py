"""What a metric is given and what it returns."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from .._base.arrays import Array, floats
from .._base.errors import PredictionError, UsageError
from .._models.model import Model, Outputs
from .card import MetricCard
from .chunk import Chunk, Memo, Query
from .setup import Setup


class Trial(Memo):
    """One model on one chunk, with the truth subsampled to its stride (S steps)."""

    def __init__(self, model: Model, chunk: Chunk, sample: int = 0, nfe: int | None = None) -> None:
        super().__init__()
        self.model = model
        self.chunk = chunk
        self.setup = model.setup
        self.task = model.setup.task
        self.sample = sample
        self.query = chunk.query(sample, nfe)

    @functools.cached_property
    def predicted(self) -> Outputs:
        return self.model.ask(self.query)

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
            latents = self.model.encode(self.query, self.true_frames)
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


@attrs.frozen(eq=False)
class Curve:
    """A quantity along an axis: `values[C,len(x)]`, of which the record keeps the means."""

    label: str
    x: tuple[float, ...]
    values: Array
    bounded: bool = False
    """Whether the values lie within the metric's bounds and pile up there."""


@attrs.frozen(eq=False)
class Values:
    """A metric on a chunk."""

    values: Array = attrs.field(converter=floats)
    """[C]; NaN where undefined."""
    reason: str | Array = "it is undefined"
    """Why a value is NaN: one text, or one per context."""
    weights: Array | None = None
    """[C], for a ratio of sums."""
    bounds: tuple[float, float] | None = None
    """The range on this chunk, if the data sets it; the widest over all chunks is used."""
    curve: Curve | None = None
    totals: Array | None = None
    """Summed over the chunks, for `Metric.finish`."""
    details: Sequence[Any] | None = None
    """JSON data per context, for its line in `results.jsonl`."""
    notes: Mapping[str, Any] | None = None
    """JSON data about how it was measured; the first chunk's is kept. Two runs compare only if
    they agree on the entry "basis"."""
    example: Callable[[int], Mapping[str, Array]] | None = None
    """More arrays for the context at a position, called if the reports will show it."""


Result = Values | Mapping[str, Values]
"""One `Values`, or several by suffix: "" is `name`, and "object" is `name/object`."""


@attrs.frozen
class Metric:
    """A card and a function of a `Trial`."""

    card: MetricCard = attrs.field()
    compute: Callable[[Trial], Result]
    skip: Callable[[Setup], str | None] | None = None
    """A reason not to run, beyond what the card requires."""
    probe: bool = False
    """It asks the model again, so it runs on the first contexts only."""
    marks: bool = True
    """Whether to compute it for the reference marks too. Probes never are."""
    finish: Callable[[Array], float] | None = None
    """For one test over all contexts: the value, from the summed `Values.totals`."""
    example_priority: int = 0
    """Of a model's metrics, the one highest above 0 picks its worst and typical context."""

    @card.validator
    def _has_card(self, _: object, card: object) -> None:
        if not isinstance(card, MetricCard):
            raise UsageError("a metric needs a MetricCard")

    def skip_reason(self, setup: Setup) -> str | None:
        return setup.lacks(self.card.requires) or (self.skip(setup) if self.skip else None)


@attrs.frozen
class TaskDiagnostic:
    """A card and a function of a `Chunk`: it describes the task and needs no model."""

    card: MetricCard = attrs.field(validator=attrs.validators.instance_of(MetricCard))
    compute: Callable[[Chunk], Result]
