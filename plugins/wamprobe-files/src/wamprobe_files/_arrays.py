"""Arrays that stay in their files, and are read a few rows at a time."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wamprobe_core import Array, UsageError

from ._disk import blame_file, npy_header, stamp

MAX_ROW_BYTES = 8 * 2**30
BLOCK_BYTES = 4 * 2**20


class Length(NamedTuple):
    """How many steps a clip or an array has, and its name for messages."""

    steps: int
    label: str


class StoredArray(ABC):
    """An array whose shape and type are known without reading its data."""

    ids: Sequence[str] | None = None
    """The context of each row, if the files say."""
    uneven: tuple[Length, Length] | None = None
    """The shortest and the longest of its parts, if they were cut to one length."""
    is_decoded = False
    """Whether it is made of clips, of which only the scored frames are ever in memory."""

    def __init__(self, label: str, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        self.label, self.shape, self.dtype = label, tuple(shape), dtype
        self.row_bytes = math.prod(self.shape[1:]) * dtype.itemsize
        if self.row_bytes > MAX_ROW_BYTES and not self.is_decoded:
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

    def blocks(self) -> Iterator[Array]:
        """Every row in order, a few at a time."""
        step = max(1, BLOCK_BYTES // max(1, self.row_bytes))
        for start in range(0, self.shape[0], step):
            yield self.take(np.arange(start, min(start + step, self.shape[0])))

    def indexed(self, *index: int | slice | None) -> "StoredArray":
        """`self[:, *index]`, to add axes or to take one sample."""
        return ArrayView(self, itemgetter((slice(None), *index)))

    def lengths(self) -> tuple[Length, Length]:
        """The shortest and the longest clip of an array [C,K,T,...]."""
        shortest, longest = self.uneven or (Length(self.shape[2], self.label),) * 2
        if shortest.steps != self.shape[2]:
            raise UsageError(f"{shortest.label} and {longest.label} differ in more than length")
        return shortest, longest

    def sha256(self) -> str:
        """The digest of the `.npy` file that would hold it, so the format does not matter."""
        digest = hashlib.sha256(npy_header(self.shape, self.dtype))
        for block in self.blocks() if self.shape else [self.whole()]:
            digest.update(block.tobytes())
        return digest.hexdigest()

    def check_shape(self, axes: Sequence[str], sizes: Mapping[str, int]) -> None:
        """Require numbers on these named axes, of which some have `sizes`. "..." allows more."""
        if self.dtype.kind not in "fiub":
            hint = "; convert bfloat16 to float32 first" if self.dtype.str == "|V2" else ""
            raise UsageError(f"{self.label} has the type {self.dtype}; expected real numbers{hint}")
        shape, hint = self.shape, ""
        has_axes = len(shape) >= len(axes) - 1 if "..." in axes else len(shape) == len(axes)
        if has_axes and all(0 < n == sizes.get(a, n) for a, n in zip(axes, shape, strict=False)):
            return
        if sizes.get("branches", 1) > 1 and shape[:1] == (sizes["contexts"] * sizes["branches"],):
            hint = ". Reshape its rows so that contexts and branches each have an axis"
        elif "steps" in axes and "..." not in axes and len(shape) == len(axes) + 1:
            hint = ". If its third axis holds samples, pass --samples"
        wanted = ", ".join(f"{axis}: {sizes[axis]}" if axis in sizes else axis for axis in axes)
        raise self.wrong_shape(f"[{wanted}]{hint}")

    def wrong_shape(self, expected: str) -> UsageError:
        return UsageError(f"{self.label} has the shape {list(self.shape)}; expected {expected}")


class FileArray(StoredArray):
    """One array in one file, which must not change while it is scored."""

    def __init__(self, path: Path, label: str, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        super().__init__(label, shape, dtype)
        self._path, self._stamp = path.absolute(), stamp(path)

    @abstractmethod
    def _read(self, rows: Any) -> Array:
        """`array[rows]`, where `()` gives the whole array."""

    def take(self, rows: Array) -> Array:
        """Read each run of consecutive rows as one slice."""
        result = np.empty((len(rows), *self.shape[1:]), self.dtype)
        order = np.argsort(rows)
        for run in np.split(order, np.flatnonzero(np.diff(rows[order]) != 1) + 1):
            result[run] = self._checked_read(slice(int(rows[run[0]]), int(rows[run[-1]]) + 1))
        return result

    def whole(self) -> Array:
        return np.array(self._checked_read(()), self.dtype)

    def _checked_read(self, rows: Any) -> Array:
        with blame_file(self.label):
            if stamp(self._path) != self._stamp:
                raise UsageError(f"{self.label} changed while it was being scored")
            return self._read(rows)


class InMemory(StoredArray):
    """A small array, such as one of names."""

    def __init__(self, label: str, values: Array) -> None:
        super().__init__(label, values.shape, values.dtype)
        self._values = values

    def take(self, rows: Array) -> Array:
        return np.asarray(self._values[rows])

    def whole(self) -> Array:
        return self._values


class ArrayView(StoredArray):
    """`array[rows]`, with its later axes picked or moved by `change`, which must not copy."""

    def __init__(
        self, array: StoredArray, change: Callable[[Array], Array], rows: Array | None = None
    ) -> None:
        shape = array.shape if rows is None else (len(rows), *array.shape[1:])
        super().__init__(array.label, change(np.broadcast_to(0, shape)).shape, array.dtype)
        self._array, self._change, self._rows = array, change, rows
        self.ids, self.uneven = array.ids if rows is None else None, array.uneven

    def take(self, rows: Array) -> Array:
        return self._change(self._array.take(rows if self._rows is None else self._rows[rows]))


class Stacked(StoredArray):
    """One array from each context's parts, which are its branches if `by_branch`.

    With `per_step`, the parts may differ in the length of one axis, and are cut to the shortest.
    """

    def __init__(
        self, label: str, parts: dict[str, list[StoredArray]], by_branch: bool, per_step: bool
    ) -> None:
        self.ids, self._parts = list(parts), list(parts.values())
        first, *others = flat = [part for row in self._parts for part in row]
        varying: set[int] = set()
        for part in others:
            pairs = enumerate(zip(part.shape, first.shape, strict=False))
            varying |= {axis for axis, (ours, theirs) in pairs if ours != theirs}
            mixes_floats = per_step and (part.dtype.kind == "f") != (first.dtype.kind == "f")
            if len(part.shape) != len(first.shape) or len(varying) > per_step or mixes_floats:
                raise UsageError(
                    f"{part.label} holds {part.dtype} of the shape {list(part.shape)}, and "
                    f"{first.label} {first.dtype} of {list(first.shape)}; save every context alike"
                )
        shape = np.min([part.shape for part in flat], axis=0).tolist()
        self._cut = tuple(map(slice, shape))
        leading = (len(parts), len(self._parts[0])) if by_branch else (len(parts),)
        super().__init__(label, (*leading, *shape), np.result_type(*{p.dtype for p in flat}))
        for axis in varying:
            lengths = [Length(part.shape[axis], part.label) for part in flat]
            self.uneven = min(lengths), max(lengths)

    def take(self, rows: Array) -> Array:
        parts = [part.whole()[self._cut] for row in rows.tolist() for part in self._parts[row]]
        return np.array(parts, self.dtype).reshape(len(rows), *self.shape[1:])
