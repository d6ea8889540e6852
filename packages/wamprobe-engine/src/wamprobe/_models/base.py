"""What the batched and the direct predictor share: validation, the task's layout and scoring."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Setup, UsageError
from wamprobe_core._api.chunk import Arrays
from wamprobe_core._base.arrays import read_only
from wamprobe_core.plugin import Outputs, Query, Scoring, before_end, blame, hold_last

from .stand_in import StandIn
from .validation import MAX_MAGNITUDE, check_fit


class BasePredictor:
    """A subclass says how to `_answer` a query."""

    def __init__(self, model: Any, setup: Setup, model_id: str | None, samples: int) -> None:
        """`model_id` replaces the model's own. A stochastic model is asked `samples` times."""
        declared = setup.capabilities
        self.id = model_id or declared.model_id
        self.capabilities = attrs.evolve(declared, model_id=self.id)
        drawn = samples if declared.stochastic and declared.members == 1 else declared.members
        self.setup = attrs.evolve(setup, capabilities=self.capabilities, samples=drawn)
        check_fit(self.setup)
        self._model = model
        self._asked: Counter[tuple[str, str]] = Counter()

    def begin_dry_run(self, counts: Counter[tuple[str, str]]) -> None:
        """From now on, add the rows that it is given to `counts`, by its id and the method."""
        self._asked = counts
        if self.setup.placement:  # A user's model must be asked nothing.
            self._model = StandIn(self.setup)

    def ask(self, query: Query, *, one_batch: bool = False) -> Outputs:
        if self.capabilities.outputs == ("actions",):
            query = attrs.evolve(query, actions=query.actions[:, :1], names=query.names[:, :1])
        if self.setup.task.discrete_actions and not self.setup.task.allows(query.actions):
            raise ValueError(f"model {self.id!r} was to be sent an action that does not exist")
        return self._outputs(query, self._answer(query, one_batch))

    def encode(self, query: Query, inputs: Mapping[str, Array]) -> Array:
        raise UsageError(f"model {self.id!r} has no encode()")

    def cost(self, query: Query, latents: Array) -> Array:
        raise UsageError(f"model {self.id!r} has no cost() of latents")

    def scores(self, query: Query, outputs: Outputs) -> Array:
        scores = self._scores(query, outputs)
        unusable = ~(np.abs(scores) <= MAX_MAGNITUDE)
        if outputs.diverged is not None:
            unusable |= outputs.diverged[:, :, -1]
        return last_where(unusable, scores)

    def _scores(self, query: Query, outputs: Outputs) -> Array:
        if outputs.scores is not None:
            return outputs.scores
        kept = None if outputs.terminated is None else before_end(outputs.terminated)
        if outputs.rewards is not None:
            return np.asarray(outputs.rewards.sum(axis=2, where=True if kept is None else kept))
        if self.setup.costs:
            assert outputs.latents is not None
            return -self.cost(query, outputs.latents)
        assert outputs.states is not None
        states = outputs.states if kept is None else hold_last(outputs.states, kept)
        with blame(f"the scorer of task {self.setup.task.name!r}"):
            return query.chunk.task.using(Scoring).score(states, query.goal)

    def provenance(self) -> Mapping[str, Any]:
        with blame(f"the provenance of model {self.id!r}"):
            declared = getattr(self._model, "provenance", None) or {}
            return dict(declared() if callable(declared) else declared)

    def _answer(self, query: Query, one_batch: bool) -> Arrays:
        """Validated arrays [N,...] by output name."""
        raise NotImplementedError

    def _outputs(self, query: Query, arrays: Arrays) -> Outputs:
        shaped = {n: a.reshape(*query.names.shape, *a.shape[1:]) for n, a in arrays.items()}
        frames = {
            name.removeprefix("frames."): read_only(shaped.pop(name))
            for name in list(shaped)
            if name.startswith("frames.")
        }
        if "states" in shaped and (declared := self.capabilities.state_groups):
            given, task = shaped["states"], self.setup.task
            columns = task.columns(self.setup.groups)
            if declared == "observation":
                given = query.chunk.task.state_from_observation(given)[..., columns]
            shaped["states"] = np.full((*given.shape[:3], task.state_size), np.nan)
            shaped["states"][..., columns] = given
        if not shaped["diverged"].any():
            del shaped["diverged"]
        elif "states" in shaped and query.chunk.contexts.state.size:
            replaced = shaped["diverged"][..., None] & ~np.isnan(shaped["states"])
            start = query.chunk.contexts.state[:, None, None]
            shaped["states"] = np.where(replaced, start, shaped["states"])
        if "scores" in shaped and "diverged" in shaped:
            shaped["scores"] = last_where(shaped["diverged"][:, :, -1], shaped["scores"])
        if "terminated" in shaped:
            shaped["terminated"] = np.logical_or.accumulate(shaped["terminated"] > 0.5, axis=2)
        return Outputs(frames=frames, **shaped)


def last_where(unusable: Array, scores: Array) -> Array:
    """`scores[C,K]` in which the `unusable[C,K]` branches tie for the last place."""
    if not unusable.any():
        return scores
    lowest = np.where(unusable, 0, scores).min(axis=1, keepdims=True)
    return np.where(unusable, 2 * np.minimum(lowest, 0) - 1, scores)
