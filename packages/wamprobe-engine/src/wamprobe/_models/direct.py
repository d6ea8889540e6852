"""The predictor of a `DirectModel`."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from wamprobe_core import DirectModel, ModelCapabilities, Prediction, Setup, TaskSpec, UsageError
from wamprobe_core._api.chunk import Arrays
from wamprobe_core.plugin import Cost, Query, blame

from .base import BasePredictor, count_samples, named


class DirectPredictor(BasePredictor):
    """Hands each query over whole."""

    def __init__(
        self,
        model: DirectModel,
        task: TaskSpec,
        wanted: ModelCapabilities,
        model_id: str | None,
        samples: int,
    ) -> None:
        capabilities = named(model.declare(task, wanted), model_id)
        setup = Setup(
            task,
            capabilities,
            samples=count_samples(capabilities, samples),
            # Without actions, no other question can be put.
            answers_again=not model.stored and task.action_size > 0,
            answers_borrowed=model.answers_borrowed,
            encodes=callable(getattr(model, "encode", None)),
            sees_truth=not model.stored,
        )
        super().__init__(setup, model)

    def time(self, query: Query, rows: range) -> Cost:
        raise UsageError(f"model {self.id!r} runs nowhere, so it has no cost")

    def _answer(self, query: Query, one_batch: bool) -> Arrays:
        self.asked["read"] += query.names.size if self._model.stored else 0
        with blame(f"model {self.id!r}"):
            answer = attrs.asdict(self._model.answer(query, self.setup), recurse=False)
        return self._validator(query, range(query.names.size)).check(
            Prediction(**_rows(answer)), {}
        )


def _rows(value: Any) -> Any:
    """From the leading axes [C,K] to [N]."""
    if isinstance(value, Mapping):
        return {key: _rows(item) for key, item in value.items()}
    return value.reshape(-1, *value.shape[2:]) if isinstance(value, np.ndarray) else value
