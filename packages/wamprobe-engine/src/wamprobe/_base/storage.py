"""Locks, and records of arrays stored without pickle."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import attrs
import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import replacing

from .plain import from_data

T = TypeVar("T")

_BLOCK = 4096
_BLOCKS = 64
DAMAGED = (OSError, ValueError, KeyError, TypeError, AttributeError, EOFError, zipfile.BadZipFile)
"""What reading a missing, truncated or foreign file may raise."""


class FolderTakenError(UsageError):
    """The output folder holds other work, or another process is writing to it."""


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn a failure to write into one message."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write to {path}: {error.strerror or error}") from None


@contextmanager
def saving(path: Path) -> Iterator[IO[bytes]]:
    """Write a file atomically, making its folder if needed. A failure becomes one message."""
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            yield file


@contextmanager
def locked(lock: Path, folder: Path) -> Iterator[None]:
    """Lock `folder` with the file `lock`. The lock is released even if the process is killed."""
    import filelock

    with writing_to(folder):
        try:
            held = filelock.FileLock(lock).acquire(blocking=False)
        except filelock.Timeout:
            raise FolderTakenError(f"another process is writing to {folder}") from None
    with held:
        yield


def sampled_digest(path: Path) -> str:
    """A SHA-256 of a file's size and 256 KiB of its bytes, spread evenly from its start to its end.

    It is quick on a file of any size, and survives copying. A smaller file is read whole.
    """
    size = path.stat().st_size
    hashed = hashlib.sha256(b"%d " % size)
    with path.open("rb", buffering=0) as file:
        for block in range(min(_BLOCKS, -(-size // _BLOCK))):
            file.seek(max(block * _BLOCK, block * (size - _BLOCK) // (_BLOCKS - 1)))
            hashed.update(file.read(_BLOCK))
    return hashed.hexdigest()


def save_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """Write an .npz file. Real footage is not compressed, which would take long and save little."""
    with replacing(path) as file, zipfile.ZipFile(file, "w", compresslevel=1) as archive:
        for name, array in arrays.items():
            parts = np.array_split(np.ravel(array), 7)  # The top of a frame is often plain.
            sample = b"".join(part[: _BLOCK // part.itemsize].tobytes() for part in parts)
            shrinks = len(zlib.compress(sample, 1)) < len(sample) / 3
            archive.compression = zipfile.ZIP_DEFLATED if shrinks else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def save_record(path: Path, record: Any) -> None:
    """Store an attrs record whose fields are JSON data, arrays or such records."""
    # One zip member per array would cost more than computing a cheap chunk does.
    arrays: list[Array] = []
    end = 0

    def stow(value: Any) -> Any:
        nonlocal end
        if not isinstance(value, np.ndarray):
            return attrs.asdict(value, recurse=False) if attrs.has(type(value)) else value.item()
        arrays.append(value)
        end += value.nbytes
        return {"__array__": [value.dtype.str, value.shape, end - value.nbytes, value.size]}

    text = json.dumps(record, default=stow)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("tree.json", text)
        with archive.open("arrays", "w", force_zip64=True) as blob:
            for array in arrays:
                blob.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def load_record(cls: type[T], path: Path) -> T | None:
    """What `save_record` stored, or None if the file is missing or damaged."""

    def fetch(node: dict[str, Any]) -> Any:
        if "__array__" not in node:
            return node
        dtype, shape, offset, size = node["__array__"]
        return np.frombuffer(blob, dtype, size, offset).reshape(shape).copy()

    with suppress(*DAMAGED), zipfile.ZipFile(path) as archive:
        blob = archive.read("arrays")
        return from_data(cls, json.loads(archive.read("tree.json"), object_hook=fetch))
    return None
