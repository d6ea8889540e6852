"""Lines on two axes, as a small inline SVG. The page's style sheet gives them their colours."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup, escape

from wamprobe.plugin import printable
from wamprobe_core import Array
from wamprobe_core.plugin import format_number

COLOURS = 7
"""The style sheet has the colours `c0` to `c6`."""
_WIDTH, _HEIGHT = 440, 300
_CORNER, _SIZE = np.array([70, 10]), np.array([356, 246])
"""The top left corner and the size of the area within the axes."""
_TICKS = 6
_DRAWN_POINTS = 8


class Line(NamedTuple):
    """`points[N,2]`, with a gap where one is not finite. Lines with a `label` enter the legend."""

    points: Array
    style: str
    """CSS classes. With `ended`, the last point gets a dot."""
    label: str = ""


class Axis(NamedTuple):
    title: str
    is_reversed: bool = False
    reaches: Sequence[float] = ()
    """Values that it spans whatever the lines do."""
    ticks: Sequence[tuple[float, str]] = ()


class Plot(NamedTuple):
    svg: Markup
    legend: list[tuple[str, str]]
    """Each line's label and style."""


def path_data(points: Array) -> str:
    """SVG path data through `points[N,2]`. A point between two gaps becomes a dot."""
    parts, is_open = [], False
    for x, y in points.tolist():
        if math.isfinite(x + y):
            parts.append(f"L{x:.1f} {y:.1f}" if is_open else f"M{x:.1f} {y:.1f}h0")
        is_open = math.isfinite(x + y)
    return "".join(parts)


def overlay(style: str, points: Array) -> Markup:
    """Lines along a few of `points[S,P,2]`, which are shares of a frame of 100 by 100 units."""
    few = 100 * points[:, :: -(-points.shape[1] // _DRAWN_POINTS) or 1].swapaxes(0, 1)
    ends = "".join(path_data(path[-1:]) for path in few)
    return Markup(_path("".join(map(path_data, few)), style) + _path(ends, f"{style} dot"))


def draw(lines: Sequence[Line], x: Axis, y: Axis, to_scale: bool = False) -> Plot:
    """With `to_scale`, one unit is as long on both axes."""
    low, span = _extent(lines, x, y, to_scale)
    is_flipped = np.array([x.is_reversed, not y.is_reversed])
    origin, size = _CORNER + _SIZE * is_flipped, np.where(is_flipped, -_SIZE, _SIZE)
    (left, top), (right, bottom) = _CORNER, _CORNER + _SIZE
    parts = []
    for value, label in x.ticks or _ticks(low[0], span[0]):
        at = origin[0] + size[0] * ((value - low[0]) / span[0])
        parts += [_path(f"M{at:.1f} {top}V{bottom}", "grid"), _text(at, bottom + 17, label)]
    for value, label in _ticks(low[1], span[1]):
        at = origin[1] + size[1] * ((value - low[1]) / span[1])
        parts += [_path(f"M{left} {at:.1f}H{right}", "grid"), _text(left - 6, at + 4, label, "end")]
    parts.append(_text((left + right) / 2, _HEIGHT - 6, x.title))
    parts.append(f'<g transform="rotate(-90)">{_text(-(top + bottom) / 2, 13, y.title)}</g>')
    for line in lines:
        points = origin + size * ((line.points - low) / span)
        parts.append(_path(path_data(points), line.style))
        if "ended" in line.style:
            last = points[np.isfinite(points).all(axis=1)][-1:]
            parts.append(_path(path_data(last), f"{line.style} dot"))
    name = escape(printable(f"{y.title} against {x.title}"))
    start = f'<svg class="plot" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{name}">'
    legend = {line.label: line.style for line in lines if line.label}
    return Plot(Markup("".join([start, *parts, "</svg>"])), list(legend.items()))


def _extent(lines: Sequence[Line], x: Axis, y: Axis, to_scale: bool) -> tuple[Array, Array]:
    """The lowest value [2] and the span [2] of the axes, with a margin."""
    points = np.concatenate([line.points for line in lines])
    ends = []
    for values, axis in zip(points.T, (x, y), strict=True):
        known = np.append(values[np.isfinite(values)].clip(-1e300, 1e300), axis.reaches)
        ends.append((known.min(), known.max()) if len(known) else (0, 1))
    low, high = np.array(ends, dtype=float).T
    span = high - low
    if to_scale:
        span = (span / _SIZE).max() * _SIZE
    # A line that is level but for rounding must look level.
    span = 1.1 * np.where(span > 1e-300, np.maximum(span, 1e-4 * np.abs(high)), 1 + np.abs(high))
    return (low + high - span) / 2, span


def _ticks(low: float, span: float) -> list[tuple[float, str]]:
    """Round values within the span."""
    power = 10.0 ** math.floor(math.log10(span / _TICKS))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= _TICKS)
    values = step * np.arange(math.ceil(low / step), math.floor((low + span) / step) + 1)
    return [(value, format_number(value, 6).replace("e+0", "e")) for value in values.tolist()]


def _path(data: str, style: str) -> str:
    return f'<path class="{style}" d="{data}"/>'


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(printable(text))}</text>'
