"""Runs the diagnoses on a finished model, and lets their findings limit its verdict."""

from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Case, Finding
from wamprobe_core._api.diagnosis import causes
from wamprobe_core.plugin import blame

from .._record.summary import Evidence, FindingEntry, ModelSummary
from .._record.verdict import limited
from .metric_set import MetricSet
from .plan import Row
from .results import RowResult


def diagnose(
    row: Row, case: Case, parts: Sequence[RowResult], metric_set: MetricSet
) -> list[Finding]:
    """The findings that no other one explains. `parts` are the row's results, chunk by chunk."""
    findings: list[Finding] = []
    for name in row.diagnoses:
        pieces = [part.measured[name] for part in parts if name in part.measured]
        if metric_set.diagnoses[name].measure and not pieces:
            continue
        keys = pieces[0] if pieces else ()
        measured = {key: np.concatenate([piece[key] for piece in pieces]) for key in keys}
        with blame(f"diagnosis {name!r}"):
            findings += metric_set.diagnoses[name].judge(attrs.evolve(case, measured=measured))
    return causes(findings)


def with_findings(model: ModelSummary, findings: Sequence[Finding]) -> ModelSummary:
    """The model with its findings, and with the verdict that they leave."""
    stored = list(map(_stored, findings))
    verdict = limited(model.verdict, stored)
    if verdict["accurate"].answer == "untested":  # Then nothing can be said of where its error is.
        stored = [finding for finding in stored if finding.kind != "where"]
    return attrs.evolve(model, findings=stored, verdict=verdict)


def _stored(finding: Finding) -> FindingEntry:
    evidence = tuple(
        Evidence(*attrs.astuple(found, recurse=False), label=label)
        for label, found in finding.evidence.items()
    )
    return FindingEntry(
        finding.id,
        finding.text,
        evidence,
        finding.check_next,
        finding.voids,
        finding.kind,
        dict(finding.limits),
    )
