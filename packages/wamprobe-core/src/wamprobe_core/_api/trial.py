"""One model on one chunk, and the shared work that metrics and diagnoses may declare on it."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import attrs
import numpy as np

from .._base.arrays import Array
from .._base.errors import PredictionError
from .chunk import Chunk, Query
from .memo import Memo
from .predictor import Outputs, Predictor
from .task import before_end, hold_last

T = TypeVar("T")


@attrs.frozen
class Need(Generic[T]):
    """Costly work on a `Trial`, such as a prediction, a probe or an episode.

    A metric or diagnosis lists its needs. Core does each once per trial, and only if it is listed.
    """

    work: Callable[..., T]
    """A function of the trial, followed by `arguments`."""
    arguments: tuple[Hashable, ...] = ()
    probe: bool = False
    """Whether it asks the model again, and so is done on the first contexts only."""
    sees_change: Callable[["Trial"], bool] | None = None
    """If given, the probe by default stops after the first few contexts unless this is true."""

    def __call__(self, trial: "Trial") -> T:
        return trial.shared(self.work, *self.arguments)


class Trial(Memo):
    """One model on one chunk, with the truth subsampled to its stride (S steps)."""

    def __init__(
        self,
        model: Predictor,
        chunk: Chunk,
        sample: int = 0,
        nfe: int | None = None,
        policies: tuple[Predictor, ...] = (),
    ) -> None:
        super().__init__()
        self.policies = policies
        """The run's `Evaluation.policies`, set up for the task."""
        self.model = model
        self.chunk = chunk
        self.setup = model.setup
        self.task = model.setup.task
        self.sample = sample
        # An ensemble gives all its members in one answer, so they share their seeds.
        drawn = sample if model.capabilities.members == 1 else 0
        query = chunk.query(drawn, nfe if model.capabilities.nfe else None)
        self.query = attrs.evolve(query, sample=sample)
        self.later_samples: Mapping[Callable[[Trial], Any], Sequence[Any]] = {}
        """The results of each metric's `per_sample` on the model's other samples."""

    def has(self, need: Need[Any]) -> bool:
        """Whether this work has been done, because something in the run needs it."""
        return self.holds(need.work, *need.arguments)

    def gathered(self, per_sample: Callable[["Trial"], T]) -> list[T]:
        """The result of a metric's `per_sample` on each of the model's samples."""
        return [self.shared(per_sample), *self.later_samples.get(per_sample, ())]

    @property
    def answer(self) -> Outputs:
        """The model's answer to the task's own candidates, as it gave it."""
        return PREDICTION(self)

    @property
    def predicted(self) -> Outputs:
        """The answer as it is scored: up to the true end of each branch."""
        return self.shared(_prediction_until_end)

    @functools.cached_property
    def scored(self) -> Array:
        """[C,K,S]: false for the steps after the true end of the episode."""
        if "terminated" not in self.task.provides or self.chunk.truth.terminated is None:
            contexts, branches, steps = self.query.actions.shape[:3]
            return np.ones((contexts, branches, steps // self.setup.capabilities.stride), bool)
        return self.setup.at_stride(before_end(self.chunk.truth.terminated))

    def until_end(self, outputs: Outputs) -> Outputs:
        """`outputs` held at each branch's last scored step, with no reward after it."""
        if self.scored.all():
            return outputs
        held = outputs.map_steps(lambda array: hold_last(array, self.scored))
        rewards = None if outputs.rewards is None else outputs.rewards * self.scored
        held = attrs.evolve(held, rewards=rewards)
        if held.states is not None:
            # Groups that the model does not predict stay NaN.
            true = np.where(np.isnan(held.states), np.nan, self.true_states)
            held = attrs.evolve(held, states=self._where_scored(held.states, true))
        frames = self.true_frames if set(self.setup.views) <= set(self.chunk.views) else held.frames
        frames = {
            name: self._where_scored(clip, frames[name]) for name, clip in held.frames.items()
        }
        return attrs.evolve(held, frames=frames)

    def _where_scored(self, values: Array, otherwise: Array) -> Array:
        """`values`, but `otherwise` on branches that end before their first scored step."""
        if (has_step := self.scored[:, :, 0]).all():
            return values
        return np.where(
            has_step.reshape(has_step.shape + (1,) * (values.ndim - 2)), values, otherwise
        )

    def ask(self, **changes: Any) -> Outputs:
        """Ask again with some fields of the `Query` changed."""
        query: Query = attrs.evolve(self.query, **changes)
        return self.model.ask(query)

    @property
    def true_states(self) -> Array:
        """[C,K,S,D]"""
        return hold_last(self.setup.at_stride(self.chunk.truth.states), self.scored)

    @property
    def true_frames(self) -> dict[str, Array]:
        """[C,K,S,H,W,3] for each of the model's cameras, at its size."""
        return self.shared(_true_frames)

    @functools.cached_property
    def encoded_truth(self) -> Array:
        """[C,K,S,...]: the model's own encoding of the true frames, or stored true latents."""
        if self.setup.encodes or self.chunk.truth.latents is None:
            return self.model.encode(self.query, self.setup.encoder_inputs(self.chunk.truth))
        return self.setup.at_stride(self.chunk.truth.latents)

    @functools.cached_property
    def true_latents(self) -> Array:
        """The `encoded_truth` as it is scored: up to the true end of each branch."""
        latents = self.encoded_truth
        assert self.predicted.latents is not None
        if latents.shape != self.predicted.latents.shape:
            raise PredictionError(
                f"model {self.model.id!r} predicts latents of shape "
                f"{list(self.predicted.latents.shape[2:])} per branch, but those of the true "
                f"future have the shape {list(latents.shape[2:])}"
            )
        return self._where_scored(hold_last(latents, self.scored), self.predicted.latents)

    @functools.cached_property
    def scores(self) -> Array:
        """[C,K], for metrics that require `ranking`. The true ends of the episodes play no part."""
        return self.score(self.answer)

    def score(self, outputs: Outputs) -> Array:
        """The model's scores [C,K] of any answer, such as one that is cut short."""
        return self.model.scores(self.query, outputs)


def _prediction_until_end(trial: Trial) -> Outputs:
    return trial.until_end(trial.answer)


def _true_frames(trial: Trial) -> dict[str, Array]:
    frames = trial.chunk.truth.frames
    return {view.camera: hold_last(frames[view], trial.scored) for view in trial.setup.views}


PREDICTION = Need(Trial.ask)
"""The plain prediction, which a metric or diagnosis needs unless it says otherwise."""
