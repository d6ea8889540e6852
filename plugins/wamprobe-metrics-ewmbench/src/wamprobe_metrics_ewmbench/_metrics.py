"""The metrics on a task's predicted states and frames."""

import functools
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Setup, StateGroup, Trial, Values
from wamprobe_core.plugin import Result

from . import _cards, _scene
from ._dinov2 import DEFAULT_CHECKPOINT, DEFAULT_SIZE, Dinov2
from ._dynamics import MotionScores, compare_motion

_IMAGE_UNIT = "image"
_MOST_PARTS = 8


def scene_consistency(
    checkpoint: str = DEFAULT_CHECKPOINT, size: int = DEFAULT_SIZE, device: str | None = None
) -> Metric:
    encoder = Dinov2(checkpoint, size, device)
    return Metric(
        _cards.SCENE,
        functools.partial(_scene_values, encoder),
        skip=functools.partial(_scene_skip, encoder),
    )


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
    values = {"": np.mean(list(by_camera.values()), axis=0)}
    if len(by_camera) > 1:
        values |= by_camera
    return {
        key: Values(
            value, "every branch ends at its first frame", notes=encoder.notes, basis=encoder.basis
        )
        for key, value in values.items()
    }


def _positions(setup: Setup) -> list[StateGroup]:
    return [group for group in setup.groups if group in setup.task.position_groups]


def _motion_skip(setup: Setup) -> str | None:
    if not _positions(setup):
        return "the model predicts no position group"
    points = setup.task.horizon // setup.capabilities.stride
    if points < 2 and "initial_state" not in setup.task.provides:
        return "one step with no initial state gives no speed"
    return None


def _score_skip(setup: Setup) -> str | None:
    """Skip other units than shares of an image, to which the score's constants were fitted."""
    if reason := _motion_skip(setup):
        return reason
    groups = _positions(setup)
    unit = groups[0].unit
    in_image = unit == _IMAGE_UNIT or (unit == "px" and setup.task.image_size)
    if in_image and all(len(group.indices) % 2 == 0 for group in groups):
        return None
    return (
        f'it needs image coordinates (x, y) in the unit "{_IMAGE_UNIT}", from 0 to 1, or in "px" '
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
    for count in np.unique(points):
        ours, theirs = (track[points == count, :count] / sides for track in (predicted, true))
        fields[:, points == count] = attrs.astuple(compare_motion(ours, theirs, resolution))
    return MotionScores(fields[0], fields[1], fields[2], fields[3] > 0)


def _motion_values(
    summarise: Callable[[MotionScores], Values], in_shares: bool, trial: Trial
) -> Result:
    motions = trial.shared(_motions, in_shares)
    return {key: summarise(motion) for key, motion in motions.items()}


def _score(motion: MotionScores) -> Values:
    return Values(motion.score.mean(axis=1))


def _moving_score(motion: MotionScores) -> Values:
    moves = motion.truth_moves
    with np.errstate(invalid="ignore"):
        return Values((motion.score * moves).sum(axis=1) / moves.sum(axis=1), "no branch moves")


def _velocity(motion: MotionScores) -> Values:
    return Values(motion.velocity_distance.mean(axis=1))


def _acceleration(motion: MotionScores) -> Values:
    known = ~np.isnan(distances := motion.acceleration_distance)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(distances, axis=1) / known.sum(axis=1)
    return Values(mean, "two points give no change of speed")


def _motion_metric(card: MetricCard, summarise: Callable[[MotionScores], Values]) -> Metric:
    is_score = not card.unit
    compute = functools.partial(_motion_values, summarise, is_score)
    return Metric(card, compute, skip=_score_skip if is_score else _motion_skip)


DYNAMIC_CONSISTENCY = _motion_metric(_cards.DYNAMICS, _score)
DYNAMIC_CONSISTENCY_MOVING = _motion_metric(_cards.MOVING_DYNAMICS, _moving_score)
VELOCITY_WASSERSTEIN = _motion_metric(_cards.VELOCITY, _velocity)
ACCELERATION_WASSERSTEIN = _motion_metric(_cards.ACCELERATION, _acceleration)
