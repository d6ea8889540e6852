"""NumPy's `.npy` files and `.npz` archives. Nothing is unpickled."""

import hashlib
import math
import shutil
import tempfile
import weakref
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from wamprobe_core import Array, UsageError

from ._arrays import FileArray
from ._disk import blame_file, kept_open, stamp

_MAX_RATIOS = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}
"""How many times larger a member can be than its compressed bytes."""


class NpyArray(FileArray):
    """A `.npy` file, or a member of an archive.

    NumPy maps neither archives nor part of a compressed stream, and `numpy.load` would hold a
    member whole. Each map is dropped after one read, so its pages do not count as memory in use.
    """

    def __init__(self, path: Path, member: zipfile.ZipInfo | None = None) -> None:
        label = f"{path} ({member.filename.removesuffix('.npy')})" if member else str(path)
        self._path, self._member = path.absolute(), member
        self._is_compressed = member and member.compress_type != zipfile.ZIP_STORED
        self._stream: Any = None
        self._rewound = 0
        """The number of bytes that `_stream` has had to unpack again."""
        if member and (member.compress_type not in _MAX_RATIOS or member.flag_bits & 1):
            raise UsageError(f"{label} is encrypted or oddly compressed; use numpy.savez")
        with blame_file(label), self._open() as file:
            size = on_disk = path.stat().st_size
            self._start = 0
            if member:
                # Opening a member leaves the archive's file at the start of the member's bytes.
                size, self._start = member.file_size, self._archive().fp.tell()
                if size > on_disk * _MAX_RATIOS[member.compress_type]:
                    raise ValueError(f"it claims {size:,} bytes in a file of {on_disk:,}")
            if np.lib.format.read_magic(file) == (1, 0):
                shape, self._is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
            else:
                shape, self._is_fortran, dtype = np.lib.format.read_array_header_2_0(file)
            self._header_size = file.tell()
            if dtype.hasobject:
                raise UsageError(
                    f"{label} is an object array, and pickles are never loaded. Save numbers in "
                    "rows of equal length or in one file per context, text as numpy.array(ids, "
                    "dtype=str), and a dictionary with numpy.savez(path, **data)"
                )
            held = size - self._header_size
            if math.prod(shape) * dtype.itemsize != held or min(shape, default=0) < 0:
                raise ValueError(f"it claims the shape {list(shape)}, and holds {held:,} bytes")
        super().__init__(path, label, shape, dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_stream": None, "_rewound": 0}

    def sha256(self) -> str:
        """The digest of the stored bytes. Reading them verifies an archive's checksum."""
        with blame_file(self.label), self._open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def take(self, rows: Array) -> Array:
        return super().take(rows) if self._is_compressed else self._checked_read(rows)

    def _read(self, rows: Any) -> Array:
        if isinstance(rows, tuple):
            with self._open() as file:
                return np.lib.format.read_array(file, allow_pickle=False)
        if not self._is_compressed:
            return np.asarray(self._mapped(self._path, self._start)[rows])
        stream = self._stream = self._stream or self._open()
        if not isinstance(stream, zipfile.ZipExtFile):
            return np.asarray(self._mapped(stream, 0)[rows])
        start, count = self._header_size + rows.start * self.row_bytes, rows.stop - rows.start
        self._rewound += stream.tell() if start < stream.tell() else 0
        # Seeking back restarts a compressed stream, so after too much of that, unpack it once.
        if self._is_fortran or self._rewound > 2 * self.shape[0] * self.row_bytes:
            self._stream = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the array)
            weakref.finalize(self, self._stream.close)
            stream.seek(0)
            shutil.copyfileobj(stream, self._stream)
            return self._read(rows)
        stream.seek(start)
        data = stream.read(count * self.row_bytes)
        return np.frombuffer(data, self.dtype).reshape(count, *self.shape[1:])

    def _archive(self) -> Any:
        return kept_open(zipfile.ZipFile, self._path, stamp(self._path))

    def _open(self) -> Any:
        return self._archive().open(self._member) if self._member else self._path.open("rb")

    def _mapped(self, file: Any, start: int) -> Array:
        order: Any = "F" if self._is_fortran else "C"
        return np.memmap(file, self.dtype, "r", start + self._header_size, self.shape, order)
