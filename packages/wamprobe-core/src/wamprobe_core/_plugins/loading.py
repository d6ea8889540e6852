"""From the names that users type to tasks and models."""

import hashlib
import importlib
import inspect
import operator
import sys
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from .._api.task import Task
from .._base.errors import UsageError, blame
from .._base.options import call_with_options, parse_spec, suggest
from .registry import KINDS, Registry


def load_task(task: str | Task, registry: Registry | None = None) -> Task:
    """A task from `NAME[,key=value...]`, where NAME may also be `file.py:attr` or `module:attr`."""
    if isinstance(task, str):
        task = _build("tasks", *parse_spec(task), registry or Registry())
    if not isinstance(task, Task):
        raise UsageError(f"a task is a name or a wamprobe.Task, not {type(task).__name__}")
    return task


def load_adapter(model: Any, registry: Registry | None = None) -> tuple[Any, str | None]:
    """An adapter, and the id that its option `id=` gives it.

    A URL goes to the adapter that is registered under its scheme, as the option `url`.
    """
    if not isinstance(model, str):
        return (call_with_options(model, {}, "the model") if _is_factory(model) else model), None
    name, options = parse_spec(model)
    model_id = options.pop("id", None)
    scheme, is_url, _ = name.partition("://")
    if is_url:
        name, options = scheme, {"url": name, **options}
    return _build("adapters", name, options, registry or Registry()), model_id


def _is_factory(target: Any) -> bool:
    return inspect.isclass(target) or inspect.isroutine(target) or isinstance(target, partial)


def _build(kind: str, name: str, options: dict[str, str], registry: Registry) -> Any:
    if ":" not in name and not name.endswith(".py"):
        return registry.create(kind, name, options)
    what = f"{KINDS[kind]} {name!r}"
    target = load_attribute(name)
    if _is_factory(target):
        with blame(what):
            return call_with_options(target, options, what)
    if options:
        raise UsageError(f"{what} is a finished object and takes no option {next(iter(options))!r}")
    return target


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
