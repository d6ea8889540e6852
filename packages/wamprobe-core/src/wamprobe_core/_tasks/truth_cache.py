"""Rendered truth kept on disk, one file per context, safe under several processes."""

import hashlib
import os
import re
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._api.chunk import Arrays
from .._base.arrays import Array
from .._base.errors import UsageError
from .._base.files import DAMAGED, digest, replacing, user_cache

DEFAULT_LIMIT_GB = 5.0

_ENTRY = re.compile(r"[0-9a-f]{64}\.npz")
_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial")
_ABANDONED_AFTER_SECONDS = 3600


class TruthCache:
    """The folder and limit that the environment names. Failing to write costs only time."""

    def __init__(self) -> None:
        root = Path(os.environ.get("WAMPROBE_CACHE") or user_cache())
        self.folder = root.expanduser() / "truth"
        self.limit = _limit_bytes()

    def fetch(
        self,
        settings: Any,
        inputs: Iterable[Array],
        simulate: Callable[[], Arrays],
        confirm: Callable[[Arrays], Arrays | None] = dict,
    ) -> Arrays:
        """`simulate()`, from disk if it ran before with the same JSON `settings` and `inputs`.

        `confirm` is given what was stored, and returns the truth, or None if that is out of date.
        """
        key = hashlib.sha256(digest(settings).encode())
        for array in inputs:
            key.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        path = self.folder / f"{key.hexdigest()}.npz"
        stored = None
        with suppress(*DAMAGED, zlib.error), path.open("rb") as file, np.load(file) as archive:
            stored = dict(archive)
        if stored and (confirmed := confirm(stored)):
            with suppress(OSError):
                os.utime(path)
            return confirmed
        arrays = simulate()
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(path) as entry:
                np.savez_compressed(entry, **arrays)  # type: ignore[arg-type]
        return arrays

    def trim(self) -> None:
        """Drop the entries that were used longest ago, and what killed writers left."""
        entries = []
        with suppress(OSError):
            for path in self.folder.iterdir():
                with suppress(OSError):  # Another process was quicker.
                    status = path.stat()
                    if _ENTRY.fullmatch(path.name):
                        entries.append((status.st_mtime_ns, status.st_size, path))
                    elif _PARTIAL.fullmatch(path.name) and _abandoned(status):
                        path.unlink()
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self.limit:
                with suppress(OSError):
                    path.unlink()


def _abandoned(status: os.stat_result) -> bool:
    return time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS


def _limit_bytes() -> float:
    text = os.environ.get("WAMPROBE_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise UsageError(f"WAMPROBE_CACHE_GB must be a number, 0 or more, not {text!r}")
