"""A run as the terminal shows it."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from wamprobe_core.plugin import QUESTIONS, listed, metric_name

from .._base.progress import printable
from .._stats.intervals import ROUGH
from .summary import ModelSummary
from .text import format_estimate, format_table

if TYPE_CHECKING:
    from .record import RunRecord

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


def format_verdict(record: "RunRecord") -> str:
    """Each model's answers to the five questions, and its findings, in one screen per model."""
    blocks = [format_model(record, id_) for id_ in record.own_models]
    return "\n\n".join([_opening(record), *blocks])


def format_overview(models: Iterable[tuple[str, ModelSummary]], with_findings: bool = True) -> str:
    """One line for each named model, with its answers and the ids of its findings."""
    rows = [["", *(question.replace("_", " ") for question in QUESTIONS), "findings"]]
    for name, model in models:
        answers = (found.answer for found in model.verdict.values())
        rows.append([name, *answers, ", ".join(finding.id for finding in model.findings)])
    return format_table(rows if with_findings else [row[:-1] for row in rows])


def format_run(record: "RunRecord") -> str:
    """Every value with its interval, and then each model's skips, verdict and findings."""
    models, ids = record.typed.models, list(record.typed.models)
    blocks = [_opening(record)]
    for start in range(0, len(ids), _MODELS_PER_TABLE):
        blocks.append(_profile(record, ids[start : start + _MODELS_PER_TABLE]))
    if any(entry.note == ROUGH for model in models.values() for entry in model.metrics.values()):
        blocks.append(f"Note: {ROUGH}.")
    blocks += [format_model(record, id_, in_full=True) for id_ in record.own_models]
    return "\n\n".join(blocks)


def no_findings(model: ModelSummary, samples: str = "contexts") -> str:
    """What to say of a model for which no cause was found. `samples` are its run's."""
    if not model.diagnoses:
        return "No faults were looked for, as no diagnosis runs with these metrics."
    if model.findings or any(found.answer in ("partly", "no") for found in model.verdict.values()):
        advice = (finding.next for finding in reversed(model.findings))
        return f"Why: No cause was confirmed. {next(advice, '')}".strip()
    if any(found.answer == "unsure" for found in model.verdict.values()):
        return f"No fault was confirmed. More {samples} would settle what is unsure."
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
    parts = (f"{listed(names)} ({why})" for why, names in group_by_reason(reasons).items())
    return f"Not tested: {'; '.join(parts)}." if reasons else ""


def commands(model: ModelSummary) -> dict[str, str]:
    """The command that would test each untested question, by what it tests."""
    known = {_SHORT[q]: found.command for q, found in model.verdict.items() if found.command}
    return {listed(names): command for command, names in group_by_reason(known).items()}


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


def describe_contexts(record: "RunRecord") -> list[str]:
    """Paragraphs on what a context is, and on how the run interpreted the task."""
    summary, task = record.typed, record.typed.task
    paragraphs, notes = [task.description], list(summary.notes)
    if not summary.settings.contract:
        tried = f"{task.branches} sequences of {task.horizon} actions (branches)"
        if task.branches == 1:
            tried = f"one sequence of {task.horizon} actions (a branch)"
        paragraphs.insert(0, f"A context is one start, with {tried}.")
    seen = dict.fromkeys(name for model in summary.models.values() for name in model.layout.cameras)
    if 0 < len(seen) < len(task.cameras):
        notes.append(f"Of the cameras, it evaluates only {' and '.join(seen)}.")
    return list(filter(None, [*paragraphs, " ".join(notes)]))


def _opening(record: "RunRecord") -> str:
    lines = (line for text in describe_contexts(record) for line in wrap(text, 2))
    return "\n".join([record.heading, *lines])


def _profile(record: "RunRecord", ids: list[str]) -> str:
    models = [record.typed.models[id_] for id_ in ids]
    rows = [["metric [95% interval]", "unit", *(cell for id_ in ids for cell in (id_, "n"))]]
    keys = dict.fromkeys(key for model in models for key in model.metrics)
    counts = Counter(map(metric_name, keys))
    for key in (key for key in keys if "/" not in key or counts[metric_name(key)] <= _MOST_PARTS):
        row = [key, record.card(key).unit]
        for entry in (model.metrics.get(key) for model in models):
            row += [format_estimate(entry), str(entry.n)] if entry else "--"
        rows.append(row)
    return format_table(rows)


def format_model(
    record: "RunRecord", model_id: str, advice: bool = True, in_full: bool = False
) -> str:
    """One model's answers and findings, with or without what to check next.

    `in_full` adds the evidence, and the metrics that were skipped or have no value.
    """
    model = record.typed.models[model_id]
    title = f"{model_id} (a reference model)" if model.is_reference else model_id
    lines = [printable(title), *_answers(model), *wrap(model.where and f"Where: {model.where}", 2)]
    ending = []
    if advice:
        ending += wrap(untested(model), 2)
        # A command stays on one line, so that it can be copied.
        ending += (printable(f"    To test {what}: {it}") for what, it in commands(model).items())
    if in_full:
        nulls = {key: e.reason or "" for key, e in model.metrics.items() if e.value is None}
        ending += [*notable_skips(model.skipped, model.notable_skips), *format_skips("Null", nulls)]
    findings = [finding for finding in model.findings if finding.kind != "where"]
    if not findings:
        lines += wrap(no_findings(model, record.samples), 2)
    for index, finding in enumerate(findings):
        label = "Why" if finding.kind == "cause" else "The task"
        more = wrap(f"{label}: {finding.text} [{finding.id}]", 2)
        for entry in finding.evidence if in_full else ():
            more += wrap(f"{entry.label}: {format_estimate(entry)}, n={entry.n}", 6)
        if advice and all(later.next != finding.next for later in findings[index + 1 :]):
            more += wrap(finding.next and f"Next: {finding.next}", 4)
        if index > 1 and not in_full and len(lines + more + ending) > _LINES_PER_MODEL:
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


def wrap(text: str, indent: int) -> list[str]:
    return _fill(text, " " * indent, " " * (indent + 2))


def _fill(text: str, first: str, rest: str) -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, first, rest, break_on_hyphens=False)
    return wrapper.wrap(printable(text))
