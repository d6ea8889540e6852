"""A run as the terminal shows it."""

import textwrap
from collections.abc import Iterator, Mapping

from .._stats.intervals import ROUGH
from .record import RunRecord
from .summary import ModelSummary
from .text import format_estimate, format_table, printable

_MODELS_PER_TABLE = 3
_WIDTH = 100


def format_run(record: RunRecord) -> str:
    """Every value with its interval, the nulls and skips, and then the findings."""
    models = record.typed.models
    blocks = [format_heading(record)]
    ids = list(models)
    for start in range(0, len(ids), _MODELS_PER_TABLE):
        blocks.append(
            _profile(record, {id_: models[id_] for id_ in ids[start : start + _MODELS_PER_TABLE]})
        )
    if any(entry.note == ROUGH for model in models.values() for entry in model.metrics.values()):
        blocks.append(f"Note: {ROUGH}.")
    blocks += ["\n".join(_remarks(id_, models[id_])) for id_ in record.own_models]
    return "\n\n".join(blocks)


def format_heading(record: RunRecord) -> str:
    """The task, the number of contexts and the seed, on one line."""
    episodes = f" from {len(set(record.episodes))} episodes" if record.episodes else ""
    contexts = f"{record.typed.contexts} contexts{episodes}"
    return f"{printable(record.task_title)}: {contexts}, seed {record.typed.seed}"


def no_findings(model: ModelSummary) -> str:
    """What to say of a model that has no finding."""
    if not model.diagnoses:
        return "No diagnosis runs with these metrics."
    return (
        f"No findings from the diagnoses that ran ({', '.join(model.diagnoses)}). "
        "The metrics say how large its errors are."
    )


def group_by_reason(reasons: Mapping[str, str]) -> dict[str, list[str]]:
    """The names that share each reason, such as those of skipped metrics."""
    grouped: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        grouped.setdefault(reason, []).append(name)
    return grouped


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
    for label, reasons in (("Skipped", model.skipped), ("Null", nulls)):
        for reason, names in group_by_reason(reasons).items():
            more = f" and {len(names) - 2} more" if len(names) > 3 else ""
            yield _wrap(f"{label}, as {reason}: {', '.join(names[:2] if more else names)}{more}", 2)
    for finding in model.findings:
        yield _wrap(f"Finding {finding.id}: {finding.text}", 2)
        for entry in finding.evidence:
            yield _wrap(f"{entry.label}: {format_estimate(entry)}, n={entry.n}", 6)
        if finding.next:
            yield _wrap(f"Next: {finding.next}", 6)
    if not model.findings:
        yield _wrap(no_findings(model), 2)


def _wrap(text: str, indent: int) -> str:
    first, rest = " " * indent, " " * (indent + 2)
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
    )
