"""Rendered truth and other costly results, kept on disk. Several processes may share it."""

import hashlib
import inspect
import os
import re
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import attrs
import numpy as np

from wamprobe_core import Array, Contexts, Futures, SimulatorTask, Task, UsageError, View
from wamprobe_core._api.chunk import Arrays
from wamprobe_core.plugin import AnswerCache, digest, replacing, sha256_of, user_cache

from .._base.specs import named_paths
from .._base.storage import DAMAGED
from .results import joined

DEFAULT_LIMIT_GB = 5.0

_ENTRY = re.compile(r"[0-9a-f]{64}\.npz")
_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial")
_ABANDONED_AFTER_SECONDS = 3600


class DiskCache(AnswerCache):
    """A cache in `WAMPROBE_CACHE`, of at most `WAMPROBE_CACHE_GB`. Failed writes are ignored."""

    @property
    def folder(self) -> Path:
        return Path(os.environ.get("WAMPROBE_CACHE") or user_cache()).expanduser() / "truth"

    def fetch(
        self, settings: Any, inputs: Iterable[Array], compute: Callable[[], Arrays]
    ) -> Arrays:
        path = self._path(settings, inputs)
        if not (arrays := _read(path)):
            _write(path, arrays := compute())
        return arrays

    def rollout(
        self, task: Task, contexts: Contexts, actions: Array, views: Sequence[View]
    ) -> Futures:
        is_wanted = views and contexts.step == 0 and getattr(task, "cache_frames", False)
        if not (is_wanted and isinstance(task, SimulatorTask) and _limit_bytes()):
            return task.rollout(contexts, actions, views)
        settings = [attrs.asdict(task.spec), _source_digests(task), repr(tuple(views))]
        futures = [
            self._one_context(task, contexts.select([row]), actions[row : row + 1], views, settings)
            for row in range(len(contexts))
        ]
        self._trim()
        return cast(Futures, joined(futures))

    def _one_context(
        self,
        task: SimulatorTask,
        context: Contexts,
        actions: Array,
        views: Sequence[View],
        settings: Any,
    ) -> Futures:
        """Use stored frames only if a fresh rollout gives the same states and last frames."""
        # A new driver or texture changes no version number, so the key holds a fresh frame too.
        frames = [task.spaced_history(context, view, 1) for view in views]
        path = self._path(settings, [context.seeds, context.state, actions, *frames])
        if stored := _read(path):
            steps = actions.shape[2]
            last = [attrs.evolve(view, stride=steps - steps % view.stride) for view in views]
            fresh = task.rollout(context, actions, last)
            clips = [stored[f"frames{number}"] for number in range(len(views))]
            ends = zip((fresh.frames[view] for view in last), clips, strict=True)
            same_ends = all(np.array_equal(end, clip[:, :, -1:]) for end, clip in ends)
            if same_ends and np.array_equal(fresh.states, stored["states"]):
                return attrs.evolve(fresh, frames=dict(zip(views, clips, strict=True)))
        truth = task.rollout(context, actions, views)
        named = {f"frames{number}": truth.frames[view] for number, view in enumerate(views)}
        _write(path, {"states": truth.states, **named})
        return truth

    def _path(self, settings: Any, inputs: Iterable[Array]) -> Path:
        key = hashlib.sha256(digest(settings).encode())
        for array in inputs:
            key.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        return self.folder / f"{key.hexdigest()}.npz"

    def _trim(self) -> None:
        """Drop the entries that were used longest ago, and what killed writers left."""
        entries, abandoned = [], time.time() - _ABANDONED_AFTER_SECONDS
        with suppress(OSError):
            for path in self.folder.iterdir():
                with suppress(OSError):  # Another process was quicker.
                    status = path.stat()
                    if _ENTRY.fullmatch(path.name):
                        entries.append((status.st_mtime_ns, status.st_size, path))
                    elif _PARTIAL.fullmatch(path.name) and status.st_mtime < abandoned:
                        path.unlink()
        total, limit = 0, _limit_bytes()
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > limit:
                with suppress(OSError):
                    path.unlink()


def _read(path: Path) -> Arrays | None:
    """Read the stored arrays, and mark them as recently used."""
    arrays = None
    with suppress(*DAMAGED, zlib.error), path.open("rb") as file, np.load(file) as archive:
        arrays = dict(archive)
        os.utime(path)
    return arrays


def _write(path: Path, arrays: Arrays) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as entry:
            np.savez_compressed(entry, **arrays)  # type: ignore[arg-type]


def _source_digests(task: SimulatorTask) -> list[str]:
    """The hashes of the files that define a task or that its options name."""
    files = list(named_paths(task.spec.options).values())
    for kind in type(task).__mro__[: type(task).__mro__.index(SimulatorTask)]:
        with suppress(OSError, TypeError):  # Defined in a notebook.
            files.append(Path(inspect.getfile(kind)))
    return sorted({sha256_of(file) for file in files if file.is_file()})


def _limit_bytes() -> float:
    text = os.environ.get("WAMPROBE_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise UsageError(f"WAMPROBE_CACHE_GB must be a number, 0 or more, not {text!r}")
