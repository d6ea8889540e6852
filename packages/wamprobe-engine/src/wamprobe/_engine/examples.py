"""Picks the worst contexts and a typical one of each model, and keeps their paths and frames."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence

import attrs
import numpy as np

from wamprobe_core import Array, MetricCard, Trial
from wamprobe_core.plugin import PREDICTION, Outputs

from .results import Example

_TYPICAL_FROM = (0, 16, 32, 48)
"""Only the chunks that hold these contexts offer a typical one, as offers are kept in memory."""
_WORST = ("worst", "worst-2", "worst-3")
_CLIP_PIXELS = 2**22
"""The most pixels of one camera's clips. Steps are left out first, and then pixels."""
_FEWEST_STEPS, _MOST_STEPS = 6, 16
_FURTHER_SIDE = 160
"""The longest side of the frames of the second and third worst contexts."""


class ExamplePicker:
    """Keeps likely examples while their chunk is run, since a model may not repeat its answer."""

    def __init__(self, card: MetricCard) -> None:
        self._card = card
        self._worst: list[tuple[float, int]] = []

    def offer(
        self, trial: Trial, values: Array, extras: Sequence[Callable[[int], Mapping[str, Array]]]
    ) -> list[Example]:
        """Those among the worst so far, and the median of a few early chunks.

        Each of `extras` gives more arrays of the context at a position, and the last one wins.
        """
        badness, indices = _badness(self._card, values), trial.chunk.indices
        ranked = np.argsort(-badness, kind="stable")
        ranks = {int(row): (-badness[row], indices[row]) for row in ranked[: len(_WORST)]}
        self._worst = sorted({*self._worst, *ranks.values()})[: len(_WORST)]
        offers = {row: False for row, rank in ranks.items() if rank in self._worst}
        if np.isin(_TYPICAL_FROM, indices).any():
            offers[int(ranked[np.isfinite(badness).sum() // 2])] = True
        examples = []
        for row, typical in offers.items():
            arrays = _arrays(trial, row)
            for extra in extras:
                arrays |= extra(row)
            kept = _with_fewer_pixels(arrays, trial.model.capabilities.stride)
            examples.append(Example(int(indices[row]), float(badness[row]), typical, kept))
        return examples


def choose_examples(
    offers: Sequence[Example], card: MetricCard, values: Array
) -> dict[str, Example]:
    defined = card.badness(values[~np.isnan(values)])
    median = float(np.median(defined)) if len(defined) else 0.0
    worst = sorted(offers, key=lambda offer: (-offer.badness, offer.index))
    typical = min(
        (offer for offer in offers if offer.typical),
        key=lambda offer: (abs(offer.badness - median), offer.index),
    )
    further = map(_with_small_frames, worst[1:])
    return dict(zip(_WORST, [worst[0], *further], strict=False)) | {"typical": typical}


def predicted_states(trial: Trial) -> Array | None:
    """One sample's states [C,K,S,D], which the reports draw together."""
    return trial.predicted.states


def with_more_arrays(
    kept: dict[str, Array], more: Mapping[str, Array], stride: int
) -> dict[str, Array]:
    """A kept example with further arrays, whose clips are cut down as its own were."""
    arrays = dict(kept)
    for key, array in more.items():
        if (true := kept.get(f"true_frames.{key.partition('.frames.')[2]}")) is not None:
            thinned = (array[:, :, ::thin, ::thin] for thin in range(1, max(array.shape)))
            small = next(clips for clips in thinned if clips.shape[2:] == true.shape[2:])
            array = _at_steps(small, kept["frame_steps"] // stride - 1)
        arrays[key] = array
    return arrays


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
        "scored": trial.scored if was_asked else None,
        "diverged": predicted.diverged,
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
            arrays[f"predicted_frames.{view.camera}"] = predicted.frames[view.camera][row]
            arrays[f"true_frames.{view.camera}"] = trial.true_frames[view.camera][row]
    return arrays


def _clips(arrays: dict[str, Array]) -> dict[str, Array]:
    return {key: a for key, a in arrays.items() if a.ndim == 5 and a.dtype == np.uint8}


def _with_small_frames(example: Example) -> Example:
    arrays = dict(example.arrays)
    for key, clip in _clips(example.arrays).items():
        thin = math.ceil(max(clip.shape[2:4]) / _FURTHER_SIDE)
        arrays[key] = np.ascontiguousarray(clip[:, :, ::thin, ::thin])
    return attrs.evolve(example, arrays=arrays)


def _with_fewer_pixels(arrays: dict[str, Array], stride: int) -> dict[str, Array]:
    """With copies of the clips [N,S,H,W,3] that are small enough, and with their `frame_steps`."""
    clips = _clips(arrays)
    if not clips:
        return arrays
    count, length, height, width = np.max([clip.shape[:4] for clip in clips.values()], axis=0)
    fitting = np.clip(_CLIP_PIXELS // (count * height * width), _FEWEST_STEPS, _MOST_STEPS)
    steps = np.unique(np.linspace(0, length - 1, fitting).round().astype(int))
    thin = math.ceil(math.sqrt(count * len(steps) * height * width / _CLIP_PIXELS))
    small = {key: _at_steps(clip[:, :, ::thin, ::thin], steps) for key, clip in clips.items()}
    return arrays | small | {"frame_steps": (steps + 1) * stride}


def _at_steps(clips: Array, steps: Array) -> Array:
    """A copy of `clips[N,S,H,W,3]` at these steps."""
    if clips.flags.c_contiguous:
        return clips.take(steps, axis=1)
    result = np.empty((len(clips), len(steps), *clips.shape[2:]), clips.dtype)
    # NumPy copies a whole row of one channel far more quickly than three bytes at a time.
    for (place, step), channel in itertools.product(enumerate(steps), range(3)):
        result[:, place, ..., channel] = clips[:, step, ..., channel]
    return result
