"""The code that this process has imported, so that a change to it can be noticed."""

import contextlib
import functools
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from wamprobe_core.plugin import sha256_of

_IMPORT = re.compile(r"^[ \t]*(?:from|import) +([\w., ]+?)(?: import\b|$| *[#;])", re.MULTILINE)


def own_modules() -> dict[str, str]:
    """The file of each imported module that belongs neither to Python nor to a package."""
    files = ((name, members.get("__file__")) for name, members in _modules())
    return {name: file for name, file in files if isinstance(file, str) and _is_own(file)}


def library_versions() -> dict[str, str]:
    """The version that each imported package gives itself."""
    versions = ((name, members.get("__version__")) for name, members in _modules())
    return {name: str(v) for name, v in versions if isinstance(v, str) and "." not in name}


def file_digest(file: str | Path) -> str | None:
    """The file's SHA-256, or None if it cannot be read."""
    with contextlib.suppress(OSError):
        return sha256_of(Path(file))
    return None


def with_written_imports(files: Iterable[Path]) -> set[Path]:
    """These files, and those beside them or in the working folder that they import.

    Nothing is run, so a package counts as a whole.
    """
    found: set[Path] = set()
    waiting = [file.resolve() for file in files]
    roots = {Path.cwd(), *(file.parent for file in waiting)}
    while waiting:
        if (file := waiting.pop()) not in found and file.is_file():
            found.add(file)
            lines = _IMPORT.findall(file.read_text("utf-8", errors="replace"))
            for name in {name for line in lines for name in re.findall(r"\w+", line)}:
                waiting += [path for root in roots for path in module_files(root, name)]
    return found


def module_files(root: Path, name: str) -> list[Path]:
    """The files that the top-level module or package `name` would have in the folder `root`."""
    return [root / f"{name}.py", *(root / name).rglob("*.py")]


def _modules() -> Iterator[tuple[str, dict[str, Any]]]:
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType):
            # Any other way to its members would make a lazy module load.
            yield name, object.__getattribute__(module, "__dict__")


@functools.cache
def _is_own(file: str) -> bool:
    if "site-packages" in file or "dist-packages" in file:
        return False
    return not file.startswith(_pythons_folders()) and Path(file).is_file()


@functools.cache
def _pythons_folders() -> tuple[str, ...]:
    return tuple(sysconfig.get_paths()[name] for name in ("stdlib", "platstdlib", "scripts"))
