"""What other plugins may use of this one: its thumbnails, and the loader of its kernels."""

from ._content import CHANGED
from ._machine_code import run_kernel
from ._thumbnails import MOVING, SIDE, small_predictions, small_truth, thumbnails

__all__ = [
    "CHANGED",
    "MOVING",
    "SIDE",
    "run_kernel",
    "small_predictions",
    "small_truth",
    "thumbnails",
]
