"""Writes an export's folder. Arrays grow in a hidden folder, and move once all are complete."""

import contextlib
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wamprobe.plugin import locked, writing_to
from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import replacing, sha256_of

from ._disk import npy_header
from ._formats import holds_arrays
from ._keys import TRUTH_KEYS, base_key
from ._suite import INPUTS, STAGING, SUITE, TRUTH, read_suite


@contextlib.contextmanager
def claimed(path: Path, overwrite: bool) -> Iterator[None]:
    """Lock the folder for one export, unless that would replace or adopt the user's files."""
    created, own = not path.exists(), _own_files(path)
    with writing_to(path):
        if (path / SUITE).exists() and not overwrite:
            raise UsageError(f"{path} holds a suite; pass --overwrite or choose another --output")
        for file in filter(Path.is_file, (path, path / INPUTS, path / TRUTH)):
            raise _foreign(file)
        # Arrays that were added for the old suite would pass as the truth of the new one.
        for file in (path / TRUTH).glob("*"):
            is_read = base_key(file.stem) in TRUTH_KEYS and (holds_arrays(file) or file.is_dir())
            if is_read and f"{TRUTH}/{file.name}" not in own:
                raise _foreign(file)
        (path / STAGING).mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as cleanup, locked(path / STAGING / "lock", path):
        cleanup.callback(_clean_up, path, created)
        yield


def write_suite(path: Path, chunks: Iterable[Mapping[str, Array]], suite: dict[str, Any]) -> None:
    """Write the chunks' arrays, which have names such as `truth/states.npy`, and `suite.json`."""
    staged: dict[str, Path] = {}
    small: dict[str, list[Array]] = {}
    for chunk in chunks:
        with writing_to(path):
            if not staged:
                _check_room(path, sum(a[:1].nbytes for a in chunk.values() if a.ndim), suite)
            for name, array in chunk.items():
                if name not in staged:
                    staged[name] = path / STAGING / name.replace("/", "-")
                    shape = (suite["contexts"], *array.shape[1:])
                    staged[name].write_bytes(npy_header(shape, array.dtype))
                if array.dtype.kind == "U" or not array.ndim:  # The longest text is not known yet.
                    small.setdefault(name, []).append(array)
                else:
                    with staged[name].open("ab") as file:
                        file.write(array.tobytes())
    with writing_to(path):
        for name, parts in small.items():
            np.save(staged[name], np.concatenate(parts) if parts[0].ndim else parts[0])
        files = {name: sha256_of(staged[name]) for name in sorted(staged)}
        _move(path, staged, json.dumps({**suite, "files": files}, indent=1, allow_nan=False))


def _move(path: Path, staged: Mapping[str, Path], description: str) -> None:
    """While files are deleted or moved, the `suite.json` that lists them is hidden."""
    old, hidden = _own_files(path), path / STAGING / SUITE
    for file in filter(Path.exists, (path / name for name in staged.keys() - old)):
        raise _foreign(file)
    if (path / SUITE).exists():
        (path / SUITE).replace(hidden)
    for name in old:
        (path / name).unlink(missing_ok=True)
    with replacing(hidden) as text:
        text.write(f"{description}\n".encode())
    for name, file in staged.items():
        (path / name).parent.mkdir(exist_ok=True)
        file.replace(path / name)
    hidden.replace(path / SUITE)


def _own_files(path: Path) -> set[str]:
    """The files that the finished export lists, or else those of an interrupted one."""
    for file in filter(Path.exists, (path / SUITE, path / STAGING / SUITE)):
        if "files" not in (suite := read_suite(file)):
            raise _foreign(file)
        return set(suite["files"])
    return set()


def _clean_up(path: Path, created: bool) -> None:
    if not (path / STAGING / SUITE).exists():
        shutil.rmtree(path / STAGING, ignore_errors=True)
    if created:
        with contextlib.suppress(OSError):
            path.rmdir()


def _check_room(path: Path, bytes_per_context: int, suite: dict[str, Any]) -> None:
    needed, free = bytes_per_context * suite["contexts"], shutil.disk_usage(path).free
    if needed > free:
        raise UsageError(
            f"the suite would take {needed / 1e9:,.1f} GB, and {path} has "
            f"{free / 1e9:,.1f} GB free; lower --contexts or --frame-size, or pass --no-frames"
        )


def _foreign(file: Path) -> UsageError:
    return UsageError(f"{file} was not written by an export; move it or choose another --output")
