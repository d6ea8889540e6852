"""From the names that users type to metrics, and to the diagnoses that go with them."""

from collections.abc import Iterable

import attrs

from wamprobe_core import (
    Diagnosis,
    MetricCard,
    ModelError,
    Registry,
    TaskDiagnostic,
    UsageError,
    WAMProbeError,
)
from wamprobe_core._api.metric import ModelMetric


@attrs.define
class MetricSet:
    """The chosen metrics, task diagnostics and diagnoses, by name."""

    metrics: dict[str, ModelMetric] = attrs.field(factory=dict)
    task_diagnostics: dict[str, TaskDiagnostic] = attrs.field(factory=dict)
    diagnoses: dict[str, Diagnosis] = attrs.field(factory=dict)
    triggers: dict[str, set[str]] = attrs.field(factory=dict)
    """For each diagnosis, the metrics that share a pack with it."""
    broken: dict[str, str] = attrs.field(factory=dict)
    """Default metrics and diagnoses that failed to load, with the reason."""
    named: set[str] = attrs.field(factory=set)
    """The metrics that the user chose one by one, and not through their pack."""
    by_default: bool = False
    """Whether the user chose none, so that costly metrics are left out."""

    @property
    def cards(self) -> dict[str, MetricCard]:
        cards = {name: metric.card for name, metric in self.metrics.items()}
        return cards | {name: diagnostic.card for name, diagnostic in self.task_diagnostics.items()}

    def add(self, metric: object, name: str | None = None) -> None:
        if not isinstance(metric, ModelMetric | TaskDiagnostic):
            raise UsageError(f"metric {name!r} has no card; build it as a wamprobe.Metric")
        if name not in (None, metric.card.name):
            raise UsageError(f"metric {name!r} has the card of {metric.card.name!r}")
        if isinstance(metric, ModelMetric):
            self.metrics[metric.card.name] = metric
        else:
            self.task_diagnostics[metric.card.name] = metric


def load_metric_set(
    choices: Iterable[str | ModelMetric | TaskDiagnostic], registry: Registry
) -> MetricSet:
    """Build the named metrics and packs; with no choice, all that run by default."""
    choices = list(choices)
    metric_set = MetricSet(by_default=not choices)
    for name in registry.readers:
        registry.find("readers", name)  # A name claimed twice stops the run.
    for choice in choices:
        if isinstance(choice, str):
            metric_set.named.update(map(str.strip, choice.split(",")))
            for name, options in _named_metrics(choice, registry).items():
                metric_set.add(registry.create("metrics", name, options), name)
        else:
            metric_set.add(choice)
    defaults = [] if choices else [f for f in registry.factories("metrics") if f.default]
    for factory in defaults:
        registry.find("metrics", factory.name)  # A name claimed twice stops the run.
        try:
            metric_set.add(registry.create("metrics", factory.name), factory.name)
        except WAMProbeError as error:
            metric_set.broken[factory.name] = f"its plugin is broken: {error}"
    for factory in registry.factories("findings"):
        members = {
            name for pack in factory.packs for name in registry.names("metrics", pack) or [pack]
        }
        if triggers := set(metric_set.metrics) & (members or set(metric_set.metrics)):
            try:
                metric_set.diagnoses[factory.name] = registry.create("findings", factory.name)
                metric_set.triggers[factory.name] = triggers
            except ModelError as error:
                metric_set.broken[factory.name] = f"its plugin is broken: {error}"
    return metric_set


def _named_metrics(text: str, registry: Registry) -> dict[str, dict[str, str]]:
    """Options by metric, from `A,B,key=value,PACK`. An option belongs to the name before it."""
    chosen: dict[str, dict[str, str]] = {}
    latest: list[str] = []
    for token in filter(None, map(str.strip, text.split(","))):
        key, is_option, value = token.partition("=")
        if not is_option:
            latest = registry.names("metrics", pack=token) or [token]
            chosen.update({name: chosen.get(name, {}) for name in latest})
        elif len(latest) == 1:
            chosen[latest[0]][key] = value
        else:
            raise UsageError(f"the option {key!r} must follow the name of one metric")
    if not chosen:
        raise UsageError("no metric is named; leave --metrics out to get all that apply")
    return chosen
