"""Arrays that stay in their files, and are read a few rows at a time."""

import hashlib
import io
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wamprobe_core import Array, UsageError

from ._disk import blame_file, stamp

MAX_ROW_BYTES = 8 * 2**30
BLOCK_BYTES = 4 * 2**20


class Length(NamedTuple):
    """How many steps a clip or an array has, and its name for messages."""

    steps: int
    label: str


class StoredArray(ABC):
    """An array whose shape and type are known without reading its data."""

    uneven: tuple[Length, Length] | None = None
    """The shortest and the longest of its parts, if they were cut to one length."""

    def __init__(self, label: str, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        self.label = label
        self.shape = tuple(shape)
        self.dtype = dtype
        self.row_bytes = math.prod(self.shape[1:]) * dtype.itemsize
        if self.row_bytes > MAX_ROW_BYTES:
            raise UsageError(
                f"{label} takes {self.row_bytes / 2**30:,.0f} GiB per context, "
                f"and the limit is {MAX_ROW_BYTES // 2**30} GiB"
            )

    @abstractmethod
    def take(self, rows: Array) -> Array:
        """A copy of these entries of the first axis."""

    def whole(self) -> Array:
        """The whole array, which must be small."""
        return self.take(np.arange(self.shape[0]))

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Every row in order, a few at a time, with the number of the first."""
        step = max(1, BLOCK_BYTES // max(1, self.row_bytes))
        for start in range(0, self.shape[0], step):
            yield start, self.take(np.arange(start, min(start + step, self.shape[0])))

    def sha256(self) -> str:
        """The digest of the `.npy` file that would hold it, so the format does not matter."""
        header = io.BytesIO()
        fields = {"descr": self.dtype.str, "fortran_order": False, "shape": self.shape}
        np.lib.format.write_array_header_1_0(header, fields)
        digest = hashlib.sha256(header.getvalue())
        for _, block in self.blocks() if self.shape else [(0, self.whole())]:
            digest.update(block.tobytes())
        return digest.hexdigest()

    def close(self) -> None:  # noqa: B027
        """Close open files. They are opened again when needed."""


class FileArray(StoredArray):
    """One array in one file, which must not change while it is scored."""

    def __init__(self, path: Path, label: str, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        super().__init__(label, shape, dtype)
        self._path = path.absolute()
        self._stamp = stamp(self._path)

    @abstractmethod
    def _read(self, index: slice | tuple[()]) -> Array:
        """Read consecutive rows, or the whole array if `index` is `()`."""

    def take(self, rows: Array) -> Array:
        with blame_file(self.label):
            self._check_unchanged()
            return self._take(rows)

    def whole(self) -> Array:
        with blame_file(self.label):
            self._check_unchanged()
            return np.array(self._read(()), self.dtype)

    def _take(self, rows: Array) -> Array:
        result = np.empty((len(rows), *self.shape[1:]), self.dtype)
        order = np.argsort(rows)
        for run in np.split(order, np.flatnonzero(np.diff(rows[order]) != 1) + 1):
            result[run] = self._read(slice(int(rows[run[0]]), int(rows[run[-1]]) + 1))
        return result

    def _check_unchanged(self) -> None:
        if stamp(self._path) != self._stamp:
            raise UsageError(f"{self.label} changed while it was being scored")


class InMemory(StoredArray):
    """A small array, such as one of names."""

    def __init__(self, label: str, values: Array) -> None:
        super().__init__(label, values.shape, values.dtype)
        self._values = values

    def take(self, rows: Array) -> Array:
        return np.asarray(self._values[rows])

    def whole(self) -> Array:
        return self._values


class Indexed(StoredArray):
    """`array[:, *index]`, to add axes or to take one sample."""

    def __init__(self, array: StoredArray, *index: int | slice | None) -> None:
        self._array, self._index = array, (slice(None), *index)
        super().__init__(
            array.label, np.broadcast_to(0, array.shape)[self._index].shape, array.dtype
        )
        self.uneven = array.uneven

    def take(self, rows: Array) -> Array:
        return self._array.take(rows)[self._index]

    def close(self) -> None:
        self._array.close()


class Stacked(StoredArray):
    """One array from `parts[C][K]`, or with `by_branch` False from one part per context.

    With `per_step`, the parts may differ in the length of one axis, and are cut to the shortest.
    """

    def __init__(
        self, label: str, parts: list[list[StoredArray]], by_branch: bool, per_step: bool
    ) -> None:
        if len(counts := set(map(len, parts))) > 1:
            raise UsageError(f"the contexts in {label} differ in their branches: {sorted(counts)}")
        flat = [part for row in parts for part in row]
        first = flat[0]
        for part in flat:
            floats = (part.dtype.kind == "f") != (first.dtype.kind == "f") and per_step
            if len(part.shape) != len(first.shape) or floats:
                raise _unlike(part, first)
        shapes = np.array([part.shape for part in flat], int)
        varying = np.flatnonzero((shapes != shapes[0]).any(axis=0))
        if len(varying) > per_step:
            raise _unlike(next(part for part in flat if part.shape != first.shape), first)
        self._cut = tuple(slice(size) for size in shapes.min(axis=0).tolist())
        leading = (len(parts), len(parts[0])) if by_branch else (len(parts),)
        dtype = np.result_type(*{part.dtype for part in flat})
        super().__init__(label, (*leading, *(cut.stop for cut in self._cut)), dtype)
        self._parts = parts
        self._by_branch = by_branch
        if len(varying):
            lengths = [Length(part.shape[varying[0]], part.label) for part in flat]
            self.uneven = min(lengths), max(lengths)

    def take(self, rows: Array) -> Array:
        result = np.empty((len(rows), *self.shape[1:]), self.dtype)
        branches = result if self._by_branch else result[:, None]
        for position, row in enumerate(rows.tolist()):
            for branch, part in enumerate(self._parts[row]):
                branches[position, branch] = part.whole()[self._cut]
                part.close()
        return result


def lengths_of(array: StoredArray, steps: int) -> tuple[Length, Length]:
    """The shortest and the longest clip of an array whose axis of steps has the size `steps`."""
    if array.uneven and array.uneven[0].steps != steps:
        shortest, longest = array.uneven
        raise UsageError(f"{shortest.label} and {longest.label} differ in more than their length")
    return array.uneven or (Length(steps, array.label),) * 2


def _unlike(part: StoredArray, first: StoredArray) -> UsageError:
    return UsageError(
        f"{part.label} holds {part.dtype} of the shape {list(part.shape)}, and {first.label} "
        f"{first.dtype} of {list(first.shape)}; save every context alike"
    )
