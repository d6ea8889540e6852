"""An unfinished run's saved work: whole chunks, and a slow model's answers within a chunk."""

import contextlib
import time
import uuid
from collections import Counter
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

from typing_extensions import Self

from .._api.chunk import Arrays, Keeper
from .._base.progress import Notes
from .._base.storage import DAMAGED, load_tree, save_tree, writing_to
from .results import ChunkResult

SAVE_EVERY = 1.0
"""Seconds of work that may be held unsaved."""


class Journal:
    """Finished chunks, in files that are each whole or absent."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._unsaved: list[ChunkResult] = []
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

    def finished(self) -> dict[int, ChunkResult]:
        """Saved chunk results by their first context. What is damaged is computed again."""
        results = {}
        for path in self.path.glob("chunks-*.zip"):
            with contextlib.suppress(*DAMAGED):
                saved = map(ChunkResult.from_dict, load_tree(path))
                results.update({result.start: result for result in saved})
        return results

    def add(self, result: ChunkResult) -> None:
        self._unsaved.append(result)
        if time.monotonic() - self._saved_at >= SAVE_EVERY:
            self.flush()

    def flush(self) -> None:
        if self._unsaved:
            path = self.path / f"chunks-{self._unsaved[0].start}.zip"
            save_tree(path, [result.to_dict() for result in self._unsaved])
            for result in self._unsaved:
                for path in self.path.glob(f"calls-{result.start}-*.zip"):
                    path.unlink(missing_ok=True)
            self._unsaved = []
        self._saved_at = time.monotonic()


class CallLog(Keeper):
    """Saves the answers to one chunk's questions, and replays those of an interrupted run."""

    def __init__(self, journal: Path | None, start: int, talks: bool = False) -> None:
        # A worker on a node that cannot see the folder keeps no log.
        self._journal = journal if journal and journal.is_dir() else None
        self._stem = f"calls-{start}-"
        self._notes = Notes() if talks else None
        self._asked: Counter[Hashable] = Counter()
        self._saved: dict[str, Arrays] = {}
        self._unsaved: dict[str, Arrays] = {}
        self._saved_at = time.monotonic()
        for path in self._journal.glob(f"{self._stem}*.zip") if self._journal else ():
            with contextlib.suppress(*DAMAGED):
                self._saved.update(load_tree(path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            with contextlib.suppress(OSError):
                self._flush()

    def remember(self, question: Hashable, compute: Callable[[], Arrays]) -> Arrays:
        if self._journal is None:
            return compute()
        # A question that is put twice is answered twice, as a model may not repeat itself.
        self._asked[question] += 1
        key = repr((question, self._asked[question]))
        if key in self._saved:
            return self._saved.pop(key)
        answer = self._unsaved[key] = compute()
        if time.monotonic() - self._saved_at >= SAVE_EVERY:
            with writing_to(self._journal):
                self._flush()
        return answer

    def note(self, text: str) -> None:
        if self._notes:
            self._notes(text)

    def _flush(self) -> None:
        if self._journal and self._unsaved:
            save_tree(self._journal / f"{self._stem}{uuid.uuid4().hex}.zip", self._unsaved)
        self._unsaved, self._saved_at = {}, time.monotonic()
