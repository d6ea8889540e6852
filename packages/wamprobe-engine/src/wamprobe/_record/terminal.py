"""A run as the terminal shows it."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping

import attrs

from wamprobe_core.plugin import QUESTIONS, format_estimate

from .._base.progress import printable
from .._stats.intervals import ROUGH
from .record import RunRecord
from .summary import FindingEntry, ModelSummary
from .text import format_table

_MODELS_PER_TABLE = 3
_WIDTH = 100
_LINES_PER_MODEL = 23
"""With the heading and the report's path, one model then fits 30 lines."""


def format_verdict(record: RunRecord) -> str:
    """Each model's answers to the five questions, and its findings, in one screen per model."""
    blocks = [format_model(id_, record.typed.models[id_]) for id_ in record.own_models]
    return "\n\n".join([_opening(record), *blocks])


def format_model(model_id: str, model: ModelSummary, advice: bool = True) -> str:
    """One model's answers and findings, with or without what to check next."""
    return "\n".join(_brief(model_id, model, advice))


def format_overview(models: Iterable[tuple[str, ModelSummary]], with_findings: bool = True) -> str:
    """One line for each named model, with its answers and the ids of its findings."""
    rows = [["", *(question.replace("_", " ") for question in QUESTIONS), "findings"]]
    for name, model in models:
        answers = (found.answer for found in model.verdict.values())
        rows.append([name, *answers, ", ".join(finding.id for finding in model.findings)])
    return format_table(rows if with_findings else [row[:-1] for row in rows])


def format_run(record: RunRecord) -> str:
    """Every value with its interval, and then each model's skips, verdict and findings."""
    models = record.typed.models
    blocks = [_opening(record)]
    ids = list(models)
    for start in range(0, len(ids), _MODELS_PER_TABLE):
        blocks.append(
            _profile(record, {id_: models[id_] for id_ in ids[start : start + _MODELS_PER_TABLE]})
        )
    if any(entry.note == ROUGH for model in models.values() for entry in model.metrics.values()):
        blocks.append(f"Note: {ROUGH}.")
    blocks += ["\n".join(_remarks(id_, models[id_])) for id_ in record.own_models]
    return "\n\n".join(blocks)


def no_findings(model: ModelSummary) -> str:
    """What to say of a model that has no finding. It claims nothing of what was not examined."""
    if not model.diagnoses:
        return "No faults were looked for, as no diagnosis runs with these metrics."
    is_partial = any(answer.answer == "untested" for answer in model.verdict.values())
    limit = " That says nothing of what is untested." if is_partial else ""
    return f"No known fault was found in what could be examined.{limit}"


def unexamined(model: ModelSummary) -> str:
    """A sentence on the predicted state groups that nothing looks at, or "" if there are none."""
    names = ", ".join(model.unexamined)
    return names and f"Not examined, as only positions, rotations and flags are: {names}."


def group_by_reason(reasons: Mapping[str, str]) -> dict[str, list[str]]:
    """The names that share each reason, such as those of skipped metrics."""
    grouped: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        grouped.setdefault(reason, []).append(name)
    return grouped


def format_skips(label: str, reasons: Mapping[str, str]) -> Iterator[str]:
    """Indented lines that name a few of the metrics that share each reason."""
    for reason, names in group_by_reason(reasons).items():
        more = f" and {len(names) - 2} more" if len(names) > 3 else ""
        yield from wrap(f"{label}, as {reason}: {', '.join(names[:2] if more else names)}{more}", 2)


def _opening(record: RunRecord) -> str:
    description = record.typed.task.description
    return "\n".join([record.heading, *(wrap(description, 2) if description else ())])


def _profile(record: RunRecord, models: Mapping[str, ModelSummary]) -> str:
    rows = [["metric [95% interval]", "unit", *(cell for id_ in models for cell in (id_, "n"))]]
    for key in dict.fromkeys(key for model in models.values() for key in model.metrics):
        row = [key, record.card(key).unit]
        for model in models.values():
            entry = model.metrics.get(key)
            row += [format_estimate(entry), str(entry.n)] if entry else "--"
        rows.append(row)
    return format_table(rows)


def _remarks(model_id: str, model: ModelSummary) -> Iterator[str]:
    yield printable(model_id)
    nulls = {key: e.reason or "" for key, e in model.metrics.items() if e.value is None}
    yield from format_skips("Skipped", model.skipped)
    yield from format_skips("Null", nulls)
    yield from _answers(model)
    yield from wrap(unexamined(model), 2)
    for finding in model.findings:
        yield from _finding(finding, with_evidence=True)
    if not model.findings:
        yield from wrap(no_findings(model), 2)


def _brief(model_id: str, model: ModelSummary, advice: bool) -> list[str]:
    lines = [printable(model_id), *_answers(model), *wrap(unexamined(model), 2), ""]
    if not model.findings:
        return [*lines, *wrap(no_findings(model), 2)]
    for index, finding in enumerate(model.findings):
        shown = finding if advice else attrs.evolve(finding, next="")
        more = list(_finding(shown, with_evidence=False))
        if index and len(lines) + len(more) > _LINES_PER_MODEL:
            rest = ", ".join(finding.id for finding in model.findings[index:])
            return [*lines, *wrap(f"More findings are in the report: {rest}", 2)]
        lines += more
    return lines


def _answers(model: ModelSummary) -> Iterator[str]:
    for question, found in model.verdict.items():
        start = f"  {QUESTIONS[question]:<27}{found.answer:<9}"
        yield from _fill(found.text, start, " " * len(start))


def _finding(finding: FindingEntry, with_evidence: bool) -> Iterator[str]:
    yield from wrap(f"Finding {finding.id}: {finding.text}", 2)
    for entry in finding.evidence if with_evidence else ():
        yield from wrap(f"{entry.label}: {format_estimate(entry)}, n={entry.n}", 6)
    if finding.next:
        yield from wrap(f"Next: {finding.next}", 6)


def wrap(text: str, indent: int) -> list[str]:
    return _fill(text, " " * indent, " " * (indent + 2))


def _fill(text: str, first: str, rest: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
    )
