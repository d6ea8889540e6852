"""The page's plots: paths, actions, curves, and one metric against another."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from wamprobe.plugin import MeanCurve, MetricEntry
from wamprobe_core import Array, MetricCard, StateGroup, TaskSpec
from wamprobe_core.plugin import metric_name

from ._svg import COLOURS, Axis, Line, Plot, draw

StyledCurve = tuple[MeanCurve, str]
_MAX_POINTS = 64


def worst_groups(
    groups: Sequence[StateGroup], states: Sequence[Line], named: Sequence[str]
) -> list[StateGroup]:
    """The groups that can be drawn: first the `named` ones, then the positions farthest off.

    Here and below, the points of `states` are [S,D], and the last two are the truth and the model.
    """

    def rank(group: StateGroup) -> tuple[bool, bool, float]:
        error = _errors(_columns(group, states[-2:])).sum() / group.points
        return group.name not in named, group.kind != "position", -error

    predicted = (g for g in groups if np.isfinite(states[-1].points[:, g.indices]).any())
    # A quaternion and its negative are one rotation, so their columns would mislead.
    return sorted((group for group in predicted if group.kind != "quaternion"), key=rank)


def is_planar(group: StateGroup) -> bool:
    return group.kind == "position" and len(group.axes) > 1


def paths(
    group: StateGroup, states: Sequence[Line], steps: Array, task: TaskSpec, goal: Array | None
) -> Plot:
    """A position's worst point in the plane in which it moves most. Other groups go by step."""
    if not is_planar(group):
        return by_step(group, states, steps)
    values, width = _columns(group, states), len(group.axes)
    point = int(_errors(values).reshape(-1, width).sum(axis=1).argmax())
    own = slice(point * width, (point + 1) * width)
    reach = np.abs(np.nan_to_num(values[-2:] - values[-1, 0]))[..., own].max(axis=(0, 1))
    plane = sorted(np.argsort(-reach, kind="stable")[:2].tolist())
    if task.screen.get(group.axes[plane[1]]) in ("left", "right"):  # As the main camera sees it.
        plane.reverse()
    values = values[..., own][..., plane]
    lines = [] if steps[0] else [Line(values[-1, :1], "start dot", "start")]
    if goal is not None and len(goal) in (width, task.state_size):
        place = goal if len(goal) == width else goal[list(group.indices)][own]
        lines.append(Line(place[None, plane], "goal dot", "goal"))
    lines += (line._replace(points=at) for line, at in zip(states, values, strict=True))
    across, up = (
        Axis(_title(group, own.start + at), task.screen.get(group.axes[at]) in ("left", "down"))
        for at in plane
    )
    return draw(lines, across, up, to_scale=True)


def by_step(group: StateGroup, states: Sequence[Line], steps: Array) -> Plot:
    """The group's column that is farthest off."""
    values, shown = _columns(group, states), _thinned(steps)
    column = int(_errors(values).argmax())
    points = (np.column_stack([shown, each[:, column]]) for each in values)
    lines = [line._replace(points=at) for line, at in zip(states, points, strict=True)]
    return draw(lines, _counted("step", steps, steps.tolist()), Axis(_title(group, column)))


def _columns(group: StateGroup, states: Sequence[Line]) -> Array:
    """The group's part [N,S,W] of the lines. Angles do not jump where they pass a half turn."""
    values = np.stack([line.points[:, group.indices] for line in states], axis=1)
    if group.kind == "euler" or (group.kind == "angle" and "cos" not in group.axes):
        values = np.unwrap(values, axis=0, period=360 if group.unit == "deg" else 2 * np.pi)
    return _thinned(values).swapaxes(0, 1)


def _thinned(steps: Array) -> Array:
    kept: Array = np.linspace(0, len(steps) - 1, min(len(steps), _MAX_POINTS)).round().astype(int)
    return steps[kept]


def _errors(values: Array) -> Array:
    """The model's squared error [W] in each of the `_columns`."""
    return np.asarray(np.nansum(np.square(values[-1] - values[-2]), axis=0))


def _title(group: StateGroup, column: int) -> str:
    name = f", column {group.indices[column]}" * (len(group.indices) > 1)
    if is_planar(group):
        point, axis = divmod(column, len(group.axes))
        name = f" point {point}" * (group.points > 1) + f" {group.axes[axis]}"
    return group.name + name + f" ({group.unit})" * bool(group.unit)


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
    return draw(lines, across, Axis(card.unit or card.name, reaches=ends))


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
