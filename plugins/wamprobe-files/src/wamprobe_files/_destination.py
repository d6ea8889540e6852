"""The folder that an export writes: claimed by one process, and finished by `suite.json`."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wamprobe.plugin import locked, writing_to
from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import replacing, sha256_of

from ._formats import holds_arrays
from ._keys import TRUTH_KEYS, base_key
from ._suite import INPUTS, STAGING, SUITE, TRUTH, read_suite

_REPLACED = "replaced.json"


class Destination:
    """Arrays grow in a hidden folder, and move into place once all are complete."""

    def __init__(self, path: Path, contexts: int) -> None:
        self.path = path
        self._contexts = contexts
        self._staging = path / STAGING
        self._names: list[str] = []
        self._texts: dict[str, list[Array]] = {}

    @contextlib.contextmanager
    def claimed(self, overwrite: bool) -> Iterator[None]:
        created = not self.path.exists()
        with writing_to(self.path):
            if not created and not self.path.is_dir():
                raise UsageError(f"the output {self.path} is a file, not a folder")
            self._check_vacant(overwrite)
            self._staging.mkdir(parents=True, exist_ok=True)
        lock = contextlib.ExitStack()
        lock.enter_context(locked(self._staging / "lock", self.path))
        try:
            with lock:
                if not (self.path / SUITE).exists():  # An export was killed as it moved its files.
                    with writing_to(self.path):
                        self._remove(self._own_files())
                        for name in (SUITE, _REPLACED):
                            (self._staging / name).unlink(missing_ok=True)
                yield
        finally:
            if (self.path / SUITE).exists() or not self._own_files():
                shutil.rmtree(self._staging, ignore_errors=True)
            if created:
                with contextlib.suppress(OSError):
                    self.path.rmdir()

    def append(self, arrays: Mapping[str, Array]) -> None:
        """Add the next contexts to each array, named as in `truth/states`."""
        with writing_to(self.path):
            if not self._names:
                self._check_room(sum(a[:1].nbytes for a in arrays.values() if a.ndim))
            for name, array in arrays.items():
                is_new = name not in self._names
                self._names += [name] * is_new
                if array.dtype.kind == "U" or not array.ndim:  # The longest text is not known yet.
                    self._texts.setdefault(name, []).append(array)
                    continue
                with self._staged(name).open("wb" if is_new else "ab") as file:
                    if is_new:
                        header = {"descr": array.dtype.str, "fortran_order": False}
                        shape = (self._contexts, *array.shape[1:])
                        np.lib.format.write_array_header_1_0(file, {**header, "shape": shape})
                    file.write(array.tobytes())

    def finish(self, suite: Mapping[str, Any]) -> None:
        with writing_to(self.path):
            for name, parts in self._texts.items():
                np.save(self._staged(name), np.concatenate(parts) if parts[0].ndim else parts[0])
            files = {f"{name}.npy": sha256_of(self._staged(name)) for name in sorted(self._names)}
            replaced = self._own_files()
            for name in files:
                if name not in replaced and (self.path / name).exists():
                    raise self._foreign(self.path / name)
            text = json.dumps({**suite, "files": files}, indent=1, allow_nan=False)
            with replacing(self._staging / SUITE) as file:
                file.write(f"{text}\n".encode())
            if (self.path / SUITE).exists():
                (self.path / SUITE).replace(self._staging / _REPLACED)
            self._remove(replaced)
            for name in self._names:
                (self.path / name).parent.mkdir(exist_ok=True)
                self._staged(name).replace(self.path / f"{name}.npy")
            (self._staging / SUITE).replace(self.path / SUITE)

    def _staged(self, name: str) -> Path:
        return self._staging / f"{name.replace('/', '-')}.npy"

    def _own_files(self) -> set[str]:
        """The files that the finished export lists, or else those of an interrupted one."""
        lists = [self.path / SUITE]
        if not lists[0].exists():
            lists = [self._staging / SUITE, self._staging / _REPLACED]
        return {name for file in lists if file.exists() for name in read_suite(file)["files"]}

    def _remove(self, names: set[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    def _check_vacant(self, overwrite: bool) -> None:
        if (self.path / SUITE).exists():
            if "files" not in read_suite(self.path / SUITE):
                raise self._foreign(self.path / SUITE)
            if not overwrite:
                raise UsageError(
                    f"{self.path} holds a suite; pass --overwrite or choose another --output"
                )
        for folder in (INPUTS, TRUTH):
            if (self.path / folder).is_file():
                raise self._foreign(self.path / folder)
        # Arrays that were added for the old suite would pass as the truth of the new one.
        own = self._own_files()
        for file in (self.path / TRUTH).glob("*"):
            is_read = base_key(file.stem) in TRUTH_KEYS and (holds_arrays(file) or file.is_dir())
            if is_read and f"{TRUTH}/{file.name}" not in own:
                raise self._foreign(file)

    def _check_room(self, bytes_per_context: int) -> None:
        needed, free = bytes_per_context * self._contexts, shutil.disk_usage(self.path).free
        if needed > free:
            raise UsageError(
                f"the suite would take {needed / 1e9:,.1f} GB, and {self.path} has "
                f"{free / 1e9:,.1f} GB free; lower --contexts or --frame-size, or pass --no-frames"
            )

    def _foreign(self, file: Path) -> UsageError:
        return UsageError(
            f"{file} was not written by an export; move it or choose another --output"
        )
