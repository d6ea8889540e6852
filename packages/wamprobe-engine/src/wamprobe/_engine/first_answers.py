"""Samples of each model's first answers, by which a continued run recognises the model.

They are taken from answers that the run needs anyway, so a fresh run asks nothing extra.
"""

import zlib
from collections import Counter

import attrs
import numpy as np

from wamprobe_core import Array
from wamprobe_core._api.chunk import Arrays

from .._base.plain import Plain
from .._models.batched import Call

_ROWS = 12
"""Calls are sampled until they hold this many rows, since the first row alone may be a no-op."""
_VALUES = 4096


@attrs.frozen(eq=False)
class AnswerSample:
    """Enough of the answer to one call to recognise it."""

    model: str
    question: str
    values: dict[str, Array]
    """Some numbers [V] of each output."""
    checksum: int
    """The CRC of all its pixels, since a small object may fall between the sampled ones."""


@attrs.define(eq=False)
class FirstAnswers(Plain):
    """The first calls of one worker, which began with the chunk at `start`."""

    start: int
    samples: dict[str, list[AnswerSample]] = attrs.field(factory=dict)
    """By the key of the plan's row that made the call."""
    rows: Counter[str] = attrs.field(factory=Counter)
    renderer: str | None = None
    """The OpenGL backend with which the worker drew, if any."""

    def add(self, row: str, question: object, answer: Arrays) -> None:
        if isinstance(question, Call) and question.purpose == "predict":
            asker = f"{row} {question.model}"
            if self.rows[asker] < _ROWS:
                self.rows[asker] += len(question.rows)
                self.samples.setdefault(row, []).append(sample_of(question, answer))


def sample_of(call: Call, answer: Arrays) -> AnswerSample:
    values, checksum = {}, 0
    for name, array in answer.items():
        # Irrational steps fall on every row, step and channel alike, where even ones may not.
        spread = (np.arange(_VALUES) * 0.6180339887498949 % 1 * array.size).astype(int)
        values[name] = array.flatten() if array.size <= _VALUES else array.flat[spread]
        if array.dtype == np.uint8:
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return AnswerSample(call.model, repr(call), values, checksum)
