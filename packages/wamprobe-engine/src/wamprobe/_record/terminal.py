"""A run as the terminal shows it."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import attrs

from wamprobe_core.plugin import QUESTIONS, metric_name

from .._base.progress import printable
from .._stats.intervals import ROUGH
from .record import RunRecord
from .summary import FindingEntry, ModelSummary, Summary
from .text import format_estimate, format_table

_MODELS_PER_TABLE = 3
_MOST_PARTS = 12
"""A metric with more parts, as on a wide observation, is listed without them."""
_WIDTH = 100
_SHORT = {
    "follows_action": "following the action",
    "accurate": "accuracy",
    "chooses_well": "choosing",
    "controls": "control",
    "looks_right": "looks",
}
_LINES_PER_MODEL = 23
"""With the heading and the report's path, one model then fits 30 lines."""


def format_verdict(record: RunRecord) -> str:
    """Each model's answers to the five questions, and its findings, in one screen per model."""
    blocks = [format_model(id_, record.typed.models[id_]) for id_ in record.own_models]
    return "\n\n".join([_opening(record), *blocks])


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
    """What to say of a model for which no cause was found."""
    if not model.diagnoses:
        return "No faults were looked for, as no diagnosis runs with these metrics."
    if model.findings or any(found.answer in ("partly", "no") for found in model.verdict.values()):
        advice = (finding.next for finding in reversed(model.findings))
        return f"Why: No cause was confirmed. {next(advice, '')}".strip()
    if any(found.answer == "unsure" for found in model.verdict.values()):
        return "No fault was confirmed. An answer is unsure while its interval holds the limit."
    return "No fault was found in what was tested."


def untested(model: ModelSummary) -> str:
    """One sentence on all that was not tested, with the reasons, or "" if all was."""
    reasons = {
        _SHORT[question]: "see below"
        if found.command
        else found.text[0].lower() + found.text[1:].rstrip(".")
        for question, found in model.verdict.items()
        if found.answer == "untested"
    }
    parts = (f"{_listed(names)} ({why})" for why, names in group_by_reason(reasons).items())
    return f"Not tested: {'; '.join(parts)}." if reasons else ""


def commands(model: ModelSummary) -> dict[str, str]:
    """The command that would test each untested question, by what it tests."""
    known = {_SHORT[q]: found.command for q, found in model.verdict.items() if found.command}
    return {_listed(names): command for command, names in group_by_reason(known).items()}


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def notable_skips(skipped: Mapping[str, str], notable: Iterable[str]) -> Iterator[str]:
    """Lines on the skipped metrics that could have run, or that the user asked for."""
    return format_skips("Skipped", {name: skipped[name] for name in notable if name in skipped})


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


def describe_contexts(record: RunRecord) -> str:
    """What a context is, and how the run interpreted the task."""
    summary = record.typed
    sentences = _context_paragraphs(summary)
    seen = {name: 0 for model in summary.models.values() for name in model.layout.cameras}
    if 0 < len(seen) < len(summary.task.cameras):
        sentences.append(f"Of the cameras, it evaluates only {' and '.join(seen)}.")
    return " ".join(filter(None, sentences))


def _context_paragraphs(summary: Summary) -> list[str]:
    branches, steps = summary.task.branches, summary.task.horizon
    paragraphs = [summary.task.description, " ".join(summary.notes)]
    if not summary.settings.contract:
        tried = f"{branches} branches, or sequences" if branches > 1 else "one branch, or sequence"
        paragraphs.insert(0, f"A context is one start, with {tried} of {steps} actions.")
    return paragraphs


def _opening(record: RunRecord) -> str:
    lines = (line for text in _context_paragraphs(record.typed) for line in wrap(text, 2))
    return "\n".join([record.heading, *lines])


def _profile(record: RunRecord, models: Mapping[str, ModelSummary]) -> str:
    rows = [["metric [95% interval]", "unit", *(cell for id_ in models for cell in (id_, "n"))]]
    keys = dict.fromkeys(key for model in models.values() for key in model.metrics)
    counts = Counter(map(metric_name, keys))
    for key in (key for key in keys if "/" not in key or counts[metric_name(key)] <= _MOST_PARTS):
        row = [key, record.card(key).unit]
        for model in models.values():
            entry = model.metrics.get(key)
            row += [format_estimate(entry), str(entry.n)] if entry else "--"
        rows.append(row)
    return format_table(rows)


def _remarks(model_id: str, model: ModelSummary) -> Iterator[str]:
    yield printable(model_id)
    yield from _answers(model)
    yield from wrap(model.where and f"Where: {model.where}", 2)
    for finding in _causes(model):
        yield from _finding(finding, with_evidence=True)
    if not _causes(model):
        yield from wrap(no_findings(model), 2)
    yield from _not_tested(model)
    yield from notable_skips(model.skipped, model.notable_skips)
    nulls = {key: e.reason or "" for key, e in model.metrics.items() if e.value is None}
    yield from format_skips("Null", nulls)


def format_model(model_id: str, model: ModelSummary, advice: bool = True) -> str:
    """One model's answers and findings, with or without what to check next."""
    title = f"{model_id} (a reference model)" if model.is_reference else model_id
    lines, ending = [printable(title), *_answers(model)], list(_not_tested(model, advice))
    lines += wrap(model.where and f"Where: {model.where}", 2)
    findings = _causes(model)
    if not findings:
        lines += wrap(no_findings(model), 2)
    for index, finding in enumerate(findings):
        is_repeated = any(later.next == finding.next for later in findings[index + 1 :])
        shown = finding if advice and not is_repeated else attrs.evolve(finding, next="")
        more = list(_finding(shown, with_evidence=False))
        if index > 1 and len(lines) + len(more) + len(ending) > _LINES_PER_MODEL:
            rest = ", ".join(finding.id for finding in findings[index:])
            lines += wrap(f"More findings are in the report: {rest}", 2)
            break
        lines += more
    return "\n".join(lines + ending)


def _answers(model: ModelSummary) -> Iterator[str]:
    for question, found in model.verdict.items():
        if found.answer != "untested":
            start = f"  {QUESTIONS[question]:<27}{found.answer:<8}"
            indent = " " * len(start)
            limit = f" A yes needs {found.limit}." if found.limit and found.answer != "yes" else ""
            yield from _fill(found.text + limit, start, indent)
            yield from _fill(f"({found.detail})" if found.detail else "", indent, indent)


def _not_tested(model: ModelSummary, advice: bool = True) -> Iterator[str]:
    if advice:
        yield from wrap(untested(model), 2)
        # A command stays on one line, so that it can be copied.
        yield from (printable(f"    To test {what}: {it}") for what, it in commands(model).items())


def _causes(model: ModelSummary) -> list[FindingEntry]:
    return [finding for finding in model.findings if finding.kind != "where"]


def _finding(finding: FindingEntry, with_evidence: bool) -> Iterator[str]:
    label = "Why" if finding.kind == "cause" else "The task"
    yield from wrap(f"{label}: {finding.text} [{finding.id}]", 2)
    for entry in finding.evidence if with_evidence else ():
        yield from wrap(f"{entry.label}: {format_estimate(entry)}, n={entry.n}", 6)
    if finding.next:
        yield from wrap(f"Next: {finding.next}", 4)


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
