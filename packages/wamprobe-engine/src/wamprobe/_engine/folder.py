"""A run folder, which one process locks and whose files all appear when the run ends."""

import contextlib
import hashlib
import itertools
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
from typing_extensions import Self

from wamprobe_core import Registry, UsageError, WAMProbeError
from wamprobe_core.plugin import blame, replacing, sha256_of

from .._base.storage import (
    DAMAGED,
    FolderTakenError,
    load_tree,
    locked,
    save_arrays,
    save_tree,
    writing_to,
)
from .._record.record import (
    CONTEXTS,
    EXAMPLES,
    RESULTS,
    SUMMARY,
    UNFINISHED,
    Reporter,
    RunRecord,
    example_files,
)
from .._record.summary import Summary
from .journal import Journal

_ORIGIN = ".origin.zip"
"""What a finished run came from, so that `--continue` can tell whether it is the one asked for."""


class RunFolder:
    """A context manager that holds the folder's lock. `summary.json` marks a finished run."""

    def __init__(self, path: Path, registry: Registry, may_be_finished: bool = False) -> None:
        self.path = path
        self.journal = Journal(path / UNFINISHED)
        self._staged = self.journal.path / "staged"
        self._registry = registry
        self._may_be_finished = may_be_finished

    def __enter__(self) -> Self:
        with writing_to(self.path):
            if self.path.exists() and not self.path.is_dir():
                raise UsageError(f"the output {self.path} is a file, not a folder")
            self._check_vacant()
            self._created = not self.path.exists()
            self.journal.path.mkdir(parents=True, exist_ok=True)
        self._lock = contextlib.ExitStack()
        self._lock.enter_context(locked(self.journal.path / "lock", self.path))
        return self

    def __exit__(self, *_: object) -> None:
        worth_keeping = self._is_half_moved() or self.journal.identity() is not None
        self._lock.close()
        if not worth_keeping:
            shutil.rmtree(self.journal.path, ignore_errors=True)
            if self._created:
                with contextlib.suppress(OSError):
                    self.path.rmdir()

    def is_finished(self) -> bool:
        return _looks_like_ours(self.path / SUMMARY)

    def origin(self) -> Any:
        """What `finish` was given as the origin, or None."""
        with contextlib.suppress(*DAMAGED):
            return load_tree(self.path / _ORIGIN)
        return None

    def finish(
        self, record: RunRecord, origin: Any = None, with_reports: bool = True
    ) -> tuple[RunRecord, list[WAMProbeError]]:
        """Write the record and its reports. A reporter that fails does not cost the run.

        An earlier run stays until every file of this one is on the disk.
        """
        (self._staged / EXAMPLES).mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        with replacing(self._staged / RESULTS) as file:
            for block in record.result_blocks():
                digest.update(block)
                file.write(block)
        artifacts = {RESULTS: digest.hexdigest()}
        contexts = record.context_arrays()
        for name, arrays in (record.examples | ({CONTEXTS: contexts} if contexts else {})).items():
            save_arrays(self._staged / name, arrays)
            artifacts[name] = sha256_of(self._staged / name)
        record = _with_hashes(attrs.evolve(record, path=self.path), artifacts=artifacts)
        reports, failures = (
            _write_reports(record, self._registry, self._staged) if with_reports else ({}, [])
        )
        record = _with_hashes(record, reports=reports)
        save_tree(self._staged / _ORIGIN, origin)
        _write_summary(self._staged, record.summary)
        self._remove_finished_run()
        if record.examples or contexts:
            (self.path / EXAMPLES).mkdir(exist_ok=True)
        # Move the summary first: its hashes are what tells our reports from the user's files.
        for name in [*artifacts, _ORIGIN, SUMMARY, *reports]:
            (self._staged / name).replace(self.path / name)
        self._lock.close()
        shutil.rmtree(self.journal.path, ignore_errors=True)
        return record, failures

    def _remove_finished_run(self) -> None:
        """Remove WAMProbe's own files, and nothing else."""
        reports = [name for name in self._reports() if not _is_users(self.path / name)]
        names = [*reports, SUMMARY, RESULTS, CONTEXTS]
        with contextlib.suppress(*DAMAGED, TypeError, AttributeError, UsageError):
            names += example_files(Summary.from_dict(_read_summary(self.path)))
        for name in names:
            (self.path / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            (self.path / EXAMPLES).rmdir()

    def _reports(self) -> list[str]:
        return [reporter.filename for reporter in _reporters(self._registry)[0]]

    def _is_half_moved(self) -> bool:
        return (self._staged / SUMMARY).exists()

    def _check_vacant(self) -> None:
        finished = self.is_finished()
        taken = [name for name in (SUMMARY, RESULTS) if (self.path / name).exists()]
        if taken and not (finished or self._is_half_moved()):
            raise FolderTakenError(
                f"{self.path} holds a {taken[0]} but no WAMProbe run; choose another --output"
            )
        if finished and not self._may_be_finished:
            raise FolderTakenError(
                f"{self.path} holds a finished run; pass --overwrite or choose another --output"
            )
        for name in self._reports():
            if _is_users(self.path / name):
                raise FolderTakenError(f"{_not_ours(self.path / name)}, or choose another --output")
        if (self.path / EXAMPLES).is_file():
            raise FolderTakenError(f"{self.path / EXAMPLES} is a file; choose another --output")


def numbered_folders(stem: Path, continuing: bool) -> Iterator[Path]:
    """`stem`, `stem-2` and so on. To continue, they begin at the latest that exists."""
    taken = [path.name.rpartition("-")[2] for path in stem.parent.glob(f"{stem.name}-*")]
    first = max((int(number) for number in taken if continuing and number.isdecimal()), default=1)
    for number in itertools.count(first):
        yield stem if number == 1 else stem.with_name(f"{stem.name}-{number}")


def _with_hashes(record: RunRecord, **hashes: Mapping[str, str]) -> RunRecord:
    provenance = record.summary["provenance"] | hashes
    return attrs.evolve(record, summary=record.summary | {"provenance": provenance})


def _is_users(report: Path) -> bool:
    """Whether there is a file in a report's place that the user wrote or edited."""
    if not report.exists():
        return False
    with contextlib.suppress(*DAMAGED, TypeError, AttributeError):
        provenance = _read_summary(report.parent)["provenance"]
        if written := provenance.get("reports", {}).get(report.name):
            return bool(written != sha256_of(report))
        # A run of the first release has no hashes of its reports, which name its suite.
        return provenance["suite_fingerprint"].encode() not in report.read_bytes()
    return True


def _not_ours(report: Path) -> str:
    return f"{report} is not as WAMProbe wrote it, so it is not replaced; rename it"


def _read_summary(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / SUMMARY).read_bytes()))


