"""A run's numbers for data frames, loggers and notebooks."""

import html
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import QUESTIONS, metric_name

from .results import ContextValues
from .summary import Summary


def data_frame(rows: Iterator[dict[str, Any]]) -> Any:
    try:
        import pandas
    except ModuleNotFoundError:
        raise UsageError("to_frame() needs pandas: pip install pandas") from None
    return pandas.DataFrame(list(rows))


def estimate_rows(summary: Summary) -> Iterator[dict[str, Any]]:
    for model, entry in summary.models.items():
        for key, found in entry.metrics.items():
            low, high = found.ci or (None, None)
            numbers = {"value": found.value, "low": low, "high": high, "n": found.n}
            unit = summary.cards[metric_name(key)].unit
            yield {
                "task": summary.task.name,
                "model": model,
                "metric": key,
                **numbers,
                "unit": unit,
            }


def context_rows(
    tables: Mapping[str, ContextValues],
    ids: Sequence[str],
    episodes: Sequence[str] | None,
    starts: Array | None,
) -> Iterator[dict[str, Any]]:
    for model, table in tables.items():
        for index, context in enumerate(ids):
            row = {"model": model, "context_id": context, "episode": (episodes or ids)[index]}
            start = [] if starts is None else starts[index]
            values = {key: v[index] for key, v in table.values.items() if index < len(v)}
            yield {**row, **{f"start_{n}": x for n, x in enumerate(start)}, **values}


def as_html(heading: str, summary: Summary, models: Sequence[str]) -> str:
    """The verdict and the findings of each model."""

    def row(*cells: str) -> str:
        texts = (f'<td style="text-align:left">{html.escape(cell)}</td>' for cell in cells)
        return f"<tr>{''.join(texts)}</tr>"

    parts = [f"<p>{html.escape(heading)}</p>"]
    for id_ in models:
        model = summary.models[id_]
        rows = [row(QUESTIONS[q], found.answer, found.text) for q, found in model.verdict.items()]
        rows += [row("Finding", finding.id, finding.text) for finding in model.findings]
        parts.append(f"<p><b>{html.escape(id_)}</b></p><table>{''.join(rows)}</table>")
    return "".join(parts)
