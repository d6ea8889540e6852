"""The one rule for saved work: it is used only with `--continue`, and only if nothing changed."""

import contextlib
import functools
import sys
from collections.abc import Callable, Collection, Hashable, Sequence
from pathlib import Path

import attrs

from wamprobe_core import UsageError
from wamprobe_core._api.chunk import Arrays

from .._base.progress import printable
from .._base.storage import FolderTakenError, load_record, save_record, writing_to
from .._models.batched import Call
from .._record.record import RunRecord
from .disk_cache import DiskCache
from .executors import Pool
from .first_answers import ROUNDING, AnswerSample, relative_gap, sample_of
from .folder import IDENTITY, ORIGIN, RunFolder
from .identity import Identity
from .journal import saved_work
from .model_entries import ModelEntry
from .options import RunOptions
from .results import ChunkResult
from .session import Session

REDONE_SECONDS = 60.0
"""Without `--continue`, unfinished work of fewer seconds is done again, and more is refused."""
_OTHER_HARDWARE = 0.02
"""The tolerance on other hardware, which rounds half precision differently."""

Saved = dict[int, ChunkResult] | RunRecord
"""Finished chunks by their first context, or the whole finished run."""


def resume(
    pool: Pool, spans: Sequence[range], identity: Identity, options: RunOptions, folder: RunFolder
) -> Saved:
    """The saved work that the run may use. Where there is none, the journal starts anew."""

    def require_unchanged(saved: Identity | None, what: str) -> None:
        change: str | None = "its settings were not kept"
        if saved:
            (change,) = pool(functools.partial(_find_change, saved, identity), [spans])
        if change:
            raise FolderTakenError(
                f"{folder.path} holds {what} that cannot be continued: {change}. "
                "Pass --overwrite to start again, or choose another --output"
            )

    journal = folder.journal.path
    if folder.has_saved_work() and (before := load_record(Identity, journal / IDENTITY)):
        if wants_saved_work(folder.path, journal, options):
            chunks = {}
            for _, work in saved_work(journal):
                chunks.update({chunk.start: chunk for chunk in work.chunks})
                before.answers.extend(work.first_answers)
            require_unchanged(before, "an unfinished run")
            if before.answers:  # Else they are damaged, and the model cannot be recognised.
                return chunks
    elif options.continue_ and folder.is_finished():
        require_unchanged(load_record(Identity, folder.path / ORIGIN), "a finished run")
        if options.progress:
            print(printable(f"{folder.path} was finished already."), file=sys.stderr)
        return RunRecord.load(folder.path)
    with writing_to(folder.path):
        for path in journal.glob("*.zip"):
            path.unlink()
        save_record(journal / IDENTITY, identity)
    return {}


def wants_saved_work(folder: Path, work: Path, options: RunOptions) -> bool:
    """Whether to continue the unfinished work of `folder`, whose files are under `work`.

    If not, the caller starts again. It raises if that would discard a minute or more of work.
    """
    if options.continue_ or options.overwrite:
        return options.continue_
    times = [path.stat().st_mtime for path in work.rglob("*.*")]
    if times and (seconds := max(times) - min(times)) >= REDONE_SECONDS:
        raise UsageError(
            f"{folder} holds {seconds / 60:,.0f} min of unfinished work; "
            "pass --continue to use it, or --overwrite to start again"
        )
    if options.progress:
        print(printable(f"Starting {folder} again, as --continue was not given."), file=sys.stderr)
    return False


def _find_change(
    saved: Identity, current: Identity, session: Session, spans: Sequence[range]
) -> str | None:
    """What has changed since the work was saved, if anything. It may ask each model again."""
    for name, value in current.digests.items():
        if saved.digests.get(name) != value:
            return f"{name} changed"
    tolerance = ROUNDING if saved.hardware == current.hardware else _OTHER_HARDWARE
    if any(gap > tolerance for gap in map(relative_gap, saved.truth, current.truth)):
        return "the task now gives other candidates or true futures"
    seeded = {e.row.id for e in session.shown if e.predictor.capabilities.deterministic_seed}
    for entry in session.entries if saved.answers else ():
        key = entry.row.key
        first = max(saved.answers, key=lambda a: (len(a.samples.get(key, ())), -a.start))
        before = first.samples.get(key, {})
        if not before or any(sample.model not in seeded for sample in before.values()):
            continue
        span = next(span for span in spans if span.start == first.start)
        now = _Replay(before).run(session, entry, span)
        for call, old in before.items():
            if (new := now.get(call)) and not old.differs(new, tolerance):
                continue
            # A model whose own repeats differ nearly as much is noisy, and has not changed.
            again = _Replay([call]).run(session, entry, span).get(call)
            if new and again and new.differs(again, old.gap(new) / 10):
                break
            return f"the first answers of model {old.model!r} changed"
    return None


class _Done(BaseException):
    """Ends the work on a row early."""


@attrs.define
class _Replay(DiskCache):
    """Repeats a row's first `calls` in the same batches, since their size affects rounding."""

    calls: Collection[str]
    samples: dict[str, AnswerSample] = attrs.field(factory=dict)

    def run(self, session: Session, entry: ModelEntry, span: range) -> dict[str, AnswerSample]:
        chunk = session.chunk(span, self)
        with contextlib.suppress(_Done):
            session.run_row(entry, chunk)
        chunk.forget()
        return self.samples

    def remember(self, question: Hashable, compute: Callable[[], Arrays]) -> Arrays:
        answer = compute()
        if isinstance(question, Call) and repr(question) in self.calls:
            self.samples.setdefault(repr(question), sample_of(question, answer))
            if len(self.samples) == len(self.calls):
                raise _Done
        return answer
