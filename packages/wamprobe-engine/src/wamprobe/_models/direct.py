"""The predictor of a `DirectModel`."""

import numpy as np

from wamprobe_core import UsageError
from wamprobe_core._api.chunk import Arrays
from wamprobe_core.plugin import Cost, Query, blame

from .base import BasePredictor
from .validation import Validator, map_outputs


class DirectPredictor(BasePredictor):
    """Hands each query over whole."""

    def time(self, query: Query, rows: range) -> Cost:
        raise UsageError(f"model {self.id!r} runs nowhere, so it has no cost")

    def _answer(self, query: Query, one_batch: bool) -> Arrays:
        self._asked[self.id, "read"] += query.names.size if self._model.stored else 0
        with blame(f"model {self.id!r}"):
            answer = self._model.answer(query, self.setup)
            rows = map_outputs(lambda _, x: np.reshape(x, (-1, *np.shape(x)[2:])), answer)
        return Validator(self.setup, query, range(query.names.size)).check(rows, {})
