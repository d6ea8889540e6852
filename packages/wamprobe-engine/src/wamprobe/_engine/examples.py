"""Picks the worst and a typical context of each model, and keeps their paths and frames."""

import itertools
from collections.abc import Sequence

import numpy as np

from wamprobe_core import Array, MetricCard, Trial, Values
from wamprobe_core.plugin import PREDICTION, Outputs

from .results import Example

_TYPICAL_FROM = (0, 16, 32, 48)
"""Only the chunks that hold these contexts offer a typical one, as offers are kept in memory."""
_FRAME_BRANCHES = 8
_FRAME_STEPS = 16
_FRAME_SIDE = 256


class ExamplePicker:
    """Offers contexts as their chunk passes, since a model may not answer the same way twice."""

    def __init__(self, card: MetricCard) -> None:
        self._card = card
        self._worst = (-np.inf, 0)

    def offer(self, trial: Trial, result: Values, values: Array) -> list[Example]:
        """A new worst, and the median of a few early chunks."""
        badness = _badness(self._card, values)
        indices = trial.chunk.indices
        offers = {}
        worst = int(badness.argmax())
        if (rank := (badness[worst], -indices[worst])) > self._worst:
            self._worst = rank
            offers[worst] = False
        if np.isin(_TYPICAL_FROM, indices).any():
            ranked = np.argsort(-badness, kind="stable")[: max(1, int(np.isfinite(badness).sum()))]
            offers[int(ranked[len(ranked) // 2])] = True
        return [
            Example(
                int(indices[row]),
                float(badness[row]),
                typical,
                {**_arrays(trial, row), **(result.example(row) if result.example else {})},
            )
            for row, typical in offers.items()
        ]


def choose_examples(
    offers: Sequence[Example], card: MetricCard, values: Array
) -> dict[str, Example]:
    defined = card.badness(values[~np.isnan(values)])
    median = float(np.median(defined)) if len(defined) else 0.0
    return {
        "worst": max(offers, key=lambda offer: (offer.badness, -offer.index)),
        "typical": min(
            (offer for offer in offers if offer.typical),
            key=lambda offer: (abs(offer.badness - median), offer.index),
        ),
    }


def predicted_states(trial: Trial) -> Array | None:
    """One sample's states [C,K,S,D], which the reports draw together."""
    return trial.predicted.states


def _badness(card: MetricCard, values: Array) -> Array:
    return np.where(np.isnan(values), -np.inf, card.badness(values))


def _arrays(trial: Trial, row: int) -> dict[str, Array]:
    chunk, was_asked = trial.chunk, trial.has(PREDICTION)
    predicted = trial.predicted if was_asked else Outputs()
    truth = chunk.truth if was_asked else None
    per_context = {
        "action_names": trial.query.names,
        "actions": trial.query.actions,
        "noop": chunk.candidates.noop,
        "goal": chunk.contexts.goal,
        "initial_state": chunk.contexts.state if "initial_state" in trial.task.provides else None,
        "true_states": truth.states if truth and trial.task.state_groups else None,
        "predicted_states": predicted.states,
        "returns": truth.returns if truth else None,
        "scores": trial.scores if was_asked and not trial.setup.lacks(["ranking"]) else None,
    }
    arrays = {
        name: np.array(array[row]) for name, array in per_context.items() if array is not None
    }
    if predicted.states is not None and trial.setup.samples > 1:
        samples = trial.gathered(predicted_states)
        arrays["sampled_states"] = np.stack([s[row] for s in samples if s is not None])
    for view in trial.setup.views:
        if view in chunk.views and view.camera in predicted.frames:
            clip = predicted.frames[view.camera][row, :_FRAME_BRANCHES]
            steps = np.unique(np.linspace(0, clip.shape[1] - 1, _FRAME_STEPS).round().astype(int))
            arrays["frame_steps"] = (steps + 1) * view.stride
            arrays[f"predicted_frames.{view.camera}"] = _thinned(clip, steps)
            true = chunk.truth.frames[view][row, :_FRAME_BRANCHES]
            arrays[f"true_frames.{view.camera}"] = _thinned(true, steps)
    return arrays


def _thinned(clips: Array, steps: Array) -> Array:
    """A copy of `clips[K,S,H,W,3]` at these steps, with few enough pixels."""
    thin = -(-max(clips.shape[2:4]) // _FRAME_SIDE)
    small = clips[:, :, ::thin, ::thin]
    result = np.empty((len(clips), len(steps), *small.shape[2:]), clips.dtype)
    # NumPy copies a whole row of one channel far more quickly than three bytes at a time.
    for (place, step), channel in itertools.product(enumerate(steps), range(3)):
        result[:, place, ..., channel] = small[:, step, ..., channel]
    return result
