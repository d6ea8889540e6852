"""What a worker notes as it goes, so that a resumed run can tell that nothing has changed.

The model is asked nothing for this: the samples come from answers that the run needs anyway.
"""

import contextlib
import os
import re
import sys
import zlib
from collections import Counter
from pathlib import Path

import attrs
import numpy as np

from wamprobe_core import Array
from wamprobe_core._api.chunk import Arrays
from wamprobe_core.plugin import digest

from .._base.credentials import may_be_credential
from .._base.plain import Plain
from .._base.sources import file_digest, library_versions, own_modules
from .._models.batched import Call

_ROWS = 12
"""A model's calls are sampled until they hold so many rows; the first alone may be a no-op."""
_VALUES = 4096
_PLACE = re.compile(
    r"(SLURM|PBS|LSB|SGE|RAY|OMP|MASTER|XDG|WAMPROBE|WANDB|PYTEST)_.*|(LOCAL_|NODE_)?RANK|HOSTNAME"
    r"|CUDA_VISIBLE_DEVICES|MUJOCO_EGL_DEVICE_ID|TMPDIR|DISPLAY|PATH"
)
"""Environment variables that say where a job runs, and change when it is queued again."""


@attrs.frozen(eq=False)
class Sample:
    """Enough of the answer to one call to recognise it."""

    model: str
    question: str
    values: dict[str, Array]
    """Some numbers [V] of each output."""
    checksum: int
    """Of all its pixels, since a small object may fall between the sampled ones."""


@attrs.frozen(kw_only=True, eq=False)
class Testimony(Plain):
    """What a worker had seen by the chunk that begins at `start`."""

    start: int
    samples: dict[str, list[Sample]] | None
    """The first calls, by the key of the row that made them. Only a first chunk has any."""
    modules: dict[str, tuple[str, str | None]]
    """The file and digest of each of the user's modules."""
    libraries: dict[str, str]
    variables: dict[str, str]
    """The digest of each environment variable that those modules name."""


class Witness:
    """Follows one worker through its chunks."""

    def __init__(self) -> None:
        self.row = ""
        """The key of the row that is being evaluated."""
        self._samples: dict[str, list[Sample]] | None = {}
        self._rows: Counter[tuple[str, str]] = Counter()
        self._modules: dict[str, tuple[str, str | None]] = {}
        self._variables: dict[str, str] = {}
        self._imported = 0

    def hear(self, question: object, answer: Arrays) -> None:
        if self._samples is None or not (
            isinstance(question, Call) and question.purpose == "predict"
        ):
            return
        if self._rows[self.row, question.model] < _ROWS:
            self._rows[self.row, question.model] += len(question.rows)
            self._samples.setdefault(self.row, []).append(sample_of(question, answer))

    def testify(self, start: int) -> Testimony | None:
        """None if there is nothing to add to what it said of earlier chunks."""
        if self._samples is None and self._imported == len(sys.modules):
            return None
        for name, file in own_modules().items():
            if name not in self._modules:
                self._modules[name] = os.path.abspath(file), file_digest(file)  # noqa: PTH100
                self._variables |= {name: variable_digest(name) for name in _variables_in(file)}
        return Testimony(
            start=start,
            samples=self._samples,
            modules=dict(self._modules),
            libraries=library_versions(),
            variables=dict(self._variables),
        )

    def close_chunk(self, start: int) -> Testimony | None:
        testimony = self.testify(start)
        self._samples, self._imported = None, len(sys.modules)
        return testimony


def variable_digest(name: str) -> str:
    value = os.environ.get(name)
    return "" if may_be_credential(name, "name") else digest(value)[:16]


def _variables_in(file: str) -> list[str]:
    with contextlib.suppress(OSError):
        source = Path(file).read_bytes()
        if b"environ" in source or b"getenv" in source:
            quoted = rb"""["']([A-Z][A-Z0-9_]*)["']|env(?:iron(?:\.get)?)?[(\[]["'](\w+)"""
            names = (b"".join(found).decode() for found in re.findall(quoted, source))
            return [name for name in names if not _PLACE.fullmatch(name)]
    return []


def sample_of(call: Call, answer: Arrays) -> Sample:
    values, checksum = {}, 0
    for name, array in answer.items():
        # Irrational steps fall on every row, step and channel alike, where even ones may not.
        spread = (np.arange(_VALUES) * 0.6180339887498949 % 1 * array.size).astype(int)
        values[name] = array.flatten() if array.size <= _VALUES else array.flat[spread]
        if array.dtype == np.uint8:
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return Sample(call.model, repr(call), values, checksum)
