"""Models that answer whole queries."""

from abc import ABC, abstractmethod

from .adapter import ModelCapabilities, Prediction
from .chunk import Query
from .setup import Setup
from .spec import TaskSpec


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
