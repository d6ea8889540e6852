"""What other plugins may use of this one: the thumbnails on which its metrics rest."""

from ._content import CHANGED
from ._thumbnails import MOVING, SIDE, small_predictions, small_truth, thumbnails

__all__ = ["CHANGED", "MOVING", "SIDE", "small_predictions", "small_truth", "thumbnails"]
