"""Says where a model's error lies, unless the error is negligible."""

from wamprobe_core import Case, Diagnosis, Finding

from .._evidence import NEGLIGIBLE
from . import FAILS_IN_REGION, INACCURATE
from ._errors import Errors
from ._sentences import (
    measure_columns,
    on_branches,
    on_columns,
    on_contexts,
    on_episodes,
    on_jumps,
    on_parts,
    on_regions,
    on_steps,
)


def _judge(case: Case) -> list[Finding]:
    answer = case.verdict["accurate"]
    if answer.value is None or answer.metric is None or answer.metric not in case.values:
        return []
    errors = Errors.of(case, answer.metric, answer.reference)
    if answer.value <= NEGLIGIBLE**0.5 or not errors.baseline.sum() > 0:
        return []
    gathering = [split(errors) for split in (on_jumps, on_columns, on_branches)]
    starts = on_episodes(errors) or on_regions(errors)
    if answer.answer != "yes" and not starts:
        gathering.append(on_contexts(errors))
    if answer.answer not in ("partly", "no"):
        # An error that gathers in a few contexts widens the interval, and so may leave it unsure.
        text = _joined(*gathering, starts)
        return [Finding(FAILS_IN_REGION, text)] if text else []
    text = _joined(on_steps(errors, answer), on_parts(errors, answer), *gathering)
    evidence = {answer.metric: case.metrics[answer.metric]}
    findings = [Finding(INACCURATE, text or "No step or part stands out.", evidence)]
    return [*findings, Finding(FAILS_IN_REGION, starts)] if starts else findings


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


DIAGNOSIS = Diagnosis(_judge, measure_columns)
