"""`report.html`: one offline file."""

from collections.abc import Iterator
from importlib import resources
from typing import Any

from markupsafe import Markup

from wamprobe import Reporter, RunRecord
from wamprobe.plugin import format_number, printable

from . import _figures
from ._content import Content, environment
from ._examples import MAX_MODELS, examples_by_model

_ACTION_BYTES = 400_000
_RETURN = "closed_loop_return"


def render(record: RunRecord) -> str:
    content = Content(record)
    templates = environment(autoescape=True, finalize=_as_text)
    plotly = resources.files("plotly") / "package_data" / "plotly.min.js"
    return templates.get_template("report.html.jinja").render(
        report=content,
        intervals=_figures.intervals,
        curves=list(_curves(content)),
        examples=examples_by_model(content),
        max_models=MAX_MODELS,
        episodes=_episodes(content),
        plotly=Markup(plotly.read_text("utf-8")),
    )


def _as_text(value: Any) -> Any:
    """Line breaks in users' text are spelled out, as in the terminal."""
    return printable(value) if type(value) is str else value


def _curves(content: Content) -> Iterator[tuple[str, _figures.Figure]]:
    by_key: dict[str, dict[str, Any]] = {}
    for id_, model in content.models.items():
        for key, entry in model["metrics"].items():
            if "curve" in entry and entry["n"]:
                by_key.setdefault(key, {})[id_] = entry["curve"]
    for key, by_model in by_key.items():
        name, _, group = key.partition("/")
        unit = content.record.card(key).unit
        label = next(iter(by_model.values()))["label"]
        if name == "state_ade":  # Its curve is the error at each step, not an average so far.
            title, quantity = f"Error against horizon: {group or 'all positions'}", "mean error"
        else:
            title, quantity = f"{key} against {label}", "mean"
        yield title, _figures.curves(by_model, f"{quantity} ({unit})" if unit else quantity)


def _episodes(content: Content) -> dict[str, list[tuple[str, float, str]]]:
    """Each context's return and executed actions, for as many contexts as the page has room."""
    tables = {id_: t for id_, t in content.record.tables.items() if _RETURN in t.details}
    episodes: dict[str, list[tuple[str, float, str]]] = {id_: [] for id_ in tables}
    for id_, table in tables.items():
        room = _ACTION_BYTES // len(tables)
        columns = (content.record.context_ids, table.values[_RETURN], table.details[_RETURN])
        for context, value, details in zip(*columns, strict=True):
            steps = (", ".join(map(format_number, action)) for action in details["actions"])
            actions = " ".join(f"({step})" for step in steps)
            if (room := room - len(actions) - len(context) - 80) < 0:
                break
            episodes[id_].append((context, float(value), actions))
    return episodes


REPORTER = Reporter("report.html", render)
