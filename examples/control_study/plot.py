"""Each metric's rank correlation with closed-loop return, with its interval."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from .analysis import correlations
from .study import Runs

AIM = 0.9
_STYLES = {
    "blockpush": ("o", "#0072b2"),
    "pusht": ("s", "#d55e00"),
    "fetch-push": ("^", "#009e73"),
}


def plot(study: Sequence[Runs], path: Path) -> None:
    study = [runs for runs in study if correlations(runs)] or study
    kinds = list(dict.fromkeys(runs.arm.kind for runs in study))
    figure = Figure(figsize=(5.5 * len(kinds), 3.8), layout="constrained")
    for axes, kind in zip(figure.subplots(1, len(kinds), squeeze=False)[0], kinds, strict=True):
        arms = [runs for runs in study if runs.arm.kind == kind]
        metrics = arms[0].arm.metrics
        for number, runs in enumerate(arms):
            found, (marker, colour) = correlations(runs), _STYLES[runs.arm.task]
            rows = [metrics.index(m) + 0.2 * (number - (len(arms) - 1) / 2) for m in found]
            axes.plot(
                [c.rho for c in found.values()], rows, marker, color=colour, label=runs.arm.task
            )
            for row, correlation in zip(rows, found.values(), strict=True):
                axes.plot(correlation.interval, [row, row], color=colour, linewidth=1)
        axes.axvline(0, color="grey", linewidth=0.8, zorder=0)
        axes.axvline(AIM, color="grey", linewidth=0.8, linestyle=":", zorder=0)
        axes.set_yticks(range(len(metrics)), metrics)
        axes.set(ylim=(len(metrics) - 0.5, -0.5), xlim=(None, 1.02))
        axes.set(title=f"{kind.capitalize()} models", xlabel="rank correlation with return")
        axes.legend(fontsize=9, loc="lower left", framealpha=1)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)
