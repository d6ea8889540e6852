"""The metrics on a task's predicted states and frames."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Setup, StateGroup, Trial, Values
from wamprobe_core.plugin import Result

from . import _cards, _scene
from ._dinov2 import DEFAULT_CHECKPOINT, DEFAULT_SIZE, Dinov2
from ._dynamics import MotionScores, compare_motion

_MOST_PARTS = 8


def scene_consistency(
    checkpoint: str = DEFAULT_CHECKPOINT, size: int = DEFAULT_SIZE, device: str | None = None
) -> Metric:
    encoder = Dinov2(checkpoint, size, device)
    compute = functools.partial(_scene_values, encoder)
    return Metric(_cards.SCENE, compute, functools.partial(_scene_skip, encoder))


def _scene_skip(encoder: Dinov2, setup: Setup) -> str | None:
    if setup.task.horizon // setup.capabilities.stride < 2:
        return "the model predicts only one frame per branch"
    # A wrong checkpoint or device must fail before any work is done or replaced.
    with encoder.on_device():
        return None


def _scene_values(encoder: Dinov2, trial: Trial) -> Result:
    def mean_over_branches(clips: Array, lengths: Array) -> float:
        scored = (clip[:length] for clip, length in zip(clips, lengths, strict=True) if length > 1)
        scores = [_scene.scene_consistency(clip, encoder) for clip in scored]
        return float(np.mean(scores)) if scores else np.nan

    frames, lengths = trial.predicted.frames, trial.scored.sum(axis=2)
    with encoder.on_device():
        by_camera = {
            camera: np.array(list(map(mean_over_branches, clips, lengths)))
            for camera, clips in frames.items()
        }
    values = {"": np.mean(list(by_camera.values()), axis=0)} | (
        by_camera if len(frames) > 1 else {}
    )
    reason = "every branch ends at its first frame"
    return {key: Values(value, reason, **encoder.description) for key, value in values.items()}


def _positions(setup: Setup) -> list[StateGroup]:
    return [group for group in setup.groups if group in setup.task.position_groups]


def _motion_skip(is_score: bool, setup: Setup) -> str | None:
    """A score also needs shares of an image, to which its constants were fitted."""
    task = setup.task
    if not (groups := _positions(setup)):
        return "the model predicts no position group"
    if task.horizon // setup.capabilities.stride < 2 and "initial_state" not in task.provides:
        return "one step with no initial state gives no speed"
    in_image = groups[0].unit == "image" or (groups[0].unit == "px" and task.image_size)
    if not is_score or (in_image and all(len(group.indices) % 2 == 0 for group in groups)):
        return None
    return (
        'it needs image coordinates (x, y) in the unit "image", from 0 to 1, or in "px" '
        "with the task's image_size; read velocity_wasserstein instead"
    )


def _motions(trial: Trial, in_shares: bool) -> dict[str, MotionScores]:
    """Motions [C,K] of all position groups together, and of each where the task has a few."""
    groups = _positions(trial.setup)
    parts = {"": groups}
    if 1 < len(trial.task.position_groups) <= _MOST_PARTS:
        parts |= {group.name: [group] for group in groups}
    return {key: _motion(trial, members, in_shares) for key, members in parts.items()}


def _motion(trial: Trial, groups: Sequence[StateGroup], in_shares: bool) -> MotionScores:
    assert trial.predicted.states is not None
    columns = trial.task.columns(groups)
    predicted, true = trial.predicted.states[..., columns], trial.true_states[..., columns]
    if "initial_state" in trial.task.provides:
        start = trial.chunk.contexts.state[:, None, None, columns].repeat(true.shape[1], axis=1)
        predicted, true = (np.concatenate([start, track], axis=2) for track in (predicted, true))
    sides = np.ones(len(columns))
    if in_shares and groups[0].unit == "px" and (size := trial.task.image_size):
        sides = np.resize(size[::-1], len(columns))
    resolution = min(group.resolution or 0.0 for group in groups) / sides.max()
    # Each branch is compared up to its end, and has a speed only with two points.
    points = np.maximum(trial.scored.sum(axis=2) + true.shape[2] - trial.scored.shape[2], 2)
    fields = np.zeros((4, *points.shape))
    for count in set(points.flat):
        ours, theirs = (track[points == count, :count] / sides for track in (predicted, true))
        fields[:, points == count] = attrs.astuple(compare_motion(ours, theirs, resolution))
    return MotionScores(fields[0], fields[1], fields[2], fields[3] > 0)


def _motion_values(card: MetricCard, trial: Trial) -> Result:
    """Each context's mean over the branches on which the metric is defined."""
    result = {}
    for key, motion in trial.shared(_motions, not card.unit).items():
        values, reason = getattr(motion, _cards.FIELDS[card]), "two points give no change of speed"
        if card == _cards.MOVING_DYNAMICS:
            values, reason = np.where(motion.truth_moves, values, np.nan), "no branch moves"
        with np.errstate(invalid="ignore"):
            result[key] = Values(np.nansum(values, 1) / (~np.isnan(values)).sum(axis=1), reason)
    return result


DYNAMIC_CONSISTENCY, DYNAMIC_CONSISTENCY_MOVING, VELOCITY_WASSERSTEIN, ACCELERATION_WASSERSTEIN = (
    Metric(c, functools.partial(_motion_values, c), functools.partial(_motion_skip, not c.unit))
    for c in _cards.FIELDS
)