def _write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    with replacing(folder / SUMMARY) as file:
        file.write(json.dumps(summary, indent=1, allow_nan=False).encode() + b"\n")


def _looks_like_ours(summary: Path) -> bool:
    """Only the first lines are checked, so that a truncated run can be overwritten too."""
    with contextlib.suppress(OSError), summary.open("rb") as file:
        head = file.read(128)
        return b'"schema_version"' in head and b'"kind"' in head
    return False


def _reporters(registry: Registry) -> tuple[list[Reporter], list[WAMProbeError]]:
    reporters, failures = [], []
    for name in registry.names("reporters"):
        registry.find("reporters", name)  # A name claimed twice stops the run.
        try:
            reporters.append(registry.create("reporters", name))
        except WAMProbeError as error:
            failures.append(error)
    return reporters, failures


def write_reports(
    record: RunRecord, registry: Registry
) -> tuple[Sequence[Path], list[WAMProbeError]]:
    """Rebuild a finished run's reports: the files written, and the failures."""
    assert record.path
    written, failures = _write_reports(_with_hashes(record, reports={}), registry, record.path)
    stored = _read_summary(record.path)
    if (hashes := stored["provenance"].get("reports")) is not None and hashes | written != hashes:
        hashes.update(written)
        _write_summary(record.path, stored)
    return [record.path / name for name in written], failures


def _write_reports(
    record: RunRecord, registry: Registry, folder: Path
) -> tuple[dict[str, str], list[WAMProbeError]]:
    """Run every reporter into `folder`: the SHA-256 of each file by its name, and the failures."""
    assert record.path
    reporters, failures = _reporters(registry)
    written = {}
    for reporter in reporters:
        name = reporter.filename
        try:
            with blame(f"writing {name}"):
                content = reporter.render(record).encode(errors="backslashreplace")
        except WAMProbeError as error:
            failures.append(error)
            continue
        place = record.path / name
        if _is_users(place) and not (place.is_file() and place.read_bytes() == content):
            failures.append(UsageError(_not_ours(place)))
            continue
        with replacing(folder / name) as file:
            file.write(content)
        written[name] = hashlib.sha256(content).hexdigest()
    return written, failures
