"""The study as one self-contained page, with a slope chart and the null's histogram."""

import numpy as np

from wamprobe_reports import render_page

from . import _wording
from ._agreement import RankAgreement
from ._study import Study

_MAX_BARS = 60


def as_html(study: Study) -> str:
    return render_page(
        "wamprobe_leaderboard",
        "study.html.jinja",
        study=study,
        wording=_wording,
        # Tied models take a line each, so that their names never overlap.
        by_y=sorted(study.placings, key=lambda placing: placing.rank_y),
        bars=_bars(study.agreement) if study.agreement else [],
    )


def _bars(agreement: RankAgreement) -> list[dict[str, float]]:
    """The null in bars of equal width, each with its share of orderings and of the tail."""
    null = agreement.null
    rho, shares = np.array(null.rho), np.array(null.counts) / null.orderings
    # Rho lives on a grid. Bars that held unequal numbers of its points would draw a false comb.
    step = float(np.diff(rho).min())
    points = np.rint((rho - rho[0]) / step).astype(int)
    per_bar = int(points[-1]) // _MAX_BARS + 1
    width = step * per_bar
    totals = np.bincount(points // per_bar, shares)
    tails = np.bincount(points // per_bar, shares * (rho >= agreement.spearman))
    return [
        {
            "centre": rho[0] + (width - step) / 2 + index * width,
            "width": min(width, 0.08),
            "share": total,
            "tail": tail,
        }
        for index, (total, tail) in enumerate(zip(totals, tails, strict=True))
        if total
    ]
