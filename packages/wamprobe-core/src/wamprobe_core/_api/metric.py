"""The kinds of metric, and what they return."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from .._base.arrays import Array, floats
from .._base.errors import UsageError
from .card import MetricCard
from .chunk import Chunk
from .setup import Setup
from .trial import PREDICTION, Need, Trial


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
    details: Sequence[Any] | None = None
    """JSON data per context, for its line in `results.jsonl`."""
    notes: Mapping[str, Any] | None = None
    """JSON data about how it was measured. The first chunk's is kept."""
    basis: Any = None
    """JSON data on which two runs must agree for their values to be paired."""
    example: Callable[[int], Mapping[str, Array]] | None = None
    """More arrays for the context at a position, called if the reports will show it.

    Reports draw these keys. `true_paths.CAMERA` and `predicted_paths.CAMERA` are points [K,S+1,P,2]
    in shares of the frame, with x to the right and y down. An episode beside a reference episode is
    `replay_states` and `reference_states` [S+1,D], `replay_frames.CAMERA` and
    `reference_frames.CAMERA` [F,H,W,3] after `replay_frame_steps` [F] actions, and optionally
    `replay_labels`, which name the reference and the replay, and `goal_frame.CAMERA` [H,W,3].
    Where KIND is `borrowed` or `corrected`, `KIND.actions` [B,T,A] replace those of the branches
    `KIND.branches` [B], and the model answers them with `KIND.states` or `KIND.frames.CAMERA`.
    """
    marks: Mapping[str, "Values"] = attrs.field(factory=dict)
    """The marks' values by name, for a metric that must compute them itself."""
    margin: float = 0.0
    """The half-width, as a share of the value, of an error that all contexts have in common."""
    branches: Array | None = None
    """[C,K]: the value on each branch, from which findings tell where an error lies."""


Result = Values | Mapping[str, Values]
"""One `Values`, or several by suffix: "" is `name`, and "object" is `name/object`."""


@attrs.frozen(eq=False)
class Features:
    """What a `SetMetric` takes from a chunk. `notes` and `basis` are as in `Values`."""

    rows: Array = attrs.field(converter=floats)
    """[C,F] or [C]. A context with any NaN is left out."""
    reason: str | Array = "it is undefined"
    """Why a context is left out: one text, or one per context."""
    notes: Mapping[str, Any] | None = None
    basis: Any = None


def _check_card(_: Any, __: Any, card: Any) -> None:
    if not isinstance(card, MetricCard):
        raise UsageError("a metric needs a MetricCard")


class _Gated:
    __slots__ = ()
    card: MetricCard
    skip: Callable[[Setup], str | None] | None
    needs: tuple[Need[Any], ...]

    @property
    def is_probe(self) -> bool:
        """Whether it runs on the first contexts only, and never for the marks."""
        return any(need.probe for need in self.needs)

    def skip_reason(self, setup: Setup) -> str | None:
        """Why it does not apply to this model on this task, or None."""
        return setup.lacks(self.card.requires) or (self.skip(setup) if self.skip else None)


@attrs.frozen
class Metric(_Gated):
    """A card, and a function from a `Trial` to one value per context."""

    card: MetricCard = attrs.field(validator=_check_card)
    compute: Callable[[Trial], Result]
    skip: Callable[[Setup], str | None] | None = None
    """Gives a reason not to run, beyond what the card requires."""
    needs: tuple[Need[Any], ...] = (PREDICTION,)
    """The shared work that it rests on."""
    example_priority: int = 0
    """The metric with the highest priority above 0 picks a model's worst and typical context."""
    on_request: Callable[[Setup], str | None] | None = None
    """Gives a reason to skip that holds only if the user did not name the metric or its pack."""
    per_sample: Callable[[Trial], Any] | None = None
    """For a metric of all samples together. `compute` then runs once, and `trial.gathered` gives
    it this function's result on each sample. Other metrics are averaged over the samples."""
    worst_part: bool = False
    """If `compute` gives only parts: whether the bare name takes the value of the worst part."""


@attrs.frozen
class SetMetric(_Gated):
    """A value over all contexts together, such as a median or a distance between two sets.

    Its interval comes from resampling whole contexts, and `compare` can gate it. The fields that
    it shares with `Metric` mean the same.
    """

    card: MetricCard = attrs.field(validator=_check_card)
    features: Callable[[Trial], Array | Features | Mapping[str, Features]]
    """Gives `Features`, their rows alone, or several by suffix as in `Result`."""
    reduce: Callable[[Array], float]
    """Gives the value of the rows [n,F] of some contexts."""
    skip: Callable[[Setup], str | None] | None = None
    needs: tuple[Need[Any], ...] = (PREDICTION,)
    summed: bool = attrs.field(default=False)
    """Whether `reduce` reads only the sum of the rows. It then gets that sum, [1,F], so memory
    does not grow with the contexts, and there is no interval."""
    on_request: Callable[[Setup], str | None] | None = None
    per_sample: Callable[[Trial], Any] | None = None

    @summed.validator
    def _has_no_interval(self, _: object, summed: bool) -> None:
        if summed and self.card.interval != "none":
            raise UsageError(f"the card of the summed metric {self.card.name!r} needs no interval")


def metric_name(key: str) -> str:
    """The metric that a key of the record belongs to: `name` for `name/part`."""
    return key.partition("/")[0]


ModelMetric = Metric | SetMetric
"""A metric of a model, as opposed to a `TaskDiagnostic`."""


@attrs.frozen
class TaskDiagnostic:
    """A card and a function of a `Chunk`: it describes the task and needs no model."""

    card: MetricCard = attrs.field(validator=_check_card)
    compute: Callable[[Chunk], Result]
