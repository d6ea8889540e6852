"""Findings: what is wrong with a model, in words, with the evidence."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import attrs

from .._base.arrays import Array
from .estimate import Estimate
from .metric import Curve
from .setup import Setup
from .trial import PREDICTION, Need, Trial
from .verdict import Answer, Question


@attrs.frozen
class FindingCard:
    """What a finding means, what to check, what it hides and what it does to the verdict."""

    id: str
    means: str
    check: str
    """What the user should look at next."""
    kind: Literal["cause", "where", "task"] = "cause"
    """Whether it says why the model is wrong, where it is, or what is wrong with the task."""
    hides: tuple[str, ...] = ()
    """The ids of the findings that are its symptoms."""
    limits: Mapping[Question, Literal["no", "partly", "untested"]] = attrs.field(factory=dict)
    """The best answer that each question can get when this finding is reported."""
    nulls: Mapping[str, str] = attrs.field(factory=dict)
    """The metrics that this finding invalidates for the whole run, each with the reason."""


@attrs.frozen
class Finding:
    """One thing that is wrong with a model, or with what it was tested on."""

    card: FindingCard = attrs.field(validator=attrs.validators.instance_of(FindingCard))
    text: str
    """What is wrong with this model, in a plain sentence or two."""
    evidence: Mapping[str, Estimate] = attrs.field(factory=dict)
    """The numbers that support it, by label."""
    output: str = ""
    """The output that it was read from, if any. A finding about "frames" or "latents" hides none
    about another output."""
    example: Callable[[Trial], Mapping[str, Array]] | None = None
    """For the report: the `corrected.*` arrays of `Values.example`, from a trial of one context."""


@attrs.frozen(kw_only=True)
class Case:
    """All that a diagnosis may know of one model, once every context has been run."""

    setup: Setup
    contexts: int
    metrics: Mapping[str, Estimate]
    """The metrics that ran, by key. The user may have chosen only some."""
    values: Mapping[str, Array]
    """[C] per metric, NaN where undefined."""
    weights: Mapping[str, Array]
    """[C] per metric that is a ratio of sums."""
    baselines: Mapping[str, Mapping[str, Array]] = attrs.field(factory=dict)
    """As `values`, for each row that the command added for comparison, by its id."""
    ids: Sequence[str] = ()
    episodes: Array | None = None
    """[C]: the episode of each context, if contexts share episodes."""
    measured: Mapping[str, Array] = attrs.field(factory=dict)
    """[C,...] per name, from this diagnosis's own `measure`."""
    verdict: Mapping[Question, Answer] = attrs.field(factory=dict)
    """The answers that the metrics give, before any finding limits them."""
    estimate: Callable[..., Estimate]
    """`estimate(values[C], weights=None, *, bounds, bounded, level)` gives a mean or a ratio of
    sums with its interval. Episodes are the samples, where there are some. Fewer values than
    there are contexts belong to the first ones."""
    starts: Array
    """[C,D]: each context's state."""
    branch_names: Array
    """[C,K]"""
    branches: Mapping[str, Array] = attrs.field(factory=dict)
    """[C,K] per metric that has a value for each branch."""
    curves: Mapping[str, Curve] = attrs.field(factory=dict)
    """Per metric that has one, its curve in every context."""
    references: Mapping[str, "Case"] = attrs.field(factory=dict)
    """The `Case` of each mark (a reference model run beside every model), by its name."""
    measure_again: Callable[[Callable[[Trial], Any], Array], Any]
    """`measure_again(measure, indices)` gives `measure(trial)` for a new trial of a few contexts,
    so that a judge can ask the model more. Both `measure` and its result must pickle."""

    @property
    def marks(self) -> Mapping[str, Mapping[str, Estimate]]:
        """The `metrics` of each of the `references`."""
        return {name: case.metrics for name, case in self.references.items()}


@attrs.frozen
class Diagnosis:
    """Looks for findings. It runs when one of its pack's metrics runs for the model."""

    judge: Callable[[Case], Sequence[Finding]]
    measure: Callable[[Trial], Mapping[str, Array]] | None = None
    """Evidence beyond the metrics, as float arrays [C,...], averaged over samples."""
    requires: tuple[str, ...] = ()
    """As on a `MetricCard`."""
    needs: tuple[Need[Any], ...] = (PREDICTION,)
    """The shared work that `measure` uses. Probes run on the first contexts only. A diagnosis that
    needs the plain prediction runs only if some metric needs it too."""
    contexts: int = 2048
    """`measure` runs on the chunks that start below this index."""
