"""The study's results as Markdown."""

from collections.abc import Iterable, Mapping, Sequence

from wamprobe.plugin import format_estimate

from .analysis import RETURN, SUBSETS, Correlation, models_of, split_half
from .study import Runs

LEVEL = 0.05
_TITLES = {"all": "All models", "learned": "Learned models alone"}


def results(runs: Mapping[str, Runs], found: Sequence[Correlation]) -> str:
    plain, adjusted = sum(c.p <= LEVEL for c in found), sum(c.adjusted_p <= LEVEL for c in found)
    parts = [
        f"Of {len(found)} comparisons, {plain} have p ≤ {LEVEL}, "
        f"and {adjusted} (bold) keep that after Holm's correction."
    ]
    for subset in SUBSETS:
        parts += [f"### {_TITLES[subset]}", _correlations(runs, found, subset)]
    return "\n\n".join([*parts, "### Closed-loop returns", _returns(runs)]) + "\n"


def _correlations(runs: Mapping[str, Runs], found: Sequence[Correlation], subset: str) -> str:
    cells = {(c.metric, c.task): _cell(c) for c in found if c.subset == subset}
    metrics = dict.fromkeys(metric for metric, _ in cells)
    rows = [[f"`{m}`", *(cells.get((m, task), "–") for task in runs)] for m in metrics]
    halves = [split_half(each, subset) for each in runs.values()]
    rows.append(
        ["the return, split in halves", *("–" if h is None else f"{h:.2f}" for h in halves)]
    )
    return _table("Metric", runs, rows)


def _cell(c: Correlation) -> str:
    rho = f"**{c.rho:.2f}**" if c.adjusted_p <= LEVEL else f"{c.rho:.2f}"
    p = "p<0.0001" if c.p < 1e-4 else f"p={c.p:.2g}"
    return f"{rho} [{c.interval[0]:.2f}, {c.interval[1]:.2f}], {p}, n={c.n}"


def _returns(runs: Mapping[str, Runs]) -> str:
    def cell(each: Runs, model: str) -> str:
        known = model in each.control.tables
        return format_estimate(each.control.metric(RETURN, model)) if known else "–"

    stock = (row for each in runs.values() for row in each.control.typed.settings.baselines)
    models = [*stock, *(model for each in runs.values() for model in models_of(each, "all"))]
    rows = [[f"`{m}`", *(cell(each, m) for each in runs.values())] for m in dict.fromkeys(models)]
    return _table("Model", runs, rows)


def _table(corner: str, tasks: Iterable[str], rows: list[list[str]]) -> str:
    header = [corner, *(f"`{task}`" for task in tasks)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
