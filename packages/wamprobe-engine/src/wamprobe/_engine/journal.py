"""An unfinished run's saved work: whole chunks, and a slow model's answers within a chunk."""

import contextlib
import time
import uuid
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

from typing_extensions import Self

from wamprobe_core._api.chunk import Arrays
from wamprobe_core.plugin import digest

from .._base.progress import Notes
from .._base.storage import DAMAGED, load_tree, save_tree, writing_to
from .disk_cache import DiskCache
from .first_answers import FirstAnswers
from .results import ChunkResult

SAVE_EVERY = 1.0
"""Seconds of work that may be held unsaved."""
_LARGE = 4 * 2**20
"""An answer of this many bytes is saved in its own file, and only if it was slow to compute."""
_LARGE_SHARE = 0.08
"""The most that saving a large answer may take, as a share of the time that computing it took."""
_SLOW = 10.0
"""An answer that took this many seconds is saved however slow the disk is."""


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

    def first_answers(self, finished: Iterable[ChunkResult]) -> list[FirstAnswers]:
        """The first answers saved with the finished chunks, and with the unfinished ones."""
        found = [result.first_answers for result in finished if result.first_answers]
        for path in self.path.glob("calls-*-first-*.zip"):
            with contextlib.suppress(*DAMAGED):
                found.append(FirstAnswers.from_dict(load_tree(path)))
        return found

    def add(self, result: ChunkResult) -> None:
        self._unsaved.append(result)
        # Write the first answers at once, so that saved work can always be checked.
        if result.first_answers or time.monotonic() - self._saved_at >= SAVE_EVERY:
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


class CallLog(DiskCache):
    """Saves the answers to one chunk's questions, and replays those of an interrupted run."""

    _seconds_per_byte = 1 / 300e6
    """What saving costs. It starts as a guess, and follows the disk that this process writes to."""

    def __init__(
        self,
        journal: Path | None,
        start: int,
        first: FirstAnswers | None = None,
        progress: bool = False,
    ) -> None:
        self._start = start
        self._first = first
        self.row = ""
        """The key of the row that is being evaluated."""
        # A worker on a node that cannot see the folder keeps no log.
        self._journal = journal if journal and journal.is_dir() else None
        self._notes = Notes() if progress else None
        self._asked: Counter[Hashable] = Counter()
        self._saved: dict[str, Arrays] = {}
        self._unsaved: dict[str, Arrays] = {}
        self._saved_at = time.monotonic()
        self._large: set[Path] = set()
        if self._journal:
            self._large = set(self._journal.glob(self._file("large-*").name))
            for path in self._journal.glob(self._file("small-*").name):
                with contextlib.suppress(*DAMAGED):
                    self._saved.update(load_tree(path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            with contextlib.suppress(OSError):
                self._flush()

    def remember(self, question: Hashable, compute: Callable[[], Arrays]) -> Arrays:
        if not (self._journal or self._first):
            return compute()
        # A question that is put twice is answered twice, as a model may not repeat itself.
        self._asked[question] += 1
        key = repr((question, self._asked[question]))
        began, saved = time.monotonic(), self._recall(key)
        answer = compute() if saved is None else saved
        if self._first:
            self._first.add(self.row, question, answer)
        if self._journal and saved is None:
            with writing_to(self._journal):
                self._keep(key, answer, time.monotonic() - began)
        return answer

    def note(self, text: str) -> None:
        if self._notes:
            self._notes(text)

    def _recall(self, key: str) -> Arrays | None:
        if self._large and (path := self._file(f"large-{digest(key)}")) in self._large:
            with contextlib.suppress(*DAMAGED):
                return dict(load_tree(path))
        return self._saved.pop(key, None)

    def _keep(self, key: str, answer: Arrays, seconds: float) -> None:
        size = sum(array.nbytes for array in answer.values())
        if size < _LARGE:
            self._unsaved[key] = answer
        elif seconds >= min(_SLOW, size * self._seconds_per_byte / _LARGE_SHARE):
            self._save_first_answers()
            began = time.monotonic()
            save_tree(self._file(f"large-{digest(key)}"), answer)
            # Averaged, so that one stall of the disk does not end the saving.
            measured = min((time.monotonic() - began) / size, 3 * self._seconds_per_byte)
            CallLog._seconds_per_byte = (self._seconds_per_byte + measured) / 2
        if time.monotonic() - self._saved_at >= SAVE_EVERY:
            self._flush()

    def _flush(self) -> None:
        if self._unsaved:
            self._save_first_answers()
            save_tree(self._file(f"small-{uuid.uuid4().hex}"), self._unsaved)
        self._unsaved, self._saved_at = {}, time.monotonic()

    def _save_first_answers(self) -> None:
        # The name holds the row count, so a continued chunk never overwrites a longer record.
        if self._first and not (path := self._file(f"first-{self._first.rows.total()}")).exists():
            save_tree(path, self._first.to_dict())

    def _file(self, name: str) -> Path:
        assert self._journal
        return self._journal / f"calls-{self._start}-{name}.zip"
