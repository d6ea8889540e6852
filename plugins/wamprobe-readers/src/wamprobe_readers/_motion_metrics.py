"""`motion_error` and `motion_lost`: how far the followed points end up, and how many are lost."""

import functools

import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Trial, Values
from wamprobe_core.plugin import Curve, Result
from wamprobe_metrics_causal.plugin import decoding, divide

from ._motion import (
    MOTION,
    distances,
    distances_moved,
    found,
    lost_in_prediction,
    predicted_paths,
    starts,
    true_paths,
)

_SHOWN_POINTS = 12


def _parts(trial: Trial) -> dict[str, Array]:
    """Which groups [G] make up each part of a metric."""
    names = [group.name for group in MOTION.groups(trial.setup)]
    alone = dict(zip(names, np.eye(len(names), dtype=bool), strict=True)) if len(names) > 1 else {}
    return {"": np.ones(len(names), dtype=bool), **alone}


def _error(trial: Trial) -> Result:
    true, predicted = trial.shared(true_paths), trial.shared(predicted_paths)
    errors = distances(predicted.places, true.places)
    standing = trial.shared(distances_moved)
    errors = np.where(lost_in_prediction(trial), np.maximum(errors, standing), errors)
    reasons = MOTION.doubts_of_truth(trial)
    stride = trial.setup.capabilities.stride
    steps = tuple(range(stride, trial.task.horizon + 1, stride))
    result = {}
    for suffix, groups in _parts(trial).items():
        counted = ((reasons == "") & groups)[:, None, None]
        means = divide((errors * counted).sum(axis=-1), counted.sum(axis=-1), counted.any(axis=-1))
        branches = trial.scored.sum(axis=1)
        curve = divide((means * trial.scored).sum(axis=1), branches, branches > 0)
        result[suffix] = Values(
            means[:, :, -1].mean(axis=1),
            reasons[:, groups.argmax()],
            curve=Curve("step", steps, curve),
            branches=means[:, :, -1],
            example=functools.partial(_example, trial),
            basis=MOTION.basis(trial.setup),
        )
    return result


def _lost(trial: Trial) -> Result:
    kept = ~trial.shared(true_paths).lost[:, :, -1] & found(trial)[:, None, :, None]
    lost = (trial.shared(predicted_paths).lost[:, :, -1] & kept).sum(axis=(1, 3))
    result = {}
    for suffix, groups in _parts(trial).items():
        count = kept.sum(axis=(1, 3)) @ groups
        share = np.where(count > 0, lost @ groups / np.maximum(count, 1), np.nan)
        result[suffix] = Values(
            share,
            "optical flow follows no point through the true frames",
            basis=MOTION.basis(trial.setup),
        )
    return result


def _example(trial: Trial, row: int) -> dict[str, Array]:
    """Paths [K,S+1,P,2] per camera, as shares of the width and height, and NaN where lost."""
    views, shown = trial.setup.views, found(trial)[row]
    start = starts(trial)[row]
    cameras = np.arange(len(shown)) * len(views) // len(shown)
    arrays = {}
    for number, view in enumerate(views):
        if not (groups := shown & (cameras == number)).any():
            continue
        points = start[groups].reshape(-1, 2)
        every = max(1, len(points) // _SHOWN_POINTS)
        for name, work in (("true_paths", true_paths), ("predicted_paths", predicted_paths)):
            paths = trial.shared(work)
            places = np.where(paths.lost[row, ..., None], np.nan, paths.places[row])[:, :, groups]
            places = places.reshape(*places.shape[:2], -1, 2)
            whole = np.insert(places, 0, points, axis=1)[:, :, every // 2 :: every]
            arrays[f"{name}.{view.camera}"] = (whole / view.size[::-1]).astype(np.float32)
    return arrays


_card = functools.partial(
    MetricCard, requires=MOTION.requires, family=MOTION.family, version=MOTION.version
)
ERROR = Metric(
    _card(
        name="motion_error",
        question="accurate",
        definition="How far the things in the frames end from where they truly do. It is the mean "
        "distance between a point's predicted and true place at the last step, in the pixels of "
        "the model's frames. A thing that is followed in the truth and lost in the prediction is "
        f"at least as far off as if it had stood still. {MOTION.method}",
        unit="px",
        range=(0, None),
        direction="lower",
        misleads="Values compare only for one camera and frame size, and a model's blur and noise "
        f"alone cost up to a pixel in a hundred. {MOTION.caveat}",
        reference_order=("oracle = 0", "oracle > action-agnostic", "oracle > copy-last"),
        interval="unbounded",
    ),
    _error,
    MOTION.skip,
    (decoding(MOTION),),
    example_priority=35,
)
LOST = Metric(
    _card(
        name="motion_lost",
        definition="The share of points that optical flow loses in the predicted frames. A point "
        "is lost if at the last step it no longer looks like itself, or has left the picture. "
        "Points that are lost in the true frames too are left out.",
        unit="",
        range=(0, 1),
        direction="none",
        misleads="A video that never moves loses nothing, so it does not rank models. A jump of "
        "over a fifth of the frame loses a point that is still there.",
        reference_order=("oracle = 0", "copy-last = 0"),
    ),
    _lost,
    MOTION.skip,
    (decoding(MOTION),),
)
