"""Splits the error whenever accuracy falls short."""

from wamprobe_core import Case, Diagnosis, Finding

from . import FAILS_IN_REGION, INACCURATE, _sentences
from ._errors import Errors

_SPLITS = (
    _sentences.on_steps,
    _sentences.on_jumps,
    _sentences.on_parts,
    _sentences.on_columns,
    _sentences.on_branches,
)


def _judge(case: Case) -> list[Finding]:
    answer = case.verdict["accurate"]
    if answer.value is None or answer.yes is None or answer.metric not in case.values:
        return []
    errors = Errors.of(case, answer.metric, answer.reference)
    if answer.value <= answer.yes or not errors.baseline.sum() > 0:
        return []
    findings = []
    if answer.answer != "unsure":
        text = " ".join(filter(None, (split(errors, answer) for split in _SPLITS)))
        evidence = {answer.metric: case.metrics[answer.metric]}
        findings.append(Finding(INACCURATE, text or "No step or part stands out.", evidence))
    # An error that gathers in a few contexts widens the interval, so it may leave it unsure.
    if text := _sentences.on_episodes(errors) or _sentences.on_regions(errors):
        findings.append(Finding(FAILS_IN_REGION, text))
    return findings


DIAGNOSIS = Diagnosis(_judge, _sentences.measure_columns)
