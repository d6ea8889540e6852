"""From a batch to the network's inputs, and from its output to LIBERO's commands.

All arithmetic is in float32, as in StarWAM's own evaluation.
"""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from wamprobe_core import Array, UsageError

VERSION = 1
"""Recorded in provenance. Raise it when a change here alters any number."""
CAMERAS = ("agentview", "wrist")
RENDER_SIZE = 256
ACTION_SIZE, PROPRIO_SIZE = 7, 8

_SMALLEST_RANGE = np.float32(1e-6)


def read_range(path: Path, key: str, size: int) -> Array:
    """The training data's smallest and largest values [2,size], from an `action_stats.json`."""
    try:
        entry = json.loads(path.read_bytes())[key]
        bounds = np.array([entry["min"], entry["max"]], dtype=np.float32)
    except (KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{path} is no JSON with the lists {key}.min and {key}.max") from error
    if bounds.shape != (2, size) or not np.isfinite(bounds).all():
        raise UsageError(f"{path}: {key}.min and {key}.max must be {size} finite numbers each")
    if (bounds[0] > bounds[1]).any():
        raise UsageError(f"{path}: {key}.min exceeds {key}.max")
    return bounds


def read_ranges(path: Path) -> tuple[Array, Array]:
    """The ranges of the actions and of the proprioception."""
    return read_range(path, "action", ACTION_SIZE), read_range(path, "state", PROPRIO_SIZE)


def image_input(frames: Mapping[str, Array], size: tuple[int, int]) -> Array:
    """[3,H,2W] in -1..1, from each camera's upright uint8 frame, resized to `size` (H, W).

    StarWAM learned from the simulator's upside-down frames rotated by 180 degrees, and those are
    the mirror images of upright ones.
    """
    height, width = size
    views = [
        Image.fromarray(frames[camera][:, ::-1]).resize((width, height), Image.Resampling.BILINEAR)
        for camera in CAMERAS
    ]
    joined = np.concatenate([np.asarray(view) for view in views], axis=1)
    return joined.transpose(2, 0, 1).astype(np.float32) * (2 / 255) - 1


def proprio_input(proprio: Array, bounds: Array) -> Array:
    """[8]: the training range becomes -1..1, and what lies outside it is cut off at 5."""
    low, width = bounds[0], np.maximum(bounds[1] - bounds[0], _SMALLEST_RANGE)
    return np.asarray((2 * (proprio.astype(np.float32) - low) / width - 1).clip(-5, 5))


def commands(output: Array, bounds: Array) -> Array:
    """LIBERO's commands [T,7] from the network's `output[T,7]`."""
    low, width = bounds[0], np.maximum(bounds[1] - bounds[0], _SMALLEST_RANGE)
    chunk = (output.astype(np.float32).clip(-1, 1) + 1) * 0.5 * width + low
    # The training data has 1 for open and 0 for closed. LIBERO has -1 and 1.
    chunk[:, 6] = np.where(chunk[:, 6] > 0.5, -1, 1)
    # Clipping and the gripper's threshold must not pass off a broken output as a command.
    return np.where(np.isfinite(output), chunk, np.float32("nan"))
