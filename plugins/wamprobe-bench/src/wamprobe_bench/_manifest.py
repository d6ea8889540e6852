"""What a bench folder holds."""

import json
from pathlib import Path

import attrs

from wamprobe.plugin import from_data, saving
from wamprobe_core import UsageError

MANIFEST, INDEX = "bench.json", "index.html"
PARTS = ".parts"
"""The folder with a run for each model on each task, which `--continue` uses."""


@attrs.frozen
class Failure:
    task: str
    model: str
    message: str
    exit_status: int


@attrs.frozen
class Manifest:
    """The file that marks a finished bench."""

    suite: str
    runs: list[str]
    """The folders of the tasks on which some model finished."""
    failures: list[Failure]

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        try:
            return from_data(cls, json.loads((folder / MANIFEST).read_bytes()))
        except (OSError, ValueError, AttributeError, TypeError) as error:
            raise UsageError(f"{folder / MANIFEST} is damaged: {error!r}") from None

    def save(self, folder: Path) -> None:
        with saving(folder / MANIFEST) as file:
            file.write(json.dumps(attrs.asdict(self), indent=1).encode() + b"\n")
