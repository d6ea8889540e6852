"""Runs the diagnoses on a finished model, and lets their findings limit its verdict."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from wamprobe_core import Array, Case, Finding, Trial
from wamprobe_core.plugin import blame

from .._record.summary import Evidence, FindingEntry, ModelSummary
from .._record.verdict import limited
from .executors import Pool
from .metric_set import MetricSet
from .plan import Row
from .results import RowResult
from .session import Session


def diagnose(row: Row, case: Case, result: RowResult, metric_set: MetricSet) -> list[Finding]:
    """What every diagnosis finds."""
    findings: list[Finding] = []
    for name in row.diagnoses:
        if metric_set.diagnoses[name].measure and name not in result.measured:
            continue
        measured = result.measured.get(name, {})
        with blame(f"diagnosis {name!r}"):
            found = metric_set.diagnoses[name].judge(attrs.evolve(case, measured=measured))
        earlier = {finding.card.id for finding in findings}
        findings += [finding for finding in found if finding.card.id not in earlier]
    return findings


def _hides(cause: Finding, symptom: Finding) -> bool:
    reaches = cause.output in ("", "states") or symptom.output in ("", cause.output)
    return reaches and symptom.card.id != cause.card.id and symptom.card.id in cause.card.hides


def measure_again(pool: Pool, row: Row, measure: Callable[[Trial], Any], indices: Array) -> Any:
    """`Case.measure_again`, in a session that holds the model."""
    (result,) = pool(functools.partial(_measure_in_session, row.key, measure), [indices])
    return result


def _measure_in_session(
    key: str, measure: Callable[[Trial], Any], session: Session, indices: Array
) -> Any:
    (model,) = (entry.predictor for entry in session.entries if entry.row.key == key)
    return measure(session.trial(model, indices))


def with_findings(model: ModelSummary, findings: Sequence[Finding]) -> ModelSummary:
    """The model with the findings that no other hides, and with its verdict limited by them."""
    stored = [_stored(f) for f in findings if not any(_hides(other, f) for other in findings)]
    verdict = limited(model.verdict, stored)
    where = " ".join(finding.text for finding in findings if finding.card.kind == "where")
    accuracy = verdict["accurate"].answer
    if accuracy in ("yes", "untested"):  # A finding about the error would contradict either.
        stored = [finding for finding in stored if finding.kind != "where"]
    where = "" if accuracy == "untested" else where
    return attrs.evolve(model, findings=stored, verdict=verdict, where=where)


def _stored(finding: Finding) -> FindingEntry:
    evidence = tuple(
        Evidence(*attrs.astuple(found, recurse=False), label=label)
        for label, found in finding.evidence.items()
    )
    card = finding.card
    return FindingEntry(
        card.id, finding.text, evidence, card.check, kind=card.kind, limits=dict(card.limits)
    )
