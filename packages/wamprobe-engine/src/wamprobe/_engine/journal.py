"""An unfinished run's saved work: whole chunks, and a slow model's answers within a chunk."""

import contextlib
import math
import sys
import time
import uuid
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path

import attrs
from typing_extensions import Self

from wamprobe_core._api.chunk import Arrays

from .._base.progress import printable
from .._base.storage import load_record, save_record, writing_to
from .disk_cache import DiskCache
from .first_answers import FirstAnswers
from .results import ChunkResult

SAVE_EVERY = 1.0
"""Seconds of work that may be held unsaved."""
NOTE_EVERY = 10.0
"""Seconds between two notes on the progress within one chunk."""
_LARGE = 4 * 2**20
"""An answer of this many bytes is saved in its own file, and only if it was slow to compute."""
_LARGE_SHARE = 0.08
"""The most that saving a large answer may take, as a share of the time that computing it took."""
_SLOW = 10.0
"""An answer that took this many seconds is saved however slow the disk is."""


@attrs.frozen(eq=False)
class Work:
    """The content of one file: finished chunks, or some answers of an unfinished one."""

    chunks: list[ChunkResult] = attrs.field(factory=list)
    answers: dict[str, Arrays] = attrs.field(factory=dict)
    first_answers: list[FirstAnswers] = attrs.field(factory=list)


def saved_work(journal: Path, pattern: str = "c*") -> Iterator[tuple[Path, Work]]:
    """Each saved file with its content. A damaged one is left out, and so is computed again."""
    for path in journal.glob(f"{pattern}.zip"):
        if work := load_record(Work, path):
            yield path, work


class Journal:
    """Saves finished chunks, in files that are each whole or absent."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._unsaved: list[ChunkResult] = []
        self._saved_at = time.monotonic()

    def add(self, result: ChunkResult) -> None:
        self._unsaved.append(result)
        # Write the first answers at once, so that saved work can always be checked.
        if result.first_answers or time.monotonic() - self._saved_at >= SAVE_EVERY:
            self.flush()

    def flush(self) -> None:
        if self._unsaved:
            starts = {str(result.start) for result in self._unsaved}
            work = Work(self._unsaved, {}, [a for r in self._unsaved for a in r.first_answers])
            with writing_to(self.path.parent):
                save_record(self.path / f"chunks-{self._unsaved[0].start}.zip", work)
                for path in self.path.glob("calls-*.zip"):
                    if path.name.split("-")[1] in starts:
                        path.unlink(missing_ok=True)
        self._unsaved, self._saved_at = [], time.monotonic()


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
        self._next_note = time.monotonic() + (NOTE_EVERY if progress else math.inf)
        self._asked: Counter[Hashable] = Counter()
        self._unsaved: dict[str, Arrays] = {}
        self._saved_at = time.monotonic()
        # Saved answers may not all fit in memory, so a file is read again when it is needed.
        files = saved_work(self._journal, f"calls-{start}-*") if self._journal else ()
        self._files = {key: path for path, work in files for key in work.answers}
        self._read = Work()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            with contextlib.suppress(OSError):
                self._save(self._unsaved)

    def remember(self, question: Hashable, compute: Callable[[], Arrays]) -> Arrays:
        if not (self._journal or self._first):
            return compute()
        # A question that is put twice is answered twice, as a model may not repeat itself.
        self._asked[question] += 1
        key = repr((question, self._asked[question]))
        if key in self._files and key not in self._read.answers:
            self._read = load_record(Work, self._files[key]) or Work()
        began, saved = time.monotonic(), self._read.answers.pop(key, None)
        answer = compute() if saved is None else saved
        if self._first:
            self._first.add(self.row, question, answer)
        if self._journal and saved is None:
            with writing_to(self._journal):
                self._keep(key, answer, time.monotonic() - began)
        return answer

    def note(self, text: str) -> None:
        if time.monotonic() >= self._next_note:
            from tqdm import tqdm

            tqdm.write(printable(text), file=sys.stderr)
            self._next_note = time.monotonic() + NOTE_EVERY

    def _keep(self, key: str, answer: Arrays, seconds: float) -> None:
        size = sum(array.nbytes for array in answer.values())
        if size < _LARGE:
            self._unsaved[key] = answer
        elif seconds >= min(_SLOW, size * self._seconds_per_byte / _LARGE_SHARE):
            began = time.monotonic()
            self._save({key: answer})
            # Averaged, so that one stall of the disk does not end the saving.
            measured = min((time.monotonic() - began) / size, 3 * self._seconds_per_byte)
            CallLog._seconds_per_byte = (self._seconds_per_byte + measured) / 2
        if time.monotonic() - self._saved_at >= SAVE_EVERY:
            self._save(self._unsaved)
            self._unsaved, self._saved_at = {}, time.monotonic()

    def _save(self, answers: dict[str, Arrays]) -> None:
        if self._journal and answers:
            path = self._journal / f"calls-{self._start}-{uuid.uuid4().hex}.zip"
            save_record(path, Work([], answers, [self._first] if self._first else []))
