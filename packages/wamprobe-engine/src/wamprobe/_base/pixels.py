"""Float frames to bytes, in one way for live and for stored predictions."""

import numpy as np

from wamprobe_core import Array

PIXEL_OVERSHOOT = 0.5
"""How far, as a share of its range, a float frame may overshoot before it is refused."""


def frames_to_bytes(frames: Array, pixel_range: tuple[float, float]) -> Array:
    """uint8 frames of any shape, from values in which `pixel_range` is black and white."""
    if frames.dtype == np.uint8:
        return frames
    low, high = pixel_range
    scaled = (frames.astype(np.float32) - low) * np.float32(255 / (high - low))
    return np.asarray(np.rint(scaled.clip(0, 255)).astype(np.uint8, order="C"))
