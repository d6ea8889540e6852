"""Makes `pip install -e .` live for the members, which pip installs as copies."""

import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MembersFirst(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version == "editable":
            sources = sorted(str(path) for path in Path(self.root).glob("*/wamprobe-*/src"))
            pth = Path(self._scratch.name, "wamprobe_suite.pth")
            pth.write_text(f"import sys; sys.path[:0] = {sources!a}\n")
            build_data["force_include_editable"] = {str(pth): pth.name}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
