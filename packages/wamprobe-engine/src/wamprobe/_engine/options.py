"""How a run is carried out. None of this changes its results."""

from collections.abc import MutableMapping, Sequence
from pathlib import Path
from typing import Any

import attrs
from typing_extensions import Self

from wamprobe_core import UsageError


@attrs.frozen(kw_only=True)
class RunOptions:
    """The options that every command and function that makes a run has in common."""

    output: Path | None = attrs.field(default=None, converter=attrs.converters.optional(Path))
    """The run folder."""
    overwrite: bool = False
    """Whether to start again, and in the end replace the run that is in the folder."""
    continue_: bool = False
    """Whether to use the work that is saved in the folder, if its settings and models are these."""
    dry_run: bool = False
    """Whether a command only prints what the run would cost."""
    workers: int | None = None
    """The number of processes, each with its own models and task."""
    executor: str = "local"
    """Where the work runs, as `NAME[,key=value...]`."""
    progress: bool = False
    """Whether to show a progress bar."""
    reports: bool = True
    """Whether the run folder gets its reports."""
    under: Path | None = None
    """Without `output`, where to make a new run folder. With neither, nothing is written."""
    command: Sequence[str] = ("wamprobe.evaluate",)
    """How the run was started, for its provenance."""

    def __attrs_post_init__(self) -> None:
        if self.overwrite and self.continue_:
            raise UsageError("--overwrite starts again and --continue does not; give one of them")

    @classmethod
    def take(cls, keywords: MutableMapping[str, Any], command: str) -> Self:
        """Remove the options from the `keywords` of the Python function named `command`."""
        given = {name: keywords.pop(name) for name in attrs.fields_dict(cls) if name in keywords}
        return cls(**{"command": (command,), **given})
