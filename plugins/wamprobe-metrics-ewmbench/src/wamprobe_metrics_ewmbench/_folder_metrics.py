"""The metrics on folders in EWMBench's layout. An episode's value is the mean over its trials."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import attrs
import numpy as np

from wamprobe_core import Metric, MetricCard, Setup, Trial, Values

from . import _cards, _layout
from ._dinov2 import Dinov2
from ._dynamics import Floats
from ._hands import compare_hands
from ._scene import scene_consistency
from ._stored import ModelFolder, TruthFolder

_MOTION_FIELDS = {
    _cards.DYNAMICS: "score",
    _cards.MOVING_DYNAMICS: "score",
    _cards.VELOCITY: "velocity_distance",
    _cards.ACCELERATION: "acceleration_distance",
}


def scene_metric(encoder: Dinov2, models: Sequence[ModelFolder]) -> Metric:
    skips = {m.model_id: f"its trials have no {_layout.VIDEO}/" for m in models if not m.videos}
    videos = {model.model_id: model.videos for model in models}
    return _metric(_cards.SCENE, functools.partial(_scene, encoder, videos), skips)


def motion_metrics(truth: TruthFolder, models: Sequence[ModelFolder]) -> list[Metric]:
    reason = f"{'its trials have' if truth.tracks else 'the truth has'} no {_layout.TRACKS}"
    skips = {m.model_id: reason for m in models if not (truth.tracks and m.tracks)}
    tracks = {model.model_id: model.tracks for model in models}
    return [
        _metric(card, functools.partial(_motion, card, truth.tracks, tracks), skips)
        for card in _MOTION_FIELDS
    ]


def _metric(
    card: MetricCard, compute: Callable[[Trial], Values], skips: Mapping[str, str]
) -> Metric:
    unit = "share of the image's side" if card.unit else ""
    skip = functools.partial(_skip, skips)
    return Metric(attrs.evolve(card, requires=(), unit=unit), compute, skip, needs=())


def _skip(skips: Mapping[str, str], setup: Setup) -> str | None:
    return skips.get(setup.capabilities.model_id)


def _scene(encoder: Dinov2, videos: Mapping[str, list[list[list[Path]]]], trial: Trial) -> Values:
    own = videos[trial.model.id]
    with encoder.on_device():
        values = [
            np.mean([scene_consistency(_layout.read_frames(v), encoder) for v in own[index]])
            for index in trial.chunk.indices
        ]
    return Values(values, "a video has only one frame", notes=encoder.notes, basis=encoder.basis)


def _motion(
    card: MetricCard, true: Sequence[Floats], tracks: Mapping[str, list[list[Floats]]], trial: Trial
) -> Values:
    own = tracks[trial.model.id]
    episodes = [_episode(card, own[index], true[index]) for index in trial.chunk.indices]
    values, reasons = zip(*episodes, strict=True)
    return Values(values, np.array(reasons))


def _episode(card: MetricCard, trials: Sequence[Floats], true: Floats) -> tuple[float, str]:
    """An episode's mean over its trials, and the reason to give if that is NaN."""
    motions = [motion for track in trials if (motion := compare_hands(track, true))]
    if not motions:
        return np.nan, "the truth tracks neither hand"
    if card == _cards.MOVING_DYNAMICS and not motions[0].truth_moves:
        return np.nan, "the true hand is still"
    lost = any(np.isnan(motion.velocity_distance) for motion in motions)
    value = float(np.mean([getattr(motion, _MOTION_FIELDS[card]) for motion in motions]))
    return value, "a trial loses the hand" if lost else "two frames give no change of speed"
