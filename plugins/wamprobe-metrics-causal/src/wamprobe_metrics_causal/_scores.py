"""A prediction's score against the truth, for one sample or several, and what noise leaves of it.

Axes: M samples, R redraws of the task's noise, C contexts, K branches, S steps, D columns.
"""

import functools
from collections.abc import Callable

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Futures, ModelCapabilities, Trial
from wamprobe_core.plugin import Noisy, Outputs, blame, derive_seeds

from ._groups import Groups, coordinates, distance, stacked, true_columns

REDRAWS = 8
"""How often a noisy task's futures are drawn again."""


@attrs.frozen(eq=False, slots=False)
class Target:
    """Something that a model predicts, such as a state group or the reward."""

    true: Array
    """[C,K,S,D]"""
    samples: Array
    """[M,C,K,S,D]"""
    redraws: Array | None
    """[R,C,K,S,D]: other true futures, if the task is noisy."""
    distance: Callable[[Array, Array], Array]
    model: ModelCapabilities

    @functools.cached_property
    def errors(self) -> Array:
        """[M,C,K,S]"""
        return self.distance(self.samples, self.true)

    @functools.cached_property
    def spread(self) -> Array:
        """[C,K,S]: the mean distance between two samples."""
        return self._spread(self.samples)

    @functools.cached_property
    def energy(self) -> Array:
        """[C,K,S]: the energy score. For one sample it is the plain error."""
        if len(self.samples) == 1:
            return np.asarray(self.errors[0])
        return np.asarray((self.errors.mean(axis=0) - self._credit(self.spread)).clip(min=0))

    @functools.cached_property
    def floor(self) -> Array:
        """[C,K,S]: the score of redrawn true futures, sampled or averaged as the model's are."""
        if self.redraws is None:
            return np.zeros(self.true.shape[:3])
        if len(self.samples) == 1 and not self.model.stochastic:  # It predicts the mean.
            return self.distance(self.redraws.mean(axis=0), self.true)
        error = self.distance(self.redraws, self.true).mean(axis=0)
        credit = self._credit(self._spread(self.redraws)) if len(self.samples) > 1 else 0
        return np.asarray(error - credit)

    def avoidable(self, baseline: Array) -> Array:
        """[C,K,S]: the part of a `baseline` prediction's error that is not noise.

        It is at least half the noise, since a share of less than that could not be measured.
        """
        if self.redraws is None:
            return self.distance(baseline, self.true)
        draws = np.concatenate([self.true[None], self.redraws])
        noise = self.distance((draws.sum(axis=0) - draws) / REDRAWS, draws).mean(axis=0)
        error = self.distance(baseline, draws).mean(axis=0)
        return np.asarray(np.maximum(error - noise, noise / 2))

    def _credit(self, spread: Array) -> Array:
        """Half the mean distance between two draws. Two draws of an ensemble may be one member.

        Without that, two members that err in opposite directions would have no error.
        """
        members = self.model.members
        return spread / 2 * (1 - 1 / members if members > 1 else 1)

    def _spread(self, draws: Array) -> Array:
        count = len(draws)
        sums = (self.distance(draws[i + 1 :], draws[i]).sum(axis=0) for i in range(count - 1))
        return np.asarray(2 * sum(sums) / (count * (count - 1)))


def sampled(trial: Trial) -> Outputs:
    """What is kept of each sample, as a metric's `per_sample`."""
    return Outputs(states=trial.predicted.states, rewards=trial.predicted.rewards)


def redraws(trial: Trial) -> list[Futures]:
    """The candidates' true futures under other noise; none on a deterministic task."""
    source: Trial = getattr(trial, "source", trial)  # Read positions cannot start a simulator.
    return source.chunk.shared(_redraws) if "noise" in trial.task.provides else []


def _redraws(chunk: Chunk) -> list[Futures]:
    with blame(f"task {chunk.task.spec.name!r}"):
        task, actions = chunk.task.using(Noisy), chunk.candidates.actions
        seeds = (derive_seeds(chunk.contexts.seeds, "redraw", draw) for draw in range(REDRAWS))
        return [task.redrawn(chunk.contexts, actions, each) for each in seeds]


def state_target(trial: Trial, groups: Groups) -> Target:
    """One group of any kind, or several position groups together."""
    samples, others = trial.shared(stacked_states)
    return Target(
        coordinates(trial.shared(true_columns), groups),
        coordinates(samples, groups),
        None if others is None else coordinates(others, groups),
        functools.partial(distance, groups[0]),
        trial.setup.capabilities,
    )


def stacked_states(trial: Trial) -> tuple[Array, Array | None]:
    """The model's samples [M,C,K,S,D], and the task's redraws [R,C,K,S,D] if it is noisy."""
    others = [Outputs(states=trial.setup.at_stride(each.states)) for each in redraws(trial)]
    samples = stacked([sample.states for sample in trial.gathered(sampled)])
    return samples, stacked([trial.until_end(each).states for each in others]) if others else None
