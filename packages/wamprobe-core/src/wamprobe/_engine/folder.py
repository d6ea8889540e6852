"""A run folder: claimed by one process, and finished all at once."""

import contextlib
import hashlib
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np
from typing_extensions import Self

from .._base.errors import FolderTakenError, UsageError, WAMProbeError, blame
from .._base.storage import DAMAGED, locked, replacing, sha256_of, writing_to
from .._plugins.registry import Registry
from .._record.record import (
    EXAMPLES,
    RESULTS,
    SUMMARY,
    UNFINISHED,
    Reporter,
    RunRecord,
    as_stored,
    example_files,
)
from .._record.summary import Summary
from .journal import Journal


class RunFolder:
    """A context manager that holds the folder's lock. `summary.json` marks a finished run."""

    def __init__(self, path: Path, registry: Registry, overwrite: bool = False) -> None:
        self.path = path
        self.journal = Journal(path / UNFINISHED)
        self._registry = registry
        self._overwrite = overwrite

    def __enter__(self) -> Self:
        with writing_to(self.path):
            if self.path.exists() and not self.path.is_dir():
                raise UsageError(f"the output {self.path} is a file, not a folder")
            if not self.journal.path.is_dir() or (self.path / SUMMARY).exists():
                self._check_vacant()
            self._created = not self.path.exists()
            self.journal.path.mkdir(parents=True, exist_ok=True)
        self._lock = contextlib.ExitStack()
        self._lock.enter_context(locked(self.journal.path / "lock", self.path))
        return self

    def __exit__(self, *_: object) -> None:
        half_written = (self.path / RESULTS).exists() and not (self.path / SUMMARY).exists()
        worth_keeping = half_written or self.journal.identity() is not None
        self._lock.close()
        if not worth_keeping:
            shutil.rmtree(self.journal.path, ignore_errors=True)
            if self._created:
                with contextlib.suppress(OSError):
                    self.path.rmdir()

    def remove_finished_run(self) -> None:
        """Remove WAMProbe's own files, the mark of a finished run first."""
        for name in self._own_files():
            (self.path / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            (self.path / EXAMPLES).rmdir()

    def finish(self, record: RunRecord) -> tuple[RunRecord, list[WAMProbeError]]:
        """Write the record and its reports. A reporter that fails does not cost the run."""
        digest = hashlib.sha256()
        with replacing(self.path / RESULTS, self.journal.path) as file:
            for block in record.result_blocks():
                digest.update(block)
                file.write(block)
        artifacts = {RESULTS: digest.hexdigest()}
        for name, arrays in record.examples.items():
            (self.path / EXAMPLES).mkdir(exist_ok=True)
            with replacing(self.path / name, self.journal.path) as file:
                np.savez_compressed(file, **arrays)  # type: ignore[arg-type]
            artifacts[name] = sha256_of(self.path / name)
        provenance = attrs.evolve(record.typed.provenance, artifacts=artifacts)
        summary = as_stored(attrs.evolve(record.typed, provenance=provenance))
        record = attrs.evolve(record, summary=summary, path=self.path)
        _, failures = write_reports(record, self._registry, self.journal.path)
        with replacing(self.path / SUMMARY, self.journal.path) as file:
            file.write(json.dumps(record.summary, indent=1, allow_nan=False).encode() + b"\n")
        self._lock.close()
        shutil.rmtree(self.journal.path, ignore_errors=True)
        return record, failures

    def _own_files(self) -> list[str]:
        names = [SUMMARY, RESULTS, *(r.filename for r in _reporters(self._registry)[0])]
        with contextlib.suppress(*DAMAGED, TypeError, AttributeError, UsageError):
            names += example_files(
                Summary.from_dict(json.loads((self.path / SUMMARY).read_bytes()))
            )
        return names

    def _check_vacant(self) -> None:
        taken = [name for name in self._own_files() if (self.path / name).exists()]
        if taken and not _looks_like_ours(self.path / SUMMARY):
            raise FolderTakenError(
                f"{self.path} holds a {taken[0]} but no WAMProbe run; choose another --output"
            )
        if taken and not self._overwrite:
            raise FolderTakenError(
                f"{self.path} holds a finished run; pass --overwrite or choose another --output"
            )
        if (self.path / EXAMPLES).is_file():
            raise FolderTakenError(f"{self.path / EXAMPLES} is a file; choose another --output")


def _looks_like_ours(summary: Path) -> bool:
    """By its first lines, so that a truncated run can be overwritten too."""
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
    record: RunRecord, registry: Registry, scratch: Path | None = None
) -> tuple[Sequence[Path], list[WAMProbeError]]:
    """Run every reporter into the record's folder: the files written, and the failures."""
    assert record.path
    reporters, failures = _reporters(registry)
    written = []
    for reporter in reporters:
        try:
            with blame(f"writing {reporter.filename}"):
                text = reporter.render(record)
        except WAMProbeError as error:
            failures.append(error)
            continue
        written.append(record.path / reporter.filename)
        with replacing(written[-1], scratch) as file:
            file.write(text.encode(errors="backslashreplace"))
    return written, failures
