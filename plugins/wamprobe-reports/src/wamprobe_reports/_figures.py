"""Plotly figures, as the plain data that plotly.js takes.

Series differ in marker or dash as well as in colour (Okabe and Ito's palette), so they read in
grey print and without colour vision.
"""

import html
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from wamprobe.plugin import MeanCurve, MetricEntry, printable
from wamprobe_core import Array, StateGroup
from wamprobe_core.plugin import metric_name

from ._content import Panel

Figure = dict[str, Any]

WIDTH = 440
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon", "hexagram")
MARK_SYMBOLS = {"diamond-open": "◇", "x-thin-open": "✕", "square-open": "□", "circle-open": "○"}
"""Plotly's name and the sign of each reference mark's symbol, in the order of the marks."""
_AXIS = {"gridcolor": "#e6e8eb", "zerolinecolor": "#b8bdc4", "automargin": True, "nticks": 7}
_LEGEND_LINE = 20
_MAX_STEPS = 64
_MAX_BRANCHES = 16


def _label(text: str, limit: int = 22) -> str:
    """Plotly reads tags and entities in labels."""
    text = printable(text)
    text = text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"
    return html.escape(text, quote=False)


def _styles() -> Iterator[tuple[str, str]]:
    return zip(itertools.cycle(_COLOURS), itertools.cycle(_SYMBOLS))


def _numbers(array: Array) -> list[float]:
    return [float(f"{value:.6g}") for value in array.tolist()]


def _figure(traces: list[Any], height: int, x: Mapping[str, Any], y: Mapping[str, Any]) -> Figure:
    entries = sum(trace.get("showlegend", True) for trace in traces)
    legend = _LEGEND_LINE * ((entries + 1) // 2)
    return {
        "data": traces,
        "layout": {
            "width": WIDTH,
            "height": height + legend,
            "margin": {"l": 10, "r": 16, "t": 4 + legend, "b": 24},
            "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#1c2128"},
            "showlegend": entries > 0,
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemwidth": 30},
            "xaxis": {**_AXIS, **x},
            "yaxis": {**_AXIS, **y},
        },
    }


def _title(text: str) -> dict[str, Any]:
    return {"title": {"text": _label(text, 44), "standoff": 6}}


def intervals(panel: Panel, marks: Sequence[str]) -> Figure | None:
    """A dot with its interval per model, and the reference marks on the same line."""
    rows = panel.rows or panel.parts
    shown = [(y, row) for y, row in enumerate(rows) if row.estimate.value is not None]
    if not shown:
        return None
    plain = {"showlegend": False, "cliponaxis": False}
    traces = []
    reach: list[float] = []
    for mark, symbol in zip(marks, MARK_SYMBOLS, strict=False):
        if marked := {y: row.marks[mark] for y, row in shown if mark in row.marks}:
            marker = {"symbol": symbol, "size": 13, "color": "#444", "line": {"width": 1.6}}
            points = {"x": list(marked.values()), "y": list(marked)}
            traces.append({**plain, **points, "mode": "markers", "marker": marker})
            reach += marked.values()
    values = np.array([row.estimate.value for _, row in shown])
    lows, highs = np.array([row.estimate.ci or [row.estimate.value] * 2 for _, row in shown]).T
    bars = {"array": _numbers(highs - values), "arrayminus": _numbers(values - lows), "width": 4}
    traces.append(
        {
            **plain,
            "mode": "markers",
            "x": values.tolist(),
            "y": [y for y, _ in shown],
            "error_x": {**bars, "thickness": 2},
            "marker": {"size": 8, "color": _COLOURS[0]},
        }
    )
    # The card's own ends keep a small difference from filling the whole axis.
    reach += [*lows, *highs, *(end for end in panel.card.range if end is not None)]
    reach += [0, 1] if panel.card.direction == "one" else []
    reach += [reach[0] + 1] if max(reach) == min(reach) else []
    pad = 0.04 * (max(reach) - min(reach))
    labels = [row.model if panel.rows else f"{row.part}, {row.model}" for row in rows]
    figure = _figure(
        traces,
        height=30 + 26 * len(rows),
        x={"range": [float(min(reach) - pad), float(max(reach) + pad)]},
        y={
            "tickvals": list(range(len(rows))),
            "ticktext": [f"{_label(label, 20)} " for label in labels],
            "showticklabels": len(rows) > 1,
            "range": [len(rows) - 0.5, -0.5],
            "zeroline": False,
        },
    )
    figure["layout"]["margin"]["l"] = 145 if len(rows) > 1 else 10
    return figure


