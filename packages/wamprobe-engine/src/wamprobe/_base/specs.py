"""`NAME[,key=value...]`, the way in which users write a task or a model."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wamprobe_core import UsageError

OPTION_START = re.compile(r",(?=\s*[A-Za-z_][\w.-]*=)")


def parse_spec(text: str) -> tuple[str, dict[str, str]]:
    """The name and the options, still as text. A comma not followed by `key=` is kept."""
    name, *parts = OPTION_START.split(text)
    options: dict[str, str] = {}
    for part in parts:
        key, _, value = part.partition("=")
        key = key.strip().replace("-", "_")
        if key in options:
            raise UsageError(f"the option {key!r} is given twice")
        options[key] = value.strip()
    return name.strip(), options


def named_paths(options: Mapping[str, Any]) -> dict[str, Path]:
    """The options that name an existing file or folder, alone or as `file.py:attr`."""
    paths = {}
    for key, text in options.items():
        if text and isinstance(text, str):
            with contextlib.suppress(OSError, RuntimeError, ValueError):  # No path at all.
                path = Path(text.rpartition(":")[0] if ".py:" in text else text).expanduser()
                if path.exists():
                    paths[key] = path
    return paths
