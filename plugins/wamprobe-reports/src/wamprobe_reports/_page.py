"""`report.html`: one offline file."""

import json
from collections.abc import Iterator
from importlib import resources

from markupsafe import Markup

from wamprobe import Reporter, RunRecord
from wamprobe.plugin import MeanCurve, no_findings
from wamprobe_core.plugin import format_number

from . import _figures
from ._content import Content
from ._examples import MAX_MODELS, Gallery
from ._templates import render_page

_DETAIL_BYTES = 400_000


def render(record: RunRecord) -> str:
    content = Content(record)
    gallery = Gallery(content)
    plotly = resources.files("plotly") / "package_data" / "plotly.min.js"
    return render_page(
        "wamprobe_reports",
        "report.html.jinja",
        report=content,
        no_findings=no_findings,
        intervals=lambda panel: _figures.intervals(panel, content.marks),
        mark_signs=dict(zip(content.marks, _figures.MARK_SYMBOLS.values(), strict=False)),
        curves=list(_curves(content)),
        pictures=gallery.pictures(),
        examples=gallery.examples(),
        max_models=MAX_MODELS,
        details=list(_details(record)),
        plotly=Markup(plotly.read_text("utf-8")),
    )


def _curves(content: Content) -> Iterator[tuple[str, _figures.Figure]]:
    by_key: dict[str, dict[str, MeanCurve]] = {}
    for id_, model in content.models.items():
        for key, entry in model.metrics.items():
            if entry.curve and entry.n:
                by_key.setdefault(key, {})[id_] = entry.curve
    for key, by_model in by_key.items():
        unit = content.record.card(key).unit
        label = next(iter(by_model.values())).label
        yield (
            f"{key} at each {label}",
            _figures.curves(by_model, f"mean ({unit})" if unit else "mean"),
        )


def _details(record: RunRecord) -> Iterator[tuple[str, str, list[tuple[str, float, str]]]]:
    """Each model's and key's details per context, for as many contexts as the page has room."""
    columns = [(id_, key) for id_, table in record.tables.items() for key in table.details]
    for id_, key in columns:
        table, room, rows = record.tables[id_], _DETAIL_BYTES // len(columns), []
        for context, value, details in zip(
            record.context_ids, table.values[key], table.details[key], strict=False
        ):
            short = json.loads(
                json.dumps(details), parse_float=lambda x: float(format_number(float(x)))
            )
            text = json.dumps(short)
            if (room := room - len(text) - len(context) - 80) < 0:
                break
            rows.append((context, float(value), text))
        yield id_, key, rows


REPORTER = Reporter("report.html", render)
