"""May saved work be used? A resumed run must never mix two models, or two tasks."""

import contextlib
import enum
import functools
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from wamprobe_core import Array, Chunk
from wamprobe_core._api.chunk import Arrays
from wamprobe_core.plugin import AnswerCache

from .._base.sources import file_digest, library_versions, own_modules
from .._models.batched import Call
from .identity import SCRIPT, Identity
from .model_entries import ModelEntry
from .session import Session
from .witness import Sample, Testimony, sample_of, variable_digest

_ROUNDING = 1e-6
_OTHER_HARDWARE = 0.02
"""How far another device's rounding may move an answer in half precision, as a share of it."""


class Doubt(enum.IntEnum):
    """How much speaks against continuing."""

    SURROUNDINGS = 1
    """Something changed that may or may not matter."""
    UNREPEATED = 2
    """A model's answers do not show that it is the same."""
    CHANGED = 3


@attrs.frozen
class Objection:
    doubt: Doubt
    text: str


@attrs.frozen(eq=False)
class Hearing:
    """Saved work and the present run, to be compared where the models are."""

    saved: Identity
    current: Identity
    testimonies: Sequence[Testimony]
    spans: Sequence[range]


def gravest_objection(session: Session, hearing: Hearing) -> Objection | None:
    """No model is asked once a change is certain."""
    found = []
    for objection in _objections(session, hearing):
        if objection.doubt is Doubt.CHANGED:
            return objection
        found.append(objection)
    return max(found, key=lambda objection: objection.doubt, default=None)


def _objections(session: Session, hearing: Hearing) -> Iterator[Objection]:
    saved, current = hearing.saved, hearing.current
    for name, value in current.digests.items():
        if saved.digests.get(name) != value:
            yield Objection(Doubt.CHANGED, f"{name} changed")
    if any(_gap(*pair) > _ROUNDING for pair in zip(saved.truth, current.truth, strict=False)):
        yield Objection(Doubt.CHANGED, "the task now gives other candidates or true futures")
    loaded = own_modules()
    modules = {item for testimony in hearing.testimonies for item in testimony.modules.items()}
    for name, (file, before) in sorted(modules, key=str):
        if file_digest(loaded.get(name, file)) != before:
            yield Objection(
                Doubt.SURROUNDINGS if name in SCRIPT else Doubt.CHANGED, f"{file} changed"
            )
    yield from _answers(session, hearing)
    changed = [
        name for name, v in current.surroundings.items() if saved.surroundings.get(name) != v
    ]
    versions = library_versions()
    for testimony in hearing.testimonies:
        changed += [
            f"the environment variable {name}, which your code names,"
            for name, value in testimony.variables.items()
            if variable_digest(name) != value
        ]
        libraries = testimony.libraries.items()
        changed += [f"the version of {name}" for name, v in libraries if versions.get(name, v) != v]
    yield from (Objection(Doubt.SURROUNDINGS, f"{name} changed") for name in changed)


def _answers(session: Session, hearing: Hearing) -> Iterator[Objection]:
    """Repeats each row's first calls, in the same batches, since their size affects rounding."""
    unseeded = [
        entry.predictor.id
        for entry in session.shown
        if not entry.predictor.capabilities.deterministic_seed
    ]
    for model in unseeded:
        yield Objection(Doubt.UNREPEATED, f"the answers of model {model!r} do not repeat")
    spans = {span.start: span for span in hearing.spans}
    for entry in session.entries:
        heard = [((t.samples or {}).get(entry.row.key, []), t.start) for t in hearing.testimonies]
        before, start = max(heard, key=lambda item: (len(item[0]), -item[1]), default=([], 0))
        if not before or any(sample.model in unseeded for sample in before):
            continue
        ask_again = functools.partial(_first_difference, session, entry, spans[start])
        if not (difference := ask_again(before)):
            continue
        model, gap, now = difference
        said = f"model {model!r} now answers a saved sample differently"
        if now and ask_again([now]):
            yield Objection(Doubt.UNREPEATED, f"the answers of model {model!r} do not repeat")
        elif gap <= _OTHER_HARDWARE:
            yield Objection(Doubt.UNREPEATED, f"{said}, by as little as other hardware would")
        else:
            yield Objection(Doubt.CHANGED, f"{said}, so its code or weights changed")


class _Difference(NamedTuple):
    model: str
    gap: float
    now: Sample | None
    """None if the run no longer comes to the question."""


class _Enough(BaseException):
    """Ends the work on a row early."""


class _Listener(AnswerCache):
    """Waits for the questions of some samples, until one is answered differently."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._awaited = deque(samples)
        self.difference: _Difference | None = _Difference(samples[0].model, np.inf, None)

    def remember(self, question: Hashable, compute: Callable[[], Arrays]) -> Arrays:
        answer = compute()
        if isinstance(question, Call) and repr(question) == self._awaited[0].question:
            old, new = self._awaited.popleft(), sample_of(question, answer)
            gap = max(_gap(old.values[name], values) for name, values in new.values.items())
            if gap > _ROUNDING or old.checksum != new.checksum:
                self.difference = _Difference(old.model, gap, new)
                raise _Enough
            if not self._awaited:
                self.difference = None
                raise _Enough
        return answer


def _first_difference(
    session: Session, entry: ModelEntry, span: range, samples: Sequence[Sample]
) -> _Difference | None:
    listener = _Listener(samples)
    chunk = Chunk.make(session.task, session.evaluation.seed, span, session.plan.views, listener)
    with contextlib.suppress(_Enough):
        session.run_row(entry, chunk)
    chunk.forget()
    return listener.difference


def _gap(saved: Array, current: Array) -> float:
    """The largest difference, as a share of the largest value."""
    if saved.shape != current.shape:
        return np.inf
    difference = float(np.nan_to_num(np.abs(saved.astype(np.float64) - current)).max())
    return difference and difference / (float(np.nanmax(np.abs(saved))) or difference)
