"""The page's plots: paths, actions, curves, and one metric against another."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from wamprobe.plugin import MeanCurve, MetricEntry
from wamprobe_core import Array, MetricCard, StateGroup, TaskSpec
from wamprobe_core.plugin import metric_name

from ._svg import COLOURS, Axis, Line, Plot, draw

StyledCurve = tuple[MeanCurve, str]
_MAX_POINTS = 64


def paths(
    group: StateGroup, states: Sequence[Line], steps: Array, task: TaskSpec, goal: Array | None
) -> Plot:
    """One group of `states`, whose points are [S,D]. The last two are the truth and the model.

    Positions are drawn in the plane in which most happens, and all else as the column that is
    farthest off, by step. Of several points, the one that is farthest off is drawn.
    """
    kept = np.unique(np.linspace(0, len(steps) - 1, _MAX_POINTS).round().astype(int))
    values = np.array([columns_of(group, line.points)[kept] for line in states])
    width = len(group.axes) if group.kind == "position" and len(group.axes) > 1 else 1
    misses = np.nansum(np.square(values[-1] - values[-2]), axis=0)
    first = int(misses.reshape(-1, width).sum(axis=1).argmax()) * width
    unit = f" ({group.unit})" if group.unit else ""
    if width == 1:
        values = np.stack(np.broadcast_arrays(steps[kept], values[..., first]), axis=-1)
        column = f", column {group.indices[first]}" * (len(group.indices) > 1)
        axes = [_counted("step", steps, steps.tolist()), Axis(f"{group.name}{column}{unit}")]
        marks = []
    else:
        reach = np.nan_to_num(values[-2:] - values[-1, 0])
        plane = _plane(group, reach[..., first : first + width], task)
        values = values[..., first + np.array(plane)]
        name = f"{group.name} point {first // width}" if group.points > 1 else group.name
        axes = [
            Axis(f"{name} {axis}{unit}", is_reversed=task.screen.get(axis) in ("left", "down"))
            for axis in (group.axes[at] for at in plane)
        ]
        marks = [] if steps[0] else [Line(values[-1, :1], "start dot", "start")]
        if goal is not None and len(goal) in (width, task.state_size):
            place = goal if len(goal) == width else goal[list(group.indices)][first:]
            marks.append(Line(place[None, plane], "goal dot", "goal"))
    lines = [Line(at, line.style, line.label) for line, at in zip(states, values, strict=True)]
    return draw([*marks, *lines], axes[0], axes[1], to_scale=width > 1)


def columns_of(group: StateGroup, states: Array) -> Array:
    """The group's part of `states[S,D]`. Angles do not jump where they pass a half turn."""
    values = states[..., list(group.indices)]
    if group.kind == "euler" or (group.kind == "angle" and "cos" not in group.axes):
        return np.unwrap(values, axis=0, period=360 if group.unit == "deg" else 2 * np.pi)
    return values


def _plane(group: StateGroup, moves: Array, task: TaskSpec) -> list[int]:
    """The two axes along which `moves[N,S,W]` go farthest, turned as the main camera sees them."""
    across, up = sorted(np.argsort(-np.abs(moves).max(axis=(0, 1)), kind="stable")[:2].tolist())
    return [up, across] if task.screen.get(group.axes[up]) in ("left", "right") else [across, up]


def actions(given: Array, other: Array, label: str) -> Plot:
    """The column in which two sequences of actions [T,A] differ most."""
    gaps = np.abs(given - other)
    # An angle that passes a half turn seems to differ most, and hardly does.
    wraps = (np.abs([given, other]).max(axis=(0, 1)) < 3.3) & (gaps.max(axis=0) > np.pi)
    column = int(np.where(wraps, 1e-12, gaps.sum(axis=0)).argmax())
    steps = np.arange(len(given)) + 1
    lines = [
        Line(np.column_stack([steps, given[:, column]]), "predicted ended", "original actions"),
        Line(np.column_stack([steps, other[:, column]]), "variant ended", label),
    ]
    return draw(lines, _counted("step", steps, steps.tolist()), Axis(f"action, column {column}"))


def curves(by_label: Mapping[str, StyledCurve], card: MetricCard, ideal: float | None) -> Plot:
    """Curves with their styles. Each but a reference has its interval as a band."""
    first = next(iter(by_label.values()))[0]
    # Counts that double, such as those of candidates, are spaced evenly.
    is_log = len(first.x) > 3 and (np.diff(first.x, 2) > 0).all()
    scale: Callable[[Sequence[float]], Array] = np.log1p if is_log else np.array
    lines = []
    for label, (curve, style) in by_label.items():
        x = scale(curve.x)
        band = np.array([(at, *ci) for at, ci in zip(x, curve.ci, strict=True) if ci])
        if len(band) and "reference" not in style:
            lines.append(Line(np.vstack([band[:, :2], band[::-1, ::2]]), f"{style} band"))
        lines.append(Line(np.column_stack([x, np.array(curve.value, dtype=float)]), style, label))
    if ideal is not None:
        level = np.column_stack([scale(first.x), np.full(len(first.x), ideal)])
        lines.append(Line(level, "reference", f"ideal: {ideal:g}"))
    across = _counted(first.label, scale(first.x), first.x)
    ends = [end for end in card.range if end is not None] + [0, 1] * (card.direction == "one")
    return draw(lines, across, Axis(card.unit or card.name, ends))


def _counted(title: str, places: Array, values: Sequence[float]) -> Axis:
    """An axis whose ticks are among `values`, as there is no step 1.5."""
    ticks = [(at, f"{value:g}") for at, value in zip(places, values, strict=True)]
    return Axis(title, ticks=ticks[:: -(-len(ticks) // 8)])


def scatter(metrics: Mapping[str, MetricEntry], name: str, against: str) -> Plot | None:
    """One metric against another, with a point and its intervals for each part of both."""
    lines = []
    parts = [key.partition("/")[2] for key in metrics if key != name == metric_name(key)]
    for number, part in enumerate(parts):
        x, y = metrics.get(f"{against}/{part}"), metrics[f"{name}/{part}"]
        if x and x.value is not None and y.value is not None:
            across = [(end, y.value) for end in x.ci or ()]
            up = [(x.value, end) for end in y.ci or ()]
            cross = np.array([*across, (np.nan, np.nan), *up, (x.value, y.value)])
            lines.append(Line(cross, f"c{number % COLOURS} ended", part))
    if not lines:
        return None
    points = np.concatenate([line.points for line in lines])
    diagonal = np.array([[np.nanmin(points)] * 2, [np.nanmax(points)] * 2])
    return draw([Line(diagonal, "reference", "both agree"), *lines], Axis(against), Axis(name))
