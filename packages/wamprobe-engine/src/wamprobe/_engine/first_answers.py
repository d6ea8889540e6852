"""Samples of each model's first answers, by which a continued run recognises the model.

They are taken from answers that the run needs anyway, so a fresh run asks nothing extra.
"""

import zlib

import attrs
import numpy as np

from wamprobe_core import Array
from wamprobe_core._api.chunk import Arrays

from .._models.batched import Call

_ROWS = 12
"""Calls are sampled until they hold this many rows, since the first row alone may be a no-op."""
_VALUES = 4096
ROUNDING = 1e-5
"""How far an answer may move on the same hardware, as a share of its largest value."""


@attrs.frozen(eq=False)
class AnswerSample:
    """Enough of the answer to one call to recognise it."""

    model: str
    rows: int
    values: dict[str, Array]
    """Some numbers [V] of each output."""
    checksum: int
    """The CRC of all its pixels, since a small object may fall between the sampled ones."""

    def gap(self, other: "AnswerSample") -> float:
        return max(relative_gap(self.values[name], other.values[name]) for name in other.values)

    def differs(self, other: "AnswerSample", tolerance: float) -> bool:
        other_pixels = self.checksum != other.checksum and tolerance <= ROUNDING
        return other_pixels or self.gap(other) > tolerance


@attrs.define(eq=False)
class FirstAnswers:
    """The first calls of one worker, which began with the chunk at `start`."""

    start: int
    samples: dict[str, dict[str, AnswerSample]] = attrs.field(factory=dict)
    """By the key of the plan's row that made the call, and then by the call's `repr`."""
    renderer: str | None = None
    """The OpenGL backend with which the worker drew, if any."""

    def add(self, row: str, question: object, answer: Arrays) -> None:
        if isinstance(question, Call) and question.purpose == "predict":
            samples = self.samples.setdefault(row, {})
            if sum(s.rows for s in samples.values() if s.model == question.model) < _ROWS:
                samples.setdefault(repr(question), sample_of(question, answer))


def sample_of(call: Call, answer: Arrays) -> AnswerSample:
    values, checksum = {}, 0
    for name, array in answer.items():
        # Steps of the golden ratio reach every channel. Equal steps might always hit the same one.
        spread = (np.arange(_VALUES) * 0.6180339887498949 % 1 * array.size).astype(int)
        values[name] = array.flatten() if array.size <= _VALUES else array.flat[spread]
        if array.dtype == np.uint8:
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return AnswerSample(call.model, len(call.rows), values, checksum)


def relative_gap(saved: Array, current: Array) -> float:
    """The largest difference, as a share of the largest value."""
    if saved.shape != current.shape:
        return np.inf
    difference = float(np.nan_to_num(np.abs(saved.astype(np.float64) - current)).max())
    return difference and difference / (float(np.nanmax(np.abs(saved))) or difference)
