"""NumPy's `.npy` files and `.npz` archives. Nothing is unpickled."""

import contextlib
import hashlib
import io
import math
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from wamprobe_core import Array, UsageError

from ._arrays import FileArray
from ._disk import blame_file, kept_open

_MAX_DEFLATE_RATIO = 1100  # The format cannot pass 1032.


class NpyArray(FileArray):
    """A `.npy` file, or a member of an archive.

    NumPy maps neither archives nor part of a compressed stream, and `numpy.load` would hold a
    member whole. Each map is dropped after one read, so its pages do not count as memory in use.
    """

    def __init__(self, path: Path, member: zipfile.ZipInfo | None = None) -> None:
        label = f"{path} ({member.filename.removesuffix('.npy')})" if member else str(path)
        self._member = member
        self._compressed = member is not None and member.compress_type != zipfile.ZIP_STORED
        self._stream: IO[bytes] | None = None
        self._rewound = 0
        with blame_file(label):
            self._size = _checked_size(path, member, label)
            archive = kept_open(zipfile.ZipFile, path) if member else None
            with archive.open(member.filename) if archive and member else path.open("rb") as stream:
                # Opening a member leaves the archive's file at the start of the member's bytes.
                file = archive.fp if archive and not self._compressed else None
                self._offset = file.tell() if file else 0
                shape, self._fortran, dtype = _read_header(stream)
                self._header_size = stream.tell()
        _check_header(label, shape, dtype, self._size - self._header_size)
        super().__init__(path, label, shape, dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_stream": None, "_rewound": 0}

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream, self._rewound = None, 0

    def sha256(self) -> str:
        """The digest of the stored bytes. Reading them verifies an archive's checksum."""
        with blame_file(self.label), self._open() as file:
            return hashlib.file_digest(cast(io.BufferedIOBase, file), "sha256").hexdigest()

    def _take(self, rows: Array) -> Array:
        return super()._take(rows) if self._compressed else np.asarray(self._mapped()[rows])

    def _read(self, index: slice | tuple[()]) -> Array:
        if not isinstance(index, slice):
            with self._open() as file:
                return np.lib.format.read_array(file, allow_pickle=False)
        start = self._header_size + index.start * self.row_bytes
        stream = self._stream = self._stream or self._open()
        self._rewound += stream.tell() if start < stream.tell() else 0
        # Seeking back restarts a compressed stream, so after too much of that, unpack it once.
        if self._fortran or self._rewound > 2 * self._size:
            return self._mapped()[index]
        stream.seek(start)
        data = stream.read((index.stop - index.start) * self.row_bytes)
        return np.frombuffer(data, self.dtype).reshape(index.stop - index.start, *self.shape[1:])

    def _open(self) -> IO[bytes]:
        if self._member is None:
            return self._path.open("rb")
        return kept_open(zipfile.ZipFile, self._path).open(self._member.filename)

    def _mapped(self) -> Array:
        """The whole array. A compressed one is first unpacked into a temporary file."""
        if isinstance(self._stream, zipfile.ZipExtFile):
            with contextlib.closing(self._stream), self._open() as source:
                self._stream = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
                shutil.copyfileobj(source, self._stream)
                self._stream.flush()
        offset, file = self._offset + self._header_size, self._stream or self._path
        return np.memmap(file, self.dtype, "r", offset, self.shape, "F" if self._fortran else "C")


def _checked_size(path: Path, member: zipfile.ZipInfo | None, label: str) -> int:
    on_disk = path.stat().st_size
    if member is None:
        return on_disk
    ratio = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: _MAX_DEFLATE_RATIO}
    if member.compress_type not in ratio or member.flag_bits & 1:
        raise UsageError(f"{label} is encrypted or oddly compressed; use numpy.savez")
    if member.file_size > min(on_disk, member.compress_size) * ratio[member.compress_type]:
        raise ValueError(f"it claims {member.file_size:,} bytes in a file of {on_disk:,}")
    return member.file_size


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _check_header(label: str, shape: tuple[int, ...], dtype: np.dtype[Any], held: int) -> None:
    if dtype.hasobject:
        raise UsageError(
            f"{label} is an object array, and pickles are never loaded. Save numbers in rows of "
            "equal length or in one file per context, text as numpy.array(ids, dtype=str), and a "
            "dictionary with numpy.savez(path, **data)"
        )
    claimed = math.prod(shape) * dtype.itemsize
    if claimed != held or min(shape, default=0) < 0:
        raise UsageError(
            f"{label} is truncated or damaged: its header claims the shape {list(shape)}, "
            f"{claimed:,} bytes, and it holds {held:,}"
        )
