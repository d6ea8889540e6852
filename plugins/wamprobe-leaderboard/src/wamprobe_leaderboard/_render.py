"""The study for a terminal, and as one page with a slope chart and the null's histogram."""

import textwrap
from typing import Any

import numpy as np

from wamprobe.plugin import format_table
from wamprobe_reports.plugin import render_page

from ._agreement import RankAgreement
from ._board import Board

_MAX_BARS = 60


def as_text(board: Board, study: dict[str, Any]) -> str:
    paragraphs = (textwrap.fill(text, 100, break_on_hyphens=False) for text in _prose(board, study))
    return "\n\n".join([_title(board), format_table(_table(board, study)), *paragraphs])


def as_html(board: Board, study: dict[str, Any], agreement: RankAgreement | None) -> str:
    parts = {"title": _title(board), "table": _table(board, study), "prose": _prose(board, study)}
    bars = _bars(agreement) if agreement else []
    return render_page("wamprobe_leaderboard", "study.html.jinja", study=study, bars=bars, **parts)


def _title(board: Board) -> str:
    return f"{board.source}: {board.x.name} against {board.y.name}, {len(board.models)} models"


def _table(board: Board, study: dict[str, Any]) -> list[list[str]]:
    x, y = (
        f"{c.name.rstrip(' ↑↓')} {'↓' if c.lower_is_better else '↑'}" for c in (board.x, board.y)
    )
    table = [["Model", x, "Rank", y, "Rank", "Shift"]]
    for row in study["rows"]:
        at = board.models.index(row["model"])
        rank_x, rank_y, shift = (f"{row[key]:g}" for key in ("rank_x", "rank_y", "shift"))
        table.append([row["model"], board.x.texts[at], rank_x, board.y.texts[at], rank_y, shift])
    return table


def _prose(board: Board, study: dict[str, Any]) -> list[str]:
    paragraphs = [f"Left out: {model} ({reason})" for model, reason in board.left_out]
    if most := study["most_flattered"]:
        own, other = (board.models.index(most[key]) for key in ("model", "reference"))
        x, y = (f"{c.texts[own]} against {c.texts[other]} on {c.name}" for c in (board.x, board.y))
        paragraphs.append(
            f"{board.x.name} flatters {' and '.join([most['model'], *most['tied_with']])} most."
            + f" Beside {most['reference']}, {most['model']} has {x}, and {y}." * (own != other)
        )
    return list(filter(None, [*paragraphs, *study["conclusion"], " ".join(board.notes)]))


def _bars(agreement: RankAgreement) -> list[tuple[float, ...]]:
    """Each bar's two edges, its share of the orderings, and the part of that in the tail."""
    null = agreement.null
    rho, shares = np.array(null.rho), np.array(null.counts) / null.orderings
    # Rho takes evenly spaced values. Each bar holds equally many, or the bars would zigzag.
    step = np.diff(rho).min()
    width = step * np.ceil(np.ptp(rho) / step / _MAX_BARS)
    edges = np.arange(rho[0] - step / 2, rho[-1] + width, width)
    totals, tails = (
        np.histogram(rho, edges, weights=weights)[0]
        for weights in (shares, shares * (rho >= agreement.spearman))
    )
    return list(zip(edges[:-1], edges[1:], totals, tails, strict=True))
