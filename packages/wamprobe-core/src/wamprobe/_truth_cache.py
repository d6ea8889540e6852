"""Rendered truth kept on disk, one file per context, safe under several processes."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ._arrays import Array
from ._errors import UsageError
from ._spec import TaskSpec, View
from ._storage import DAMAGED, replacing
from ._task import Contexts

DEFAULT_LIMIT_GB = 5.0


def cached_rollout(
    spec: TaskSpec,
    contexts: Contexts,
    row: int,
    actions: Array,
    views: Sequence[View],
    simulate: Callable[[int], dict[str, Array]],
) -> dict[str, Array]:
    """`simulate(row)`, from disk if the same rollout was rendered before."""
    limit = _limit_bytes()
    if limit <= 0:
        return simulate(row)
    identity = [spec.to_dict(), int(contexts.seeds[row]), actions.shape[1:], repr(tuple(views))]
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True, default=str).encode())
    digest.update(contexts.state[row].tobytes() + actions[row].tobytes())
    path = _folder() / f"{digest.hexdigest()}.npz"
    with suppress(*DAMAGED), path.open("rb") as file, np.load(file) as stored:
        arrays = dict(stored)
        os.utime(path)
        return arrays
    arrays = simulate(row)
    with suppress(OSError):  # A cache that cannot be written costs time and nothing else.
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as entry:
            np.savez_compressed(entry, **arrays)  # type: ignore[arg-type]
        _evict(path.parent, limit)
    return arrays


def _folder() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("WAMPROBE_CACHE") or user_cache / "wamprobe") / "truth"


def _limit_bytes() -> float:
    text = os.environ.get("WAMPROBE_CACHE_GB", DEFAULT_LIMIT_GB)
    try:
        return float(text) * 1e9
    except ValueError:
        raise UsageError(f"WAMPROBE_CACHE_GB must be a number, not {text!r}") from None


def _evict(folder: Path, limit: float) -> None:
    """Drop the entries that were used longest ago, down to `limit` bytes."""
    entries = []
    for path in folder.glob(f"{'[0-9a-f]' * 64}.npz"):
        with suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > limit:
            path.unlink(missing_ok=True)
