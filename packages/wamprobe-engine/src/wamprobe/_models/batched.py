"""The predictor of a user's adapter, which sees batches of rows and nothing else."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from wamprobe_core import Array, Batch, Chunk, Prediction, PredictionError, Setup, WAMAdapter
from wamprobe_core._api.adapter import OUTPUTS
from wamprobe_core._api.chunk import Arrays
from wamprobe_core._base.arrays import read_only
from wamprobe_core.plugin import Cost, Query, blame, is_out_of_gpu_memory, release_gpu_memory

from .._base.devices import timed
from .base import BasePredictor, last_where
from .validation import MAX_MAGNITUDE, Validator, unusable_steps, zeroed

DEFAULT_ROWS = 64
"""Rows per call without `max_batch`: few enough that a slow model's work is saved often."""


class Call(NamedTuple):
    """One call to a model, as the question under which its answer is saved."""

    model: str
    purpose: str
    query: str
    rows: range


class BatchedPredictor(BasePredictor):
    """Splits each query into calls, and saves each call's answer for a resumed run."""

    _rows_that_fit = sys.maxsize
    """It is lowered whenever the GPU runs out of memory."""

    def encode(self, query: Query, inputs: Mapping[str, Array]) -> Array:
        clips = {name: clip.reshape(-1, *clip.shape[2:]) for name, clip in inputs.items()}

        def call(rows: range) -> Arrays:
            given = {name: read_only(clip[list(rows)]) for name, clip in clips.items()}
            batch = [make_batch(self.setup, query, rows)] if takes_batch(self._model.encode) else []
            latents = self._model.encode(given if len(given) > 1 else given.popitem()[1], *batch)
            latents = Validator(self.setup, query, rows).latents("encode() latents", latents)
            unusable = unusable_steps(latents)
            return {"latents": zeroed(latents, unusable) if unusable.any() else latents}

        latents = self._in_calls(query, "encode", call, one_batch=False)["latents"]
        return read_only(latents.reshape(*query.names.shape, *latents.shape[1:]))

    def cost(self, query: Query, latents: Array) -> Array:
        paths = np.ascontiguousarray(latents).reshape(-1, *latents.shape[2:])

        def call(rows: range) -> Arrays:
            batch = make_batch(self.setup, query, rows)
            costs = self._model.cost(read_only(paths[list(rows)]), batch)
            return {"costs": Validator(self.setup, query, rows).floats("cost() values", costs, {})}

        # One query is asked about both predicted and true futures, whose saved answers must differ.
        purpose = f"cost of {hashlib.sha256(paths.data).hexdigest()}"
        costs = self._in_calls(query, purpose, call, one_batch=False)["costs"]
        costs = costs.reshape(query.names.shape)
        return -last_where(~(np.abs(costs) <= MAX_MAGNITUDE), -costs)

    def time(self, query: Query, rows: range) -> Cost:
        batch = make_batch(self.setup, query, rows)
        self._asked[self.id, "predict"] += len(rows)
        with blame(f"model {self.id!r}"):
            return timed_prediction(self._model, batch)[1]

    def _answer(self, query: Query, one_batch: bool) -> Arrays:
        is_ensemble = self.capabilities.members > 1

        def call(rows: range) -> Arrays:
            batch, validator = (
                make_batch(self.setup, query, rows),
                Validator(self.setup, query, rows),
            )
            check = validator.check_members if is_ensemble else validator.check
            return check(self._model.predict(batch), batch.frames)

        if not is_ensemble:
            return self._in_calls(query, "predict", call, one_batch)
        answers = query.chunk.shared(_ensemble_answers, self.id)
        if query.key not in answers:
            answers[query.key] = self._in_calls(query, "predict", call, one_batch)
        return {name: array[:, query.sample] for name, array in answers[query.key].items()}

    def _in_calls(
        self, query: Query, purpose: str, call: Callable[[range], Arrays], one_batch: bool
    ) -> Arrays:
        total, branches = query.names.size, query.names.shape[1]
        self._asked[self.id, purpose.partition(" ")[0]] += total
        size = self.capabilities.max_batch or (total if one_batch else DEFAULT_ROWS)
        if size > branches:
            size -= size % branches
        parts = []
        for rows in _split(range(total), size):
            first = query.chunk.ids[rows.start // branches]
            question = Call(self.id, purpose, query.key, rows)
            with blame(f"model {self.id!r}, in the batch that starts at context {first},"):
                fit = functools.partial(self._fit, rows, call)
                parts.append(query.chunk.cache.remember(question, fit))
        return self._join(parts)

    def _fit(self, rows: range, call: Callable[[range], Arrays]) -> Arrays:
        """Make the call, in ever smaller parts while the GPU runs out of memory."""
        while True:
            size = min(len(rows), self._rows_that_fit)
            try:
                return self._join([call(part) for part in _split(rows, size)])
            except Exception as error:
                if size == 1 or not is_out_of_gpu_memory(error):
                    raise
            self._rows_that_fit = size // 2
            release_gpu_memory()

    def _join(self, parts: list[Arrays]) -> Arrays:
        if len(parts) == 1:
            return parts[0]
        for name in parts[0]:
            if len(shapes := {part[name].shape[1:] for part in parts}) > 1:
                raise PredictionError(
                    f"model {self.id!r} returned {name} of changing shapes: {sorted(shapes)}"
                )
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _ensemble_answers(_: Chunk, model_id: str) -> dict[str, Arrays]:
    """All members' answers by question, kept with the chunk so that one call serves them all."""
    return {}


def takes_batch(encode: Callable[..., Any]) -> bool:
    """Whether an encoder has a second parameter that is required or is named `batch`."""
    try:
        second = list(inspect.signature(encode).parameters.values())[1]
    except (IndexError, ValueError):
        return False
    is_required = second.default is second.empty and second.kind is second.POSITIONAL_OR_KEYWORD
    return is_required or second.name == "batch"


def timed_prediction(adapter: WAMAdapter, batch: Batch) -> tuple[Prediction, Cost]:
    """The model's answer and what it cost. A cost that the model reports itself wins."""
    prediction, cost = timed(
        lambda: adapter.predict(batch), lambda p: [getattr(p, name, None) for name in OUTPUTS]
    )
    return prediction, getattr(prediction, "cost", None) or cost


def make_batch(setup: Setup, query: Query, rows: range) -> Batch:
    """What the adapter sees. Row r is branch r % K of context r // K."""
    chunk, model, views = query.chunk, setup.capabilities, setup.views
    contexts = chunk.contexts
    context, branch = np.divmod(np.asarray(rows), query.names.shape[1])
    positions = context.tolist()
    optional: dict[str, Any] = {}
    if model.states or model.wants_state:
        optional["state"] = contexts.state[context]
    apart = model.history_spacing
    if model.history > 1:
        observations, actions = chunk.past(model.history_steps - 1)
        optional["past_observations"] = observations[context, ::apart]
        optional["past_actions"] = actions[context]
    if model.wants_goal_frames:
        optional["goal_frames"] = {
            view.camera: chunk.goal_frames(view, query.goal)[context] for view in views
        }
    return Batch(
        context_ids=[chunk.ids[row] for row in positions],
        action_names=query.names[context, branch].tolist(),
        actions=query.actions[context, branch],
        horizon=query.actions.shape[2],
        seeds=query.seeds[context],
        nfe=query.nfe or max(model.nfe, default=None),
        goal=query.goal[context],
        instructions=[contexts.instructions[row] for row in positions],
        observation=contexts.observation[context],
        proprio=contexts.proprio[context],
        frames={v.camera: chunk.history_frames(v, model.history, apart)[context] for v in views},
        **optional,
    )


def _split(rows: range, size: int) -> Iterator[range]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