def curves(by_model: Mapping[str, MeanCurve], y_title: str) -> Figure:
    """Each model's curve, with its interval as a band."""
    traces = []
    for (model, curve), (colour, symbol) in zip(by_model.items(), _styles(), strict=False):
        banded = [(x, ci) for x, ci in zip(curve.x, curve.ci, strict=True) if ci]
        outline = [(x, ci[0]) for x, ci in banded] + [(x, ci[1]) for x, ci in banded[::-1]]
        band = {"x": [x for x, _ in outline], "y": [y for _, y in outline], "fill": "toself"}
        marker = {"symbol": symbol, "size": 7, "color": colour, "maxdisplayed": 16}
        line = {"x": curve.x, "y": curve.value, "line": {"color": colour}, "marker": marker}
        traces += [
            {**band, "mode": "none", "fillcolor": colour, "opacity": 0.15, "showlegend": False},
            {**line, "mode": "lines+markers", "name": _label(model)},
        ]
    first = next(iter(by_model.values()))
    x = _title(first.label)
    if len(first.x) <= 12:
        x["tickvals"] = first.x
    if len(first.x) > 3 and (np.diff(first.x, 2) > 0).all() and first.x[0] > 0:
        x["type"] = "log"
    return _figure(traces, 270, x, {**_title(y_title), "rangemode": "tozero"})


def paths(
    group: StateGroup, solid: Array, dashed: Array, names: Sequence[str], screen: Mapping[str, str]
) -> Figure:
    """Two sets of paths [K,S,D] of one group, each pair in one colour, with a marker at its end.

    It shows the point that ends farthest off, on the two axes along which most happens.
    `screen` says where each axis points in the frames, which the figure follows.
    """
    width = len(group.axes) or len(group.indices)
    steps = np.unique(np.linspace(0, solid.shape[1] - 1, _MAX_STEPS).round().astype(int))
    both = np.stack([solid, dashed])[:, :_MAX_BRANCHES, steps][..., list(group.indices)]
    both = both.reshape(*both.shape[:3], -1, width)
    point = int(np.linalg.norm(both[0, :, -1] - both[1, :, -1], axis=-1).sum(axis=0).argmax())
    prefix = f"{group.name} point {point}" if both.shape[3] > 1 else group.name
    both = both[:, :, :, point]
    unit = f" ({group.unit})" if group.unit else ""
    titles = [f"{prefix} {axis}{unit}" for axis in group.axes or map(str, group.indices)]
    if width == 1:
        both = np.stack([np.broadcast_to(steps, both.shape[:3]), both[..., 0]], axis=-1)
        titles.insert(0, "step")
    across, up = sorted(np.argsort(-np.ptp(both, axis=(0, 1, 2)), kind="stable")[:2])
    heading = [screen.get(axis, "") for axis in group.axes] if width > 1 else []
    heading += [""] * (both.shape[-1] - len(heading))
    if heading[up] in ("left", "right"):
        across, up = up, across
    flips = [{"autorange": "reversed"} if way in ("left", "down") else {} for way in heading]

    traces = []
    sizes = [0] * (len(steps) - 1)
    for name, pair, (colour, symbol) in zip(names, both.swapaxes(0, 1), _styles(), strict=False):
        for path, is_solid in zip(pair, (True, False), strict=True):
            line = {"color": colour, "width": 2, "dash": "solid" if is_solid else "dot"}
            marker = {
                "symbol": symbol if is_solid else f"{symbol}-open",
                "size": [*sizes, 9 if is_solid else 14],
                "color": colour,
                "opacity": 1,
                "line": {"width": 1.5 * (not is_solid)},
            }
            traces.append(
                {
                    "x": _numbers(path[:, across]),
                    "y": _numbers(path[:, up]),
                    "mode": "lines+markers",
                    "line": line,
                    "marker": marker,
                    "showlegend": False,
                }
            )
        key = {"x": [None], "y": [None], "marker": {"symbol": symbol, "size": 9, "color": colour}}
        traces.append(
            {**key, "mode": "markers", "name": _label(name), "showlegend": len(names) > 1}
        )
    to_scale = {"scaleanchor": "x"} if width > 1 else {}
    return _figure(
        traces,
        320,
        x={**_title(titles[across]), "zeroline": False, **flips[across]},
        y={**_title(titles[up]), "zeroline": False, **flips[up], **to_scale},
    )


def scatter(metrics: Mapping[str, MetricEntry], name: str, against: str) -> Figure | None:
    """One metric against another, with a point and its intervals for each part of both."""
    parts = [key.partition("/")[2] for key in metrics if metric_name(key) == name and "/" in key]
    traces, reach = [], []
    for part, (colour, symbol) in zip(parts, _styles(), strict=False):
        trace = {"mode": "markers", "name": _label(part)}
        entries = {"x": metrics.get(f"{against}/{part}"), "y": metrics[f"{name}/{part}"]}
        point: dict[str, Any] = {"marker": {"size": 10, "color": colour, "symbol": symbol}}
        for axis, entry in entries.items():
            if entry and entry.value is not None:
                low, high = entry.ci or (entry.value, entry.value)
                bars = {"array": [high - entry.value], "arrayminus": [entry.value - low]}
                style = {"color": colour, "thickness": 1, "width": 0}
                point |= {axis: [entry.value], f"error_{axis}": bars | style}
                reach += [low, high]
        traces += [trace | point] if {"x", "y"} <= point.keys() else []
    if not traces:
        return None
    ends = [min(reach), max(reach)]
    line = {"color": "#8b949e", "dash": "dash", "width": 1}
    traces.insert(0, {"x": ends, "y": ends, "mode": "lines", "line": line, "showlegend": False})
    return _figure(traces, 320, _title(against), _title(name))
