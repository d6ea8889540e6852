"""The study as text for a terminal, and as JSON."""

import json
import textwrap
from collections.abc import Sequence

import attrs

from . import _wording
from ._study import Study


def as_text(study: Study) -> str:
    closing = [_wording.flattery(study), *_wording.conclusion(study), " ".join(study.board.notes)]
    blocks = [
        _wording.title(study),
        _align(_wording.ranking_table(study), numeric=True),
        "\n".join(f"Left out: {row.model} ({row.reason})" for row in study.board.left_out),
        _wrap(_wording.ranking_key(study)),
        _align(_wording.statistics(study), numeric=False),
        *map(_wrap, filter(None, closing)),
    ]
    return "\n\n".join(filter(None, blocks))


def as_json(study: Study) -> str:
    board, agreement, flattered = study.board, study.agreement, study.flattered
    null = agreement.null if agreement else None
    document = {
        "source": board.source,
        "x": attrs.asdict(board.x),
        "y": attrs.asdict(board.y),
        "n": len(board.entries),
        "spearman": agreement and agreement.spearman,
        "spearman_squared": agreement and agreement.spearman**2,
        "squared_rank_differences": agreement and study.squared_rank_differences,
        "kendall_tau_b": agreement and agreement.kendall_tau_b,
        "p_one_sided": null and null.p_one_sided,
        "exact": null and null.exact,
        "orderings": null and null.orderings,
        "null_p95": null and null.p95,
        "seed": study.seed if null and not null.exact else None,
        "reason": _wording.undefined_reason(study),
        "spread_x": study.spread_x,
        "spread_y": study.spread_y,
        "rows": [
            {
                "model": placing.entry.model,
                "x": placing.entry.x.value,
                "y": placing.entry.y.value,
                "rank_x": placing.rank_x,
                "rank_y": placing.rank_y,
                "shift": placing.shift,
            }
            for placing in study.placings
        ],
        "left_out": [attrs.asdict(row) for row in board.left_out],
        "most_flattered": flattered
        and {
            "model": flattered.placing.entry.model,
            "tied_with": flattered.tied_with,
            "reference": flattered.reference.model,
            "gap_x": attrs.asdict(flattered.gap_x),
            "gap_y": attrs.asdict(flattered.gap_y),
        },
        "conclusion": _wording.conclusion(study),
        "notes": board.notes,
    }
    return json.dumps(document, indent=2, allow_nan=False)


def _wrap(paragraph: str) -> str:
    return textwrap.fill(paragraph, width=100, break_on_hyphens=False, break_long_words=False)


def _align(rows: Sequence[Sequence[str]], *, numeric: bool) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    pad = str.rjust if numeric else str.ljust
    return "\n".join(
        "  ".join([row[0].ljust(first), *map(pad, row[1:], widths)]).rstrip() for row in rows
    )
