"""The study's results as Markdown."""

from collections.abc import Iterable, Sequence

from .analysis import LEVEL, Correlation, correlations, differences, returns, split_half
from .study import Runs, mean_return


def results(study: Sequence[Runs]) -> str:
    parts = [_control(study)]
    for kind in dict.fromkeys(runs.arm.kind for runs in study):
        parts.append(_correlations([runs for runs in study if runs.arm.kind == kind]))
    found = differences(study)
    rows = [[d.arm, f"`{d.better}`", f"`{d.worse}`", f"{d.size:.2f}", f"{d.p:.2g}"] for d in found]
    sure = sum(difference.p <= LEVEL for difference in found)
    parts += [
        f"Of {len(found)} differences, {sure} have p ≤ {LEVEL} after Holm's correction.",
        _table(["Models", "Better", "Worse", "Difference", "Corrected p"], rows),
    ]
    return "\n\n".join(parts) + "\n"


def _control(study: Sequence[Runs]) -> str:
    rows = []
    for runs in study:
        (best,), found = runs.reference.own_models, returns(runs)
        own, top, low = (mean_return(runs.reference, row) for row in (best, "simulator", "random"))
        rows.append(
            [
                f"{len(found)} {runs.arm.kind}, `{runs.arm.task}`",
                f"{found.min():.3g} to {found.max():.3g}",
                f"{split_half(runs):.2f}",
                f"{low:.3g}, {own:.3g}, {top:.3g} ({runs.arm.reference} contexts)",
            ]
        )
    return _table(["Models", "Returns", "Halves agree", "`random`, best model, `simulator`"], rows)


def _correlations(study: Sequence[Runs]) -> str:
    found = [correlations(runs) for runs in study]
    rows = [
        [
            f"`{metric}`",
            *(_cell(each.get(metric), runs) for each, runs in zip(found, study, strict=True)),
        ]
        for metric in study[0].arm.metrics
    ]
    return _table(
        [f"Metric of {study[0].arm.kind} models", *(f"`{r.arm.task}`" for r in study)], rows
    )


def _cell(found: Correlation | None, runs: Runs) -> str:
    if found is None:
        return "not judged"
    fewer = f", {found.n} models" if found.n < len(runs.control.tables) else ""
    return f"{found.rho:.2f} [{found.interval[0]:.2f}, {found.interval[1]:.2f}]{fewer}"


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
