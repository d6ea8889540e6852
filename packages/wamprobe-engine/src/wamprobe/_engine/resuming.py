"""The one rule for saved work: it is used only with `--continue`, and only if nothing changed."""

import contextlib
import sys
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, UsageError
from wamprobe_core._api.chunk import Arrays

from .._base.plain import Plain
from .._base.progress import printable
from .._models.batched import Call
from .disk_cache import DiskCache
from .first_answers import AnswerSample, FirstAnswers, sample_of
from .identity import Identity
from .model_entries import ModelEntry
from .options import RunOptions
from .session import Session

REDONE_SECONDS = 60.0
"""Without `--continue`, unfinished work of fewer seconds is done again, and more is refused."""
_ROUNDING = 1e-5
"""How far an answer may move on the same hardware, as a share of its largest value."""
_OTHER_HARDWARE = 0.02
"""The tolerance on other hardware, which rounds half precision differently."""


@attrs.frozen(eq=False)
class Origin(Plain):
    """What saved work came from."""

    identity: Identity
    answers: list[FirstAnswers]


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


def find_change(
    saved: Origin, current: Identity, session: Session, spans: Sequence[range]
) -> str | None:
    """What has changed since the work was saved, if anything. It may ask each model again."""
    for name, value in current.digests.items():
        if saved.identity.digests.get(name) != value:
            return f"{name} changed"
    tolerance = _ROUNDING if saved.identity.hardware == current.hardware else _OTHER_HARDWARE
    truths = zip(saved.identity.truth, current.truth, strict=False)
    if any(_gap(before, now) > tolerance for before, now in truths):
        return "the task now gives other candidates or true futures"
    seeded = {e.row.id for e in session.shown if e.predictor.capabilities.deterministic_seed}
    for entry in session.entries if saved.answers else ():
        key = entry.row.key
        first = max(saved.answers, key=lambda a: (len(a.samples.get(key, ())), -a.start))
        samples = first.samples.get(key, [])
        if samples and all(sample.model in seeded for sample in samples):
            span = next(span for span in spans if span.start == first.start)
            replay = _replay(session, entry, span, samples, tolerance)
            if not replay.awaited:
                continue
            # A model whose own repeats differ nearly as much is noisy, and has not changed.
            noisy = replay.other and (
                _replay(session, entry, span, [replay.other], replay.gap / 10).awaited
            )
            if not noisy:
                return f"the first answers of model {replay.awaited[0].model!r} changed"
    return None


class _Done(BaseException):
    """Ends the work on a row early."""


@attrs.define
class _AnswerCheck(DiskCache):
    """Compares answers with the `awaited` samples. The first mismatch is kept in `other`."""

    awaited: deque[AnswerSample]
    tolerance: float
    other: AnswerSample | None = None
    gap: float = 0.0

    def remember(self, question: Hashable, compute: Callable[[], Arrays]) -> Arrays:
        answer = compute()
        if isinstance(question, Call) and repr(question) == self.awaited[0].question:
            old, new = self.awaited[0], sample_of(question, answer)
            gap = max(_gap(old.values[name], values) for name, values in new.values.items())
            other_pixels = old.checksum != new.checksum and self.tolerance <= _ROUNDING
            if gap > self.tolerance or other_pixels:
                self.other, self.gap = new, gap
                raise _Done
            self.awaited.popleft()
            if not self.awaited:
                raise _Done
        return answer


def _replay(
    session: Session,
    entry: ModelEntry,
    span: range,
    samples: Sequence[AnswerSample],
    tolerance: float,
) -> _AnswerCheck:
    """Repeats a row's first calls in the same batches, since their size affects rounding."""
    replay = _AnswerCheck(deque(samples), tolerance)
    chunk = Chunk.make(session.task, session.evaluation.seed, span, session.plan.views, replay)
    with contextlib.suppress(_Done):
        session.run_row(entry, chunk)
    chunk.forget()
    return replay


def _gap(saved: Array, current: Array) -> float:
    """The largest difference, as a share of the largest value."""
    if saved.shape != current.shape:
        return np.inf
    difference = float(np.nan_to_num(np.abs(saved.astype(np.float64) - current)).max())
    return difference and difference / (float(np.nanmax(np.abs(saved))) or difference)
