"""Listing and reading files, so that every failure names the file."""

import contextlib
import errno
import functools
import io
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np

from wamprobe_core import UsageError

_DAMAGED = (ValueError, KeyError, TypeError, EOFError, BadZipFile, zlib.error, TokenError)
_LFS_POINTER = b"version https://git-lfs"


@contextlib.contextmanager
def blame_file(label: object, *damaged: type[Exception], kind: str = "") -> Iterator[None]:
    """Turn a failure to read a file into one message. `damaged` are a library's own errors."""
    errors: tuple[type[Exception], ...] = (OSError, *_DAMAGED, *damaged)
    try:
        yield
    except errors as error:
        reason = str(getattr(error, "strerror", None) or error).partition("\n")[0]
        if isinstance(error, FileNotFoundError) and isinstance(label, Path):
            raise UsageError(f"{label} is missing") from None
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise UsageError(f"cannot read {label}: {reason}") from None
        with contextlib.suppress(OSError), Path(str(label)).open("rb") as file:
            if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise UsageError(f"{label} is a Git LFS pointer; run: git lfs pull") from None
        state = f"truncated, damaged or no {kind}" if kind else "truncated or damaged"
        lacks = "it lacks " if isinstance(error, KeyError) else ""
        raise UsageError(f"{label} is {state}: {lacks}{reason}") from None


def stamp(path: Path) -> tuple[int, int]:
    """A file's size and the time of its last change."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@functools.lru_cache(maxsize=4)
def kept_open(opener: Callable[[Path], Any], path: Path, _stamp: tuple[int, int]) -> Any:
    """`opener(path)`, cached so that a file of many arrays has its index read only once."""
    return opener(path)


def npy_header(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    """The bytes that a `.npy` file has before its values."""
    header = io.BytesIO()
    fields = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def is_stray(name: str) -> bool:
    """Whether the file is hidden, or was left by a file manager, Python or an archiver."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__")


def natural_order(name: str) -> list[str | int]:
    """A sort key of text and numbers in turn, so that `frame_2` comes before `frame_10`."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part.casefold() for index, part in enumerate(parts)]


def list_folder(folder: Path) -> list[Path]:
    """What a folder holds, in natural order, without hidden files and archivers' leftovers."""
    with blame_file(f"the folder {folder}"):
        paths = [path for path in folder.iterdir() if not is_stray(path.name)]
    return sorted(paths, key=lambda path: (natural_order(path.name), path.name))


def is_numbered(name: str) -> bool:
    return bool(re.search("[0-9]", name))


def numbers_of(names: list[str], what: str, folder: object) -> list[int]:
    """Each name's number, from the one place in which the names differ. None may occur twice."""
    parts = list(map(natural_order, names))
    for name, fields in zip(names, parts, strict=True):
        if fields[::2] != parts[0][::2]:
            raise UsageError(
                f"{folder} mixes names such as {names[0]} and {name}; "
                f"keep one file or folder per {what} there, named by its index: 0, 1, ..."
            )
    columns = list(zip(*(map(int, fields[1::2]) for fields in parts), strict=True))
    varying = [column for column in columns if len(set(column)) > 1] or columns[-1:]
    if len(varying) > 1:
        raise UsageError(f"the names in {folder} count in two places; number them by {what} alone")
    seen = set()
    for number, name in zip(varying[0], names, strict=True):
        if number in seen:
            raise UsageError(f"{folder} holds {what} {number} twice, once as {name}")
        seen.add(number)
    return list(varying[0])


def first_number(names: list[str], what: str, folder: object) -> int:
    """The number, 0 or 1, from which these sorted names count. A gap is refused."""
    numbers = numbers_of(names, what, folder)
    start = min(numbers[0], 1)
    for expected, (number, name) in enumerate(zip(numbers, names, strict=True), start):
        if number != expected:
            raise UsageError(f"{folder} has a gap: {what} {expected} is missing before {name}")
    return start


def check_one_start(starts: Mapping[Any, object], what: str) -> None:
    """Refuse counting from both 0 and 1. `starts` gives a folder for each first number."""
    if 0 in starts and 1 in starts:
        raise UsageError(
            f"the {what} in {starts[1]} are numbered from 1, and those in {starts[0]} from 0; "
            "is one missing?"
        )
