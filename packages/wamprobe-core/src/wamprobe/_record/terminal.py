"""A run as the terminal shows it."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from .._stats.intervals import ROUGH, Estimate
from .record import RunRecord
from .text import format_estimate, format_number, format_table, printable

_MODELS_PER_TABLE = 3
_WIDTH = 100


def format_run(record: RunRecord) -> str:
    """Every value with its interval, the nulls and skips, and then the findings."""
    models = record.summary["models"]
    blocks = [_heading(record)]
    ids = list(models)
    for start in range(0, len(ids), _MODELS_PER_TABLE):
        blocks.append(
            _profile(record, {id_: models[id_] for id_ in ids[start : start + _MODELS_PER_TABLE]})
        )
    if any(e.get("note") == ROUGH for model in models.values() for e in model["metrics"].values()):
        blocks.append(f"Note: {ROUGH}.")
    blocks += ["\n".join(_verdict(id_, models[id_])) for id_ in record.own_models]
    return "\n\n".join(blocks)


def format_overview(record: RunRecord) -> str:
    """One line per model, with the headline metrics and the ids of its findings."""
    models = record.summary["models"]
    present = dict.fromkeys(key for model in models.values() for key in model["metrics"])
    keys = [key for key in present if "/" not in key and record.card(key).headline] or list(present)
    rows = [["model", *keys, "findings"]]
    for id_, model in models.items():
        entries = [model["metrics"].get(key) for key in keys]
        cells = [f"{format_number(e['value'])} (n={e['n']})" if e else "-" for e in entries]
        rows.append([id_, *cells, ", ".join(finding["id"] for finding in model["findings"])])
    return f"{_heading(record)}\n{format_table(rows)}"


def no_findings(model: Mapping[str, Any]) -> str:
    """What to say of a model's entry in the summary that has no finding."""
    if not model["diagnoses"]:
        return "No diagnosis runs with these metrics."
    return (
        f"No findings from the diagnoses that ran ({', '.join(model['diagnoses'])}). "
        "The metrics say how large its errors are."
    )


def _heading(record: RunRecord) -> str:
    summary = record.summary
    name = printable(record.task_title)
    return f"{name}: {summary['contexts']} contexts, seed {summary['seed']}"


def _profile(record: RunRecord, models: Mapping[str, Any]) -> str:
    rows = [["metric [95% interval]", "unit", *(cell for id_ in models for cell in (id_, "n"))]]
    for key in dict.fromkeys(key for model in models.values() for key in model["metrics"]):
        row = [key, record.card(key).unit]
        for model in models.values():
            entry = model["metrics"].get(key)
            row += [format_estimate(Estimate.from_dict(entry)), str(entry["n"])] if entry else "--"
        rows.append(row)
    return format_table(rows)


def _verdict(model_id: str, model: Mapping[str, Any]) -> Iterator[str]:
    yield printable(model_id)
    nulls = {key: e["reason"] for key, e in model["metrics"].items() if e["value"] is None}
    for label, reasons in (("Skipped", model["skipped"]), ("Null", nulls)):
        for reason in dict.fromkeys(reasons.values()):
            names = [name for name in reasons if reasons[name] == reason]
            more = f" and {len(names) - 2} more" if len(names) > 3 else ""
            yield _wrap(f"{label}, as {reason}: {', '.join(names[:2] if more else names)}{more}", 2)
    for finding in model["findings"]:
        yield _wrap(f"Finding {finding['id']}: {finding['text']}", 2)
        for entry in finding["evidence"]:
            value = format_estimate(Estimate.from_dict(entry))
            yield _wrap(f"{entry['label']}: {value}, n={entry['n']}", 6)
        if finding["next"]:
            yield _wrap(f"Next: {finding['next']}", 6)
    if not model["findings"]:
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
