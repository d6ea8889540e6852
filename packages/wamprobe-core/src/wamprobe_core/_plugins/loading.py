"""Imports what a user names as `file.py:attr` or `module:attr`."""

import hashlib
import importlib
import operator
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from .._base.errors import UsageError, blame
from .._base.options import suggest


def load_attribute(name: str) -> Any:
    """What `file.py:attr` or `package.module:attr` names."""
    location, _, attribute = name.rpartition(":")
    if not location or not attribute or name.endswith(".py"):
        raise UsageError(f"{name!r} does not say what to load; write it as file.py:Name")
    with blame(f"importing {location}"):
        module = _import_file(location) if location.endswith(".py") else _import_module(location)
    try:
        return operator.attrgetter(attribute)(module)
    except AttributeError:
        public = [key for key in vars(module) if not key.startswith("_")]
        raise UsageError(f"{location} has no {attribute!r}; {suggest(attribute, public)}") from None


class _UsersFolders:
    """The folders that models and tasks came from. It refuses a module that two of them have.

    Python keeps one module per name, so two checkouts would silently run the same code.
    """

    def __init__(self) -> None:
        self._folders: list[Path] = []

    def add(self, folder: Path) -> None:
        self._folders = [f for f in self._folders if f != folder and str(f) in sys.path] + [folder]
        if self._folders[1:]:
            if self not in sys.meta_path:  # For what is imported later.
                sys.meta_path.insert(0, self)
            here = {path.stem for path in folder.iterdir()}
            for name in [name for name in sys.modules if name.partition(".")[0] in here]:
                self.find_spec(name)

    def find_spec(self, name: str, *_: object) -> None:
        stems = [f.joinpath(*name.split(".")) for f in self._folders if str(f) in sys.path]
        files = [file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py")]
        found = list(dict.fromkeys(file.resolve() for file in files if file.is_file()))
        if found[1:]:
            raise UsageError(
                f"{found[0]} and {found[-1]} are both the module {name!r}, and one process can "
                "import only one. Rename one, or run the models in separate commands and compare"
            )


_FOLDERS = _UsersFolders()


def _import_module(name: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    _FOLDERS.add(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise UsageError(f"there is no module {name!r}; a file needs its .py") from None
        raise


def _import_file(location: str) -> ModuleType:
    path = Path(location).expanduser().resolve()
    if not path.is_file():
        raise UsageError(f"there is no file {location}")
    # Named by content and compiled afresh, so that an edited file is never served stale.
    source = path.read_bytes()
    name = f"_wamprobe_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.insert(0, str(path.parent))
        _FOLDERS.add(path.parent)
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
