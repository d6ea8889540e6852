"""Closed-loop return against four offline metrics, with one point per model."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .analysis import RETURN, offline_values
from .study import Runs, kind_of

_STATES = ("state_fde", "action_dependence", "effect_direction", "top1_regret")
_VIDEO = ("psnr", "pixel_action_dependence", "pixel_effect_direction", "top1_regret")
_STYLES = {"learned": ("o", "#0072b2"), "blind": ("s", "#000000"), "corrupted": ("^", "#d55e00")}


def plot(runs: Mapping[str, Runs], path: Path) -> None:
    rows = [
        (f"{task}, {label}", each, metrics)
        for task, each in runs.items()
        for label, metrics in (("state models", _STATES), ("video models", _VIDEO))
        if metrics[0] in offline_values(each)
    ]
    figure = Figure(figsize=(12, 2.3 * len(rows) + 0.4), layout="constrained")
    grid = figure.subplots(len(rows), len(_STATES), sharey="row", squeeze=False)
    for panels, (title, each, metrics) in zip(grid, rows, strict=True):
        values = offline_values(each)
        panels[0].set_ylabel(f"{title}\nclosed-loop return")
        for axes, metric in zip(panels, metrics, strict=True):
            _panel(axes, each, metric, {m: values[metric][m] for m in values[metrics[0]]})
    handles, labels = grid[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    figure.savefig(path, dpi=90)


def _panel(axes: Axes, runs: Runs, metric: str, values: Mapping[str, float]) -> None:
    for kind, (marker, colour) in _STYLES.items():
        models = [model for model in values if kind_of(model) == kind]
        returns = [runs.control.metric(RETURN, model).value for model in models]
        axes.plot([values[m] for m in models], returns, marker, color=colour, alpha=0.7, label=kind)
    for row, style in (("simulator", "-"), ("random", ":")):
        level = runs.control.metric(RETURN, row).value
        axes.axhline(level, color="grey", linestyle=style, linewidth=1, label=row, zorder=0)
    axes.set_xlabel(f"{metric} ({runs.offline.card(metric).direction}: better)", fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
