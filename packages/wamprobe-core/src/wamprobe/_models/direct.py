"""Models that answer whole queries, and their predictor."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from .._api.adapter import ModelCapabilities, Prediction
from .._api.chunk import Arrays, Query
from .._api.predictor import Predictor
from .._api.setup import Setup
from .._api.spec import TaskSpec
from .._base.devices import Cost
from .._base.errors import UsageError, blame
from .base import BasePredictor, named


class DirectModel(ABC):
    """A model that answers whole queries and may see the task.

    Reference models and stored predictions are of this kind. A user's model never is.
    """

    stored = False
    """Whether it holds predictions made elsewhere. It then answers only the task's own
    candidates, and is not taken to have seen the truth."""

    answers_borrowed = False
    """Whether it can answer for a task's borrowed actions, which have no true futures."""

    @abstractmethod
    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        """Its capabilities on this task. `wanted` has the outputs, stride and cameras in demand."""

    @abstractmethod
    def answer(self, query: Query, setup: Setup) -> Prediction:
        """Like `predict`, with the leading axes [C,K] in place of [N].

        Frames of uint8 are not copied, so it must not change them afterwards.
        """

    def make_predictor(
        self, task: TaskSpec, wanted: ModelCapabilities, model_id: str | None
    ) -> Predictor:
        """This model on one task. The model itself is left as it is."""
        setup = Setup(
            task,
            named(self.declare(task, wanted), model_id),
            # Without actions, no other question can be put.
            answers_again=not self.stored and task.action_size > 0,
            answers_borrowed=self.answers_borrowed,
            encodes=callable(getattr(self, "encode", None)),
            sees_truth=not self.stored,
        )
        return DirectPredictor(setup, self)


class DirectPredictor(BasePredictor):
    """Hands each query over whole."""

    def time(self, query: Query, rows: range) -> Cost:
        raise UsageError(f"model {self.id!r} runs nowhere, so it has no cost")

    def _answer(self, query: Query, one_batch: bool) -> Arrays:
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
