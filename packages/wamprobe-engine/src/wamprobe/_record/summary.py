"""The content of `summary.json` as typed records, whose fields are named as its keys."""

import json
from typing import Any, Literal

import attrs

from wamprobe_core import Estimate, MetricCard, ModelCapabilities, TaskSpec
from wamprobe_core._api.verdict import Question
from wamprobe_core.plugin import Answer

from .._base.plain import from_data

SCHEMA_VERSION = 1
_BASIS = "basis"


@attrs.frozen
class MeanCurve:
    """A metric along an axis, such as the error at each step."""

    label: str
    x: tuple[float, ...]
    value: tuple[float | None, ...]
    ci: tuple[tuple[float, float] | None, ...]


@attrs.frozen(kw_only=True)
class MetricEntry(Estimate):
    """One metric of one model."""

    notes: dict[str, Any] | None = None
    """How it was measured."""
    curve: MeanCurve | None = None
    resamples: tuple[float | None, ...] | None = None
    """A set metric's value on each resample of the contexts, by which two runs are paired."""

    @property
    def basis(self) -> Any:
        """What two runs must agree on for their values to be paired."""
        return (self.notes or {}).get(_BASIS)

    @property
    def worst_part(self) -> str | None:
        """The group or camera whose value this is, if the metric reports its worst."""
        return (self.notes or {}).get("part")

    @property
    def estimate(self) -> Estimate:
        """The value and its interval alone."""
        return Estimate(*(getattr(self, field.name) for field in attrs.fields(Estimate)))


def notes_with_basis(notes: Any, basis: Any) -> dict[str, Any] | None:
    """The notes as the record keeps them."""
    return {**(notes or {}), **({} if basis is None else {_BASIS: basis})} or None


@attrs.frozen(kw_only=True)
class Evidence(Estimate):
    """One number that supports a finding."""

    label: str


@attrs.frozen
class FindingEntry:
    """A `Finding` as the record keeps it, with the same fields."""

    id: str
    text: str
    evidence: tuple[Evidence, ...]
    next: str
    """What the user should look at next."""
    voids: bool = False
    kind: Literal["cause", "where", "task"] = "cause"
    limits: dict[Question, str] = attrs.field(factory=dict)


@attrs.frozen
class Layout:
    """What a model's metrics were computed over. Only models that agree on it compare."""

    position_groups: list[str]
    stride: int
    cameras: dict[str, list[int]]


@attrs.frozen
class ExampleEntry:
    """A context that the reports show, and the file that holds its arrays."""

    context_id: str
    metric: str
    value: float | None
    file: str


@attrs.frozen(kw_only=True)
class ModelSummary:
    """All that a run found about one model."""

    capabilities: ModelCapabilities
    layout: Layout
    metrics: dict[str, MetricEntry]
    skipped: dict[str, str]
    """The reason, by metric."""
    findings: list[FindingEntry]
    diagnoses: list[str]
    """The diagnoses that looked for findings."""
    marks: dict[str, dict[str, MetricEntry]]
    """The same metrics of each reference mark."""
    examples: dict[str, ExampleEntry]
    verdict: dict[Question, Answer] = attrs.field(factory=dict)
    """It is empty for a baseline, and in runs that were stored before there were verdicts."""
    where: str = ""
    """Where its error lies, in words. It is kept even if a cause hides the findings behind it."""
    notable_skips: list[str] = attrs.field(factory=list)
    """The skipped metrics that the user named, that run on request, or whose plugin is broken."""
    is_reference: bool = False
    """Whether it is made from the true futures, to show what the numbers mean."""


@attrs.frozen(kw_only=True)
class Settings:
    """What the results depend on, beside the task and the models."""

    samples: int
    nfe: int | None
    probe_contexts: int
    contract: dict[str, Any] | None = None
    """The settings that applied to every model. Runs can be compared only if these are equal."""
    baselines: list[str] = attrs.field(factory=list)
    """The ids of the rows that the command added for comparison."""
    other: dict[str, Any] = attrs.field(factory=dict)
    """The command's own settings, which are stored beside the rest."""


@attrs.frozen(kw_only=True)
class Provenance:
    """Where a run's numbers come from. All of it is safe to publish."""

    command: str = ""
    created: str = ""
    suite_fingerprint: str
    distributions: dict[str, str | None]
    commit: str | None = None
    models: dict[str, dict[str, Any]]
    hardware: dict[str, Any]
    software: dict[str, Any]
    suite_checksum: list[float] = attrs.field(factory=list)
    """The mean size of the true final states and of the true returns."""
    artifacts: dict[str, str] = attrs.field(factory=dict)
    """The SHA-256 of each file of the run, but for the reports."""
    reports: dict[str, str] = attrs.field(factory=dict)
    """The SHA-256 of each report as last written, to detect whether the user has edited it."""

    def is_lossy(self, model: str) -> bool:
        """Whether the model declares that its frames, or the true ones, were compressed."""
        return bool(self.models.get(model, {}).get("lossy"))


@attrs.frozen(kw_only=True)
class Summary:
    """A whole run but for its values per context."""

    schema_version: int = SCHEMA_VERSION
    kind: str
    """The command that made the run."""
    task: TaskSpec
    diagnostics: dict[str, MetricEntry]
    """The task's own diagnostics, which are stored under `task`."""
    contexts: int
    seed: int
    settings: Settings
    provenance: Provenance
    models: dict[str, ModelSummary]
    cards: dict[str, MetricCard]
    notes: list[str] = attrs.field(factory=list)
    """Sentences on the contexts, such as where their starts lie."""

    def is_sampled(self, model: ModelSummary) -> bool:
        """Whether the model gave several futures for each branch."""
        declared = model.capabilities
        return declared.members > 1 or (declared.stochastic and self.settings.samples > 1)

    def to_dict(self) -> dict[str, Any]:
        """The summary exactly as a reader of the file will see it."""
        data = dict(json.loads(json.dumps(self, allow_nan=False, default=_as_json)))
        data["task"]["diagnostics"] = data.pop("diagnostics")
        settings = data["settings"]
        optional = {"contract": settings.pop("contract"), "stock_rows": settings.pop("baselines")}
        settings |= {key: value for key, value in optional.items() if value} | settings.pop("other")
        return data

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Summary":
        """The inverse of `to_dict`. Keys that a later release added are ignored."""
        other = dict(data["settings"])
        settings = {key: other.pop(key) for key in ("samples", "nfe", "probe_contexts")}
        settings["contract"] = other.pop("contract", None)
        settings |= {"baselines": other.pop("stock_rows", []), "other": other}
        diagnostics = data["task"]["diagnostics"]
        return from_data(cls, data | {"settings": settings, "diagnostics": diagnostics})


def _as_json(value: Any) -> Any:
    """A record's fields or a NumPy value. The most numerous records leave their defaults out."""
    if not attrs.has(type(value)):
        return value.tolist()
    if isinstance(value, Estimate | FindingEntry | Answer):
        return attrs.asdict(value, recurse=False, filter=lambda f, item: item != f.default)
    return attrs.asdict(value, recurse=False)
