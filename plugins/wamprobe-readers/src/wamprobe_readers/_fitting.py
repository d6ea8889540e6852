"""Fits a read-out once for each model's latents or each task's view, and measures its floor."""

import functools
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Setup, StateGroup, Task, Trial, View
from wamprobe_core.plugin import MIN_SAMPLES, AnswerCache, Predictor

from . import _ridge, _training_set
from ._training_set import TrainingSet

Readout = Callable[[Array], Array]
"""States [C,K,S,D] from inputs [C,K,S,...]."""
Fit = Callable[[TrainingSet, TrainingSet], Readout]
"""Fits a read-out to a training set, given a validation set."""

_LATENT_FOLDS, _FRAME_FOLDS = 4, 2
_LATENT_BYTES = 32 * 2**20
_FITTED: WeakKeyDictionary[Any, dict[View | None, "Fitted"]] = WeakKeyDictionary()


@attrs.frozen(eq=False)
class Fitted:
    readouts: Sequence[Readout]
    """One for each fold of a recording, or else one."""
    folds: Array | None
    """The fold of each context of a recording."""
    floors: dict[str, float]
    """By group, the mean error on true futures that the read-out was not fitted to.

    It is empty, and every state is read as zero, if a recording has too few episodes.
    """
    separations: dict[str, float]
    """By group, the mean distance between the ends of two of those futures."""

    def read(self, chunk: Chunk, inputs: Array) -> Array:
        """States [C,K,S,D] from the `inputs[C,K,S,...]` of a chunk's contexts."""
        folds = np.zeros(len(chunk), int) if self.folds is None else self.folds[chunk.indices]
        each = zip(folds, inputs, strict=True)
        return np.concatenate([self.readouts[fold](own[None]) for fold, own in each])


def reads_latents(setup: Setup) -> bool:
    return not setup.lacks(["latents"])


def distance(states: Array, others: Array, group: StateGroup) -> Array:
    """[...] between `states[...,D]` in one group, whose points count as their root mean square."""
    apart = states[..., list(group.indices)] - others[..., list(group.indices)]
    return np.asarray(np.sqrt(np.square(apart).sum(axis=-1) / group.points))


def fitted(trial: Trial) -> Fitted:
    """The read-out for this trial's model."""
    task, cache, setup = trial.chunk.task, trial.chunk.cache, trial.setup
    view = None if reads_latents(setup) else setup.views[0]
    known = _FITTED.setdefault(task if view else trial.model, {})
    if view in known:
        return known[view]
    if task.spec.recorded and len(np.unique(_training_set.units(task))) < MIN_SAMPLES:
        size = task.spec.state_size
        known[view] = Fitted([lambda inputs: np.zeros((*inputs.shape[:3], size))], None, {}, {})
    else:
        cache.note("fitting the reader `read`")
        known[view] = (
            _fit_frames(task, view, cache) if view else _fit_latents(task, trial.model, cache)
        )
    return known[view]


def _fit_latents(task: Task, model: Predictor, cache: AnswerCache) -> Fitted:
    setup, stride = model.setup, model.capabilities.stride

    def see(chunk: Chunk) -> Array:
        if not setup.encodes and chunk.truth.latents is not None:
            return _ridge.flattened(chunk.truth.latents[:, :, stride - 1 :: stride])
        inputs, parts = setup.encoder_inputs(chunk.truth), []
        rows = np.arange(1)  # One context shows how many fit in memory.
        while len(rows):
            given = {name: array[rows] for name, array in inputs.items()}
            latents = model.encode(chunk.select(rows).query(), given)
            parts.append(_ridge.flattened(latents))
            rows = np.arange(rows[-1] + 1, len(chunk))[: 1 + _LATENT_BYTES // latents[0].nbytes]
        return np.concatenate(parts)

    data = _training_set.gather(
        task, setup.views if setup.encodes_frames else (), stride, see, cache
    )
    columns = task.spec.columns()
    return _cross_fit(task, data, functools.partial(_ridge.fit, columns=columns), _LATENT_FOLDS)


def _fit_frames(task: Task, view: View, cache: AnswerCache) -> Fitted:
    from . import _network

    data = _training_set.gather(
        task, [view], view.stride, lambda chunk: _network.shrunk(chunk.truth.frames[view]), cache
    )
    columns = task.spec.columns()

    def fit(train: TrainingSet, check: TrainingSet) -> Readout:
        settings = ["read-out", _network.VERSION, _network.STEPS, columns]
        weights = cache.fetch(settings, train.rows(), lambda: _network.train(train, columns))
        return _network.FrameReadout(weights)

    return _cross_fit(task, data, fit, _FRAME_FOLDS)


def _cross_fit(task: Task, data: TrainingSet, fit: Fit, count: int) -> Fitted:
    if task.spec.recorded:
        folds = _training_set.units(task) % count
        own = [data.units % count == fold for fold in range(count)]
        readouts = [fit(*data.select(~rows).split()) for rows in own]
        unseen = [data.select(rows) for rows in own]
    else:
        train, check = data.split()
        folds, readouts, unseen = None, [fit(train, check)], [check]
    pairs = [(read, part) for read, part in zip(readouts, unseen, strict=True) if len(part.units)]
    read = np.concatenate([readout(part.inputs) for readout, part in pairs])
    true = np.concatenate([part.states for _, part in pairs])
    groups = task.spec.position_groups
    return Fitted(
        readouts,
        folds,
        floors={group.name: float(distance(read, true, group).mean()) for group in groups},
        separations={group.name: _separation(data.states, group) for group in groups},
    )


def _separation(states: Array, group: StateGroup) -> float:
    """The mean distance between branch ends, or with a single branch how far the group moves."""
    if states.shape[1] == 1:
        return float(distance(states[:, 0, -1], states[:, 0, 0], group).mean())
    first, second = np.triu_indices(states.shape[1], 1)
    return float(distance(states[:, first, -1], states[:, second, -1], group).mean())
