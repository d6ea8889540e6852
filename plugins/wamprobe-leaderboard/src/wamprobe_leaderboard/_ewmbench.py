"""The built-in study. The figures are from Table 2 of EWMBench (arXiv 2505.09694)."""

import attrs

from ._board import Board, Column, Reference
from ._sheet import parse_sheet
from ._table import board_from_sheet

APPEARANCE, DYNAMICS = "SceneC", "Dyn"
_NEAR_09 = 0.85

_TABLE = """\
Model        | SceneC | HSD    | Dyn    | nDTW   | Diversity | BLEU   | CLIP   | Logics | Overall
EnerVerse_FT | 0.9427 | 0.5356 | 0.5363 | 0.5957 | 0.0691    | 0.1800 | 0.8638 | 0.9778 | 4.7010
LTX_FT       | 0.9436 | 0.4758 | 0.6197 | 0.5208 | 0.0162    | 0.1740 | 0.8548 | 0.9444 | 4.5493
Kling        | 0.8888 | 0.3231 | 0.3047 | 0.3162 | 0.0493    | 0.1675 | 0.8535 | 0.9667 | 3.8698
Hailuo       | 0.8577 | 0.2229 | 0.1344 | 0.1789 | 0.0370    | 0.1848 | 0.8857 | 0.9111 | 3.4125
COSMOS       | 0.7963 | 0.2500 | 0.2052 | 0.2533 | 0.0803    | 0.1230 | 0.8458 | 0.7333 | 3.2872
OpenSora     | 0.9210 | 0.1548 | 0.0474 | 0.1420 | 0.0415    | 0.1598 | 0.8505 | 0.8222 | 3.1392
LTX          | 0.9156 | 0.1575 | 0.1002 | 0.1425 | 0.0174    | 0.0687 | 0.8324 | 0.7333 | 2.9676
"""


def ewmbench_board(x: str | None = None, y: str | None = None) -> Board:
    """Appearance against dynamics, unless other columns are named."""
    sheet = parse_sheet(_TABLE, "EWMBench", [APPEARANCE, DYNAMICS])
    board = board_from_sheet(sheet, x or APPEARANCE, y or DYNAMICS)
    overall = sheet.column("Overall")
    best = max(sheet.rows, key=lambda row: float(row[overall]))
    notes = [
        "The figures are from Table 2 of EWMBench (arXiv 2505.09694). Its seven models are "
        "conditioned on an image and text, not on actions."
    ]
    is_main_study = (board.x.name, board.y.name) == (APPEARANCE, DYNAMICS)
    if is_main_study:
        notes.insert(0, "SceneC scores appearance (scene consistency) and Dyn scores dynamics.")
    return attrs.evolve(
        board,
        x=Column(board.x.name),  # Higher is better in every column, the distances too.
        y=Column(board.y.name),
        reference=Reference(best[0], "the best overall"),
        overturn=overturn(board) if is_main_study else None,
        notes=tuple(notes),
    )


def overturn(board: Board) -> str:
    """What would overturn the finding that looks run ahead of motion, and whether a row does."""
    scene = sorted((entry.x for entry in board.entries), key=lambda score: score.value)
    best = max(board.entries, key=lambda entry: entry.y.value)
    reached = [entry.model for entry in board.entries if entry.y.value >= _NEAR_09]
    return (
        "The finding is that these models' looks run ahead of their motion. A model near 0.9 on "
        f"dynamics ({_NEAR_09} or more) at the same scene score ({scene[0].text} to "
        f"{scene[-1].text}) would overturn it. "
        + (f"That is met by {', '.join(reached)}" if reached else "No row does")
        + f": the best is {best.y.text} ({best.model})."
    )
