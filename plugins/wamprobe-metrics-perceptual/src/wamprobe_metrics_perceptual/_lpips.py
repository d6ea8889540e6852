"""LPIPS (Zhang et al., 2018) on VGG16: the metric, and the function behind it."""

import functools

import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Setup, Trial, UsageError, Values
from wamprobe_core.plugin import Result

HUB_WEIGHTS = "timm/vgg16.tv_in1k"
SMALLEST_SIDE = 16
"""The trunk halves a frame four times."""

CARD = MetricCard(
    name="lpips_vgg",
    family="Frames",
    question="looks_right",
    definition="LPIPS 0.1 on VGG16, between each predicted frame and the true one at their own "
    "size. The frames that the model was given are left out.",
    requires=("frames",),
    unit="",
    range=(0, None),
    direction="lower",
    misleads="It weighs texture far above motion, so a sharp frozen video can beat a blurred one "
    "that moves rightly. Read it beside copy-last's value. Values change with the frame size, and "
    "do not compare with LPIPS on AlexNet.",
    reference_order=("oracle = 0", "oracle > copy-last", "copy-last > appearance-corrupted"),
    interval="unbounded",
    aggregation="mean over frames, branches and cameras, then over contexts",
)


def lpips_vgg(
    first: Array, second: Array, weights: str | None = None, device: str | None = None
) -> Array:
    """The distances [...] between two arrays of uint8 RGB frames [...,H,W,3].

    `weights` is a file of torchvision's VGG16. By default it is fetched from the Hugging Face Hub.
    `device` is CUDA by default, if there is one.
    """
    from ._vgg import load_vgg

    if first.shape != second.shape or first.ndim < 3 or first.shape[-1] != 3:
        raise UsageError(f"frames must be [...,H,W,3] alike, not {first.shape} and {second.shape}")
    if first.dtype != np.uint8 or second.dtype != np.uint8:
        raise UsageError(f"frames must be uint8, not {first.dtype} and {second.dtype}")
    *leading, height, width, _ = first.shape
    if min(height, width) < SMALLEST_SIDE:
        raise UsageError(f"frames need {SMALLEST_SIDE} px a side, not {height}×{width}")
    distances = np.zeros(leading)
    differing = [at for at in np.ndindex(*leading) if not np.array_equal(first[at], second[at])]
    found = load_vgg(weights).distances([(first[at], second[at]) for at in differing], device)
    for at, distance in zip(differing, found, strict=True):
        distances[at] = distance
    return distances


def metric(weights: str | None = None, device: str | None = None) -> Metric:
    return Metric(
        CARD, functools.partial(_values, weights, device), functools.partial(_skip, weights, device)
    )


def _skip(weights: str | None, device: str | None, setup: Setup) -> str | None:
    from ._vgg import load_vgg

    if any(min(view.size) < SMALLEST_SIDE for view in setup.views):
        return f"it needs frames of at least {SMALLEST_SIDE} px a side"
    load_vgg(weights).distances([], device)  # A wrong file or device must fail early.
    return None


def _values(weights: str | None, device: str | None, trial: Trial) -> Result:
    from ._vgg import load_vgg

    means = {
        camera: lpips_vgg(trial.predicted.frames[camera], true, weights, device).mean(axis=(1, 2))
        for camera, true in trial.true_frames.items()
    }
    parts = {"": np.mean(list(means.values()), axis=0), **(means if len(means) > 1 else {})}
    basis = {"trunk_sha256": load_vgg(weights).sha256}
    return {suffix: Values(values, basis=basis) for suffix, values in parts.items()}
