"""Findings: what is wrong with a model, in words, with the evidence."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from .._base.arrays import Array
from .._stats.intervals import Estimate
from .metric import Trial
from .setup import Setup


@attrs.frozen
class Finding:
    id: str
    text: str
    """One plain sentence."""
    evidence: Mapping[str, Estimate] = attrs.field(factory=dict)
    """By label."""
    check_next: str = ""
    explains: tuple[str, ...] = ()
    """Ids of findings that are mere symptoms of this one, and are dropped."""

    def to_dict(self) -> dict[str, Any]:
        evidence = [{"label": label, **e.to_dict()} for label, e in self.evidence.items()]
        return {"id": self.id, "text": self.text, "evidence": evidence, "next": self.check_next}


@attrs.frozen(kw_only=True)
class Case:
    """One model after the run."""

    setup: Setup
    contexts: int
    metrics: Mapping[str, Estimate]
    """Those that ran; the user may have chosen only some."""
    values: Mapping[str, Array]
    """[C] per metric, NaN where undefined."""
    weights: Mapping[str, Array]
    marks: Mapping[str, Mapping[str, Estimate]]
    """Metrics of `oracle` and `copy-last`, where they can be computed."""
    measured: Mapping[str, Array] = attrs.field(factory=dict)
    """[C,...] per name, from this diagnosis's own `measure`."""


@attrs.frozen
class Diagnosis:
    """Looks for findings. It runs when one of its pack's metrics runs for the model."""

    judge: Callable[[Case], Sequence[Finding]]
    measure: Callable[[Trial], Mapping[str, Array]] | None = None
    """Evidence beyond the metrics, as float arrays [C,...], averaged over samples."""
    requires: tuple[str, ...] = ()
    contexts: int = 2048
    """`measure` runs on the chunks that start below this index."""


def causes(findings: Sequence[Finding]) -> list[Finding]:
    """The findings that no other one explains."""
    symptoms = {name for finding in findings for name in finding.explains if name != finding.id}
    return [finding for finding in findings if finding.id not in symptoms]
