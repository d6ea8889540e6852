"""An unfinished run's saved work: whole chunks, and a slow model's answers within a chunk."""

import contextlib
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from .._base.storage import DAMAGED, load_tree, save_tree, writing_to

SAVE_EVERY = 1.0
"""Seconds of work that may be held unsaved."""


class Journal:
    """Finished chunks, in files that are each whole or absent."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._unsaved: list[dict[str, Any]] = []
        self._saved_at = time.monotonic()

    def identity(self) -> Any:
        """What the saved work came from; None if there is none."""
        if not any(self.path.glob("c*.zip")):
            return None
        try:
            return load_tree(self.path / "identity.zip")
        except DAMAGED:
            return None

    def restart(self, identity: Any) -> None:
        for path in self.path.glob("*.zip"):
            path.unlink()
        save_tree(self.path / "identity.zip", identity)

    def finished(self) -> dict[int, dict[str, Any]]:
        """Saved chunk results by their first context. What is damaged is computed again."""
        results = {}
        for path in self.path.glob("chunks-*.zip"):
            with contextlib.suppress(*DAMAGED):
                results.update({result["start"]: result for result in load_tree(path)})
        return results

    def add(self, result: dict[str, Any]) -> None:
        self._unsaved.append(result)
        if time.monotonic() - self._saved_at >= SAVE_EVERY:
            self.flush()

    def flush(self) -> None:
        if self._unsaved:
            save_tree(self.path / f"chunks-{self._unsaved[0]['start']}.zip", self._unsaved)
            for result in self._unsaved:
                for path in self.path.glob(f"calls-{result['start']}-*.zip"):
                    path.unlink(missing_ok=True)
            self._unsaved = []
        self._saved_at = time.monotonic()


class CallLog:
    """The answers to one chunk's calls, which always come in the same order."""

    def __init__(self, journal: Path | None, start: int) -> None:
        # A worker on a node that cannot see the folder keeps no log.
        self._stem = journal / f"calls-{start}" if journal and journal.is_dir() else None
        self._count = 0
        self._saved: deque[Any] = deque()
        self._replaying = True
        self._unsaved: list[Any] = []
        self._unsaved_seconds = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            with contextlib.suppress(OSError):
                self._flush()

    def remember(self, call: Callable[[], Any]) -> Any:
        """The saved answer to the next call, or else a new one."""
        if self._stem is None:
            return call()
        if self._replaying and not self._saved:
            try:
                self._saved.extend(load_tree(self._file(self._count)))
            except DAMAGED:
                self._replaying = False
        if self._saved:
            self._count += 1
            return self._saved.popleft()
        started = time.monotonic()
        answer = call()
        self._count += 1
        self._unsaved.append(answer)
        self._unsaved_seconds += time.monotonic() - started
        if self._unsaved_seconds >= SAVE_EVERY:
            with writing_to(self._stem.parent):
                self._flush()
        return answer

    def _file(self, first_call: int) -> Path:
        return Path(f"{self._stem}-{first_call}.zip")

    def _flush(self) -> None:
        if self._unsaved:
            save_tree(self._file(self._count - len(self._unsaved)), self._unsaved)
        self._unsaved, self._unsaved_seconds = [], 0.0
