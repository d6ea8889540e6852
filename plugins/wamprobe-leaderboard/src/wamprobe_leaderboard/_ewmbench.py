"""The built-in study. The figures are from Table 2 of EWMBench (arXiv 2505.09694)."""

from ._board import Board
from ._sheet import parse_sheet
from ._table import board_from_sheet

APPEARANCE, DYNAMICS = "SceneC", "Dyn"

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
    board.x.lower_is_better = board.y.lower_is_better = False  # Even its distances are scores.
    board.reference = board.models[0]  # The best overall.
    board.notes.append(
        "The figures are from Table 2 of EWMBench (arXiv 2505.09694). SceneC scores appearance, "
        "and Dyn dynamics. Its seven models are conditioned on an image and text, not on actions."
    )
    if (board.x.name, board.y.name) == (APPEARANCE, DYNAMICS):
        board.overturn = (
            "These models' looks run ahead of their motion. A model with 0.85 or more on dynamics "
            f"at the same scene score would overturn that, but the best has {max(board.y.values)}."
        )
    return board
