"""A run's numbers for data frames and notebooks."""

import html
from typing import TYPE_CHECKING, Any

from wamprobe_core import UsageError

from .terminal import format_model

if TYPE_CHECKING:
    from .record import RunRecord


def data_frame(record: "RunRecord", per_context: bool) -> Any:
    try:
        import pandas
    except ModuleNotFoundError:
        raise UsageError("to_frame() needs pandas: pip install pandas") from None
    if per_context:
        ids = record.context_ids
        labels = {"context_id": ids, "episode": record.episodes or ids}
        starts = pandas.DataFrame(record.starts).add_prefix("start_")
        frames = []
        for model, table in record.tables.items():
            values = pandas.DataFrame({key: pandas.Series(v) for key, v in table.values.items()})
            frames.append(pandas.DataFrame({"model": model, **labels}).join(starts).join(values))
        return pandas.concat(frames, ignore_index=True)
    rows = []
    for model, entry in record.typed.models.items():
        for key, found in entry.metrics.items():
            numbers = found.value, *(found.ci or (None, None)), found.n
            rows.append((record.typed.task.name, model, key, *numbers, record.card(key).unit))
    columns = ["task", "model", "metric", "value", "low", "high", "n", "unit"]
    return pandas.DataFrame(rows, columns=columns)


def as_html(record: "RunRecord") -> str:
    """Each model's verdict and findings, as in the terminal."""
    parts = [f"<p>{html.escape(record.heading)}</p>"]
    for id_ in record.own_models:
        title, _, text = html.escape(format_model(record, id_)).partition("\n")
        parts.append(f"<p><b>{title}</b></p><pre>{text}</pre>")
    return "".join(parts)
