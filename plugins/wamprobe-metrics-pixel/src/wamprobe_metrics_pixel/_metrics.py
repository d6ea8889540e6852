"""The metrics and their cards. Each factory takes the option `device`."""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Metric, MetricCard, Setup, Trial, View

from . import _scores
from ._by_camera import by_camera
from ._definition import WINDOW
from ._thumbnails import initial_frames

STILL_PSNR = 50.0

_ORDER = ("oracle > copy-last", "copy-last > appearance-corrupted")
_card = functools.partial(
    MetricCard,
    family="Frames",
    question="looks_right",
    requires=("frames",),
    unit="",
    range=(-1, 1),
    direction="higher",
    reference_order=("oracle = 1", *_ORDER),
    interval="unbounded",
    aggregation="mean over frames, branches and cameras, then over contexts",
)
_PSNR = _card(
    name="psnr",
    version=2,
    definition="The peak signal-to-noise ratio, 10 log10(255² / MSE), of each predicted RGB frame "
    "against the true one, at most 100 dB. Frames that leave nothing to predict are left out: "
    f"those whose truth has {STILL_PSNR:g} dB or more against the initial frame, unless all of a "
    "context's do or there is no initial frame.",
    unit="dB",
    range=(0, _scores.PSNR_CEILING),
    misleads="A still background dominates, so a frozen video can beat a true future that went "
    "through a video codec. Read it beside copy-last's value.",
    reference_order=("oracle = 100", *_ORDER),
    headline=True,
)
_PSNR_ALL_FRAMES = attrs.evolve(
    _PSNR,
    name="psnr_all_frames",
    version=1,
    definition="The peak signal-to-noise ratio, 10 log10(255² / MSE), of every predicted RGB "
    "frame against the true one, at most 100 dB. It runs only on request.",
    misleads="A frozen video gets 100 dB on a still no-op, and so beats a nearly exact one.",
    headline=False,
)
_GLOBAL_SSIM = _card(
    name="global_ssim",
    definition="The SSIM formula applied once to each whole colour channel (population moments, "
    "C1 = 2.55², C2 = 7.65²), averaged over the channels.",
    misleads="It has no window, so local errors such as a missed contact vanish in it. It does "
    "not compare with the SSIM that papers report.",
)
_SSIM = _card(
    name="ssim",
    definition="Standard SSIM: an 11×11 Gaussian window of σ 1.5, population moments and no "
    "padded border, averaged over the colour channels.",
    misleads="A still background dominates, so a model that moves nothing scores near 1. Read it "
    "beside copy-last's value.",
)


def _factory(
    card: MetricCard, per_frame: Callable[[Trial, View, str], Array], **options: Any
) -> Callable[[str], Metric]:
    """A metric that averages `per_frame` of each camera, [C,K,S] with NaN for frames left out."""

    def make(device: str = "cpu") -> Metric:
        def sums(trial: Trial, view: View) -> tuple[Array, Array]:
            values = per_frame(trial, view, device)
            counted = ~np.isnan(values) & trial.scored
            return np.where(counted, values, 0), counted

        _scores.check_device(device)
        return Metric(card, by_camera(sums), **options)

    return make


def _psnr_of_changed_frames(trial: Trial, view: View, device: str) -> Array:
    decibels = trial.shared(_whole_frames, view, device)[0]
    return np.where(trial.chunk.shared(_counted_frames, view, trial.scored), decibels, np.nan)


def _counted_frames(chunk: Chunk, view: View, scored: Array) -> Array:
    """Mark the true frames [C,K,S] that differ from the initial one, or all if none does."""
    true, initial = chunk.truth.frames[view], initial_frames(chunk, view)
    if initial is None:
        return np.ones(true.shape[:3], bool)
    moved = np.array(
        [
            _scores.psnr_and_global_ssim(clips, np.broadcast_to(start, clips.shape))[0] < STILL_PSNR
            for clips, start in zip(true, initial, strict=True)
        ]
    )
    moved &= scored
    return np.asarray(moved | ~moved.any(axis=(1, 2), keepdims=True))


def _clips(trial: Trial, view: View) -> tuple[Array, Array]:
    return trial.predicted.frames[view.camera], trial.true_frames[view.camera]


def _whole_frames(trial: Trial, view: View, device: str) -> tuple[Array, Array]:
    return _scores.psnr_and_global_ssim(*_clips(trial, view), device)


def _smaller_than_window(setup: Setup) -> str | None:
    for view in setup.views:
        if min(view.size) < WINDOW:
            return (
                f"the {view.size[0]}×{view.size[1]} frames of camera {view.camera!r} are smaller "
                f"than its {WINDOW}×{WINDOW} window"
            )
    return None


psnr = _factory(_PSNR, _psnr_of_changed_frames, example_priority=10)
psnr_all_frames = _factory(_PSNR_ALL_FRAMES, lambda trial, *at: trial.shared(_whole_frames, *at)[0])
global_ssim = _factory(_GLOBAL_SSIM, lambda trial, *at: trial.shared(_whole_frames, *at)[1])
ssim = _factory(
    _SSIM,
    lambda trial, view, device: _scores.ssim(*_clips(trial, view), device),
    skip=_smaller_than_window,
)
