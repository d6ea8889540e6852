"""One array in a `.npy` file or a `.npz` archive, read a few rows at a time and never unpickled."""

import contextlib
import hashlib
import math
import shutil
import struct
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from wamprobe import Array, UsageError

MAX_ROW_BYTES = 8 * 2**30
_MAX_DEFLATE_RATIO = 1100  # The format cannot pass 1032.
_BLOCK_BYTES = 4 * 2**20
_LOCAL_HEADER = struct.Struct("<26xHH")
_DAMAGED = (ValueError, EOFError, zipfile.BadZipFile, zlib.error, tokenize.TokenError)


@contextlib.contextmanager
def reading(label: object) -> Iterator[None]:
    """Turn a failure to read into one message that names the file."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot read {label}: {error.strerror or error}") from None
    except _DAMAGED as error:
        raise UsageError(f"{label} is truncated or damaged: {error}") from None


class StoredArray:
    """Plain reads, as mapped pages would count towards a job's memory until they are evicted."""

    def __init__(self, path: Path, member: zipfile.ZipInfo | None = None) -> None:
        self.label = f"{path} ({member.filename.removesuffix('.npy')})" if member else str(path)
        self._path = path.absolute()
        self._member = member
        self._stream: IO[bytes] | None = None
        self._rewound = 0
        with reading(self.label):
            self._stamp = self._current_stamp()
            self._size = self._checked_size()
            with self._open() as file:
                self.shape, self._fortran, self.dtype = _read_header(file)
                self._header_size = file.tell()
        self.row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        self._check_header()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_stream": None, "_rewound": 0}

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream, self._rewound = None, 0

    def sha256(self) -> str:
        """Of the `.npy` bytes, wherever they lie. It verifies an archive's checksum too."""
        digest = hashlib.sha256()
        with reading(self.label), self._open() as file:
            while block := file.read(_BLOCK_BYTES):
                digest.update(block)
        return digest.hexdigest()

    def whole(self) -> Array:
        """All of a small array."""
        with reading(self.label), self._open() as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Every row in order, a few at a time, with the number of the first."""
        step = max(1, _BLOCK_BYTES // max(1, self.row_bytes))
        for start in range(0, self.shape[0], step):
            yield start, self.take(np.arange(start, min(start + step, self.shape[0])))

    def take(self, rows: Array) -> Array:
        """A copy of these entries of the first axis."""
        with reading(self.label):
            if self._current_stamp() != self._stamp:
                raise UsageError(f"{self.label} changed while it was being scored")
            if self._fortran:  # Rows are scattered over the whole file.
                file, start = self._random_access()
                return np.array(np.memmap(file, self.dtype, "r", start, self.shape, "F")[rows])
            result = np.empty((len(rows), *self.shape[1:]), self.dtype)
            order = np.argsort(rows)
            for run in np.split(order, np.flatnonzero(np.diff(rows[order]) != 1) + 1):
                data = self._read(int(rows[run[0]]) * self.row_bytes, len(run) * self.row_bytes)
                result[run] = np.frombuffer(data, self.dtype).reshape(len(run), *self.shape[1:])
            return result

    @property
    def _compressed(self) -> bool:
        return self._member is not None and self._member.compress_type != zipfile.ZIP_STORED

    def _open(self) -> IO[bytes]:
        if self._member is None:
            return self._path.open("rb")
        with zipfile.ZipFile(self._path) as archive:
            return archive.open(self._member.filename)

    def _read(self, offset: int, size: int) -> bytes:
        # Each step back in a compressed stream starts it again, which pays only so often.
        if self._compressed and self._rewound <= 2 * self._size:
            file = self._stream = self._stream or self._open()
            offset += self._header_size
            self._rewound += file.tell() if offset < file.tell() else 0
            if self._rewound > 2 * self._size:
                return self._read(offset - self._header_size, size)
        else:
            file, start = self._random_access()
            offset += start
        file.seek(offset)
        return file.read(size)

    def _random_access(self) -> tuple[IO[bytes], int]:
        """A real file that holds the data, and where in it they start."""
        if self._compressed:
            if self._stream is None or isinstance(self._stream, zipfile.ZipExtFile):
                with self._stream or self._open() as source:
                    source.seek(0)
                    self._stream = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
                    shutil.copyfileobj(source, self._stream)
                    self._stream.flush()
            return self._stream, self._header_size
        file = self._stream = self._stream or self._path.open("rb")
        if self._member is None:
            return file, self._header_size
        file.seek(self._member.header_offset)
        name_and_extra = sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size)))
        return file, file.tell() + name_and_extra + self._header_size

    def _current_stamp(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns

    def _checked_size(self) -> int:
        on_disk, member = self._stamp[0], self._member
        if member is None:
            return on_disk
        known = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if not known or member.flag_bits & 1:
            raise UsageError(f"{self.label} is encrypted or oddly compressed; use numpy.savez")
        room = min(on_disk, member.compress_size) * (_MAX_DEFLATE_RATIO if self._compressed else 1)
        if member.file_size > room:
            raise ValueError(f"it claims {member.file_size:,} bytes in a file of {on_disk:,}")
        return member.file_size

    def _check_header(self) -> None:
        if self.dtype.hasobject:
            raise UsageError(
                f"{self.label} is an object array, and pickles are never loaded. Save numbers in "
                "rows of equal length, and text as numpy.array(ids, dtype=str)"
            )
        claimed, held = math.prod(self.shape) * self.dtype.itemsize, self._size - self._header_size
        if claimed != held or min(self.shape, default=0) < 0:
            raise UsageError(
                f"{self.label} is truncated or damaged: its header claims the shape "
                f"{list(self.shape)}, {claimed:,} bytes, and it holds {held:,}"
            )
        if self.row_bytes > MAX_ROW_BYTES:
            raise UsageError(
                f"{self.label} takes {self.row_bytes / 2**30:,.0f} GiB per context, "
                f"and the limit is {MAX_ROW_BYTES // 2**30} GiB"
            )


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)
