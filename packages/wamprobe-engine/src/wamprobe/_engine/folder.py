"""A run folder, which one process locks and whose files all appear when the run ends."""

import contextlib
import hashlib
import itertools
import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
from typing_extensions import Self

from wamprobe_core import Registry, UsageError, WAMProbeError
from wamprobe_core.plugin import blame, replacing, sha256_of

from .._base.storage import DAMAGED, FolderTakenError, locked, save_arrays, save_record, writing_to
from .._record.record import CONTEXTS, EXAMPLES, RESULTS, SUMMARY, UNFINISHED, RunRecord
from .._record.results import result_blocks
from .journal import Journal

IDENTITY, ORIGIN = "identity.zip", ".origin.zip"
"""The files with the `Identity` of unfinished work, and with that of a finished run."""
_NOT_OURS = "{} is not as WAMProbe wrote it, so it is not replaced; rename it"


class RunFolder:
    """A context manager that holds the folder's lock. `summary.json` marks a finished run."""

    def __init__(self, path: Path, registry: Registry, may_be_finished: bool = False) -> None:
        self.path = path
        self.journal = Journal(path / UNFINISHED)
        self._staged = self.journal.path / "staged"
        self._registry = registry
        self._may_be_finished = may_be_finished
        self._reports: list[str] = []
        for name in registry.names("reporters"):
            registry.find("reporters", name)  # A name claimed twice stops the run.
            with contextlib.suppress(WAMProbeError):  # `finish` tells of a broken reporter.
                self._reports.append(registry.create("reporters", name).filename)

    def __enter__(self) -> Self:
        with writing_to(self.path):
            if self.path.exists() and not self.path.is_dir():
                raise UsageError(f"the output {self.path} is a file, not a folder")
            if obstacle := next(self._obstacles(), None):
                raise FolderTakenError(f"{obstacle} or choose another --output")
            self._created = not self.path.exists()
            self.journal.path.mkdir(parents=True, exist_ok=True)
        self._lock = contextlib.ExitStack()
        self._lock.enter_context(locked(self.journal.path / "lock", self.path))
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            with contextlib.suppress(UsageError):  # The disk may be what failed.
                self.journal.flush()
        worth_keeping = (self._staged / SUMMARY).exists() or self.has_saved_work()
        self._lock.close()
        if not worth_keeping:
            shutil.rmtree(self.journal.path, ignore_errors=True)
            if self._created:
                with contextlib.suppress(OSError):
                    self.path.rmdir()

    def has_saved_work(self) -> bool:
        return any(self.journal.path.glob("c*.zip"))

    def is_finished(self) -> bool:
        """Only the first lines are checked, so that a truncated run can be overwritten too."""
        with contextlib.suppress(OSError), (self.path / SUMMARY).open("rb") as file:
            head = file.read(128)
            return b'"schema_version"' in head and b'"kind"' in head
        return False

    def finish(
        self, record: RunRecord, identity: Any = None, with_reports: bool = True
    ) -> tuple[RunRecord, list[WAMProbeError]]:
        """Write the record and its reports. A reporter's failure is returned, not raised.

        An earlier run stays until every file of this one is on the disk.
        """
        staged = self._staged
        (staged / EXAMPLES).mkdir(parents=True, exist_ok=True)
        lines = result_blocks(record.tables, record.context_ids, record.episodes)
        artifacts = {RESULTS: _write(staged / RESULTS, lines)}
        for name, arrays in record.array_files().items():
            save_arrays(staged / name, arrays)
            artifacts[name] = sha256_of(staged / name)
        record = _with_hashes(attrs.evolve(record, path=self.path), artifacts=artifacts)
        reports, failures = _render(record, self._registry, staged) if with_reports else ({}, [])
        record = _with_hashes(record, reports=reports)
        save_record(staged / ORIGIN, identity)
        _write_summary(staged, record.summary)
        self._remove_finished_run()
        # Move the summary first: its hashes are what tells our reports from the user's files.
        for name in [*artifacts, ORIGIN, SUMMARY, *reports]:
            (self.path / name).parent.mkdir(exist_ok=True)
            (staged / name).replace(self.path / name)
        self._lock.close()
        shutil.rmtree(self.journal.path, ignore_errors=True)
        return record, failures

    def _remove_finished_run(self) -> None:
        """Remove WAMProbe's own files, and nothing else."""
        reports = [name for name in self._reports if not _is_users(self.path / name)]
        names = [*reports, SUMMARY, RESULTS, CONTEXTS]
        with contextlib.suppress(*DAMAGED, UsageError):
            names += RunRecord(_read_summary(self.path), [], {}).example_files
        for name in names:
            (self.path / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            (self.path / EXAMPLES).rmdir()

    def _obstacles(self) -> Iterator[str]:
        """What is in the way of a new run, each with how to remove it."""
        if self.is_finished():
            if not self._may_be_finished:
                yield f"{self.path} holds a finished run; pass --overwrite"
        elif not (self._staged / SUMMARY).exists():  # Else a run stopped as it moved its files.
            for name in (SUMMARY, RESULTS):
                if (self.path / name).exists():
                    yield f"{self.path} holds a {name} but no WAMProbe run; rename it"
        for name in self._reports:
            if _is_users(self.path / name):
                yield _NOT_OURS.format(self.path / name)
        if (self.path / EXAMPLES).is_file():
            yield f"{self.path / EXAMPLES} is a file; rename it"


def numbered_folders(stem: Path, continuing: bool) -> Iterator[Path]:
    """`stem`, `stem-2` and so on. To continue, they begin at the latest that exists."""
    taken = [path.name.rpartition("-")[2] for path in stem.parent.glob(f"{stem.name}-*")]
    first = max((int(number) for number in taken if continuing and number.isdecimal()), default=1)
    for number in itertools.count(first):
        yield stem if number == 1 else stem.with_name(f"{stem.name}-{number}")


def write_reports(record: RunRecord, registry: Registry) -> tuple[list[Path], list[WAMProbeError]]:
    """Rebuild a finished run's reports: the files written, and the failures."""
    assert record.path
    # Leave out the reports' hashes, which the reports did not hold when they were first made.
    written, failures = _render(_with_hashes(record, reports={}), registry, record.path)
    stored = _read_summary(record.path)
    if (hashes := stored["provenance"].get("reports")) is not None and hashes | written != hashes:
        hashes.update(written)
        _write_summary(record.path, stored)
    return [record.path / name for name in written], failures


def _with_hashes(record: RunRecord, **hashes: dict[str, str]) -> RunRecord:
    provenance = record.summary["provenance"] | hashes
    return attrs.evolve(record, summary=record.summary | {"provenance": provenance})


def _render(
    record: RunRecord, registry: Registry, folder: Path
) -> tuple[dict[str, str], list[WAMProbeError]]:
    """Run every reporter into `folder`: the SHA-256 of each file by its name, and the failures."""
    assert record.path
    written, failures = {}, []
    for name in registry.names("reporters"):
        try:
            reporter = registry.create("reporters", name)
            with blame(f"writing {reporter.filename}"):
                content = reporter.render(record).encode(errors="backslashreplace")
            place = record.path / reporter.filename
            if _is_users(place) and not (place.is_file() and place.read_bytes() == content):
                raise UsageError(_NOT_OURS.format(place))
            written[reporter.filename] = _write(folder / reporter.filename, [content])
        except WAMProbeError as error:
            failures.append(error)
    return written, failures


def _is_users(report: Path) -> bool:
    """Whether there is a file in a report's place that the user wrote or edited."""
    with contextlib.suppress(*DAMAGED):
        provenance = _read_summary(report.parent)["provenance"]
        if written := provenance.get("reports", {}).get(report.name):
            return bool(written != sha256_of(report))
        # A run of the first release has no hashes of its reports, which name its suite.
        return provenance["suite_fingerprint"].encode() not in report.read_bytes()
    return report.exists()


def _read_summary(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / SUMMARY).read_bytes()))


def _write_summary(folder: Path, summary: dict[str, Any]) -> None:
    _write(folder / SUMMARY, [json.dumps(summary, indent=1, allow_nan=False).encode(), b"\n"])


def _write(path: Path, blocks: Iterable[bytes]) -> str:
    """Write a file, and return its SHA-256."""
    hashed = hashlib.sha256()
    with replacing(path) as file:
        for block in blocks:
            hashed.update(block)
            file.write(block)
    return hashed.hexdigest()
