"""`wamprobe new`."""

import importlib.util
import keyword
import re
from importlib import resources
from pathlib import Path
from string import Template

import click

from .._base.errors import UsageError
from .._base.storage import writing_to
from ._shared import current_registry

_TRY_IT = {
    "adapter": "wamprobe run --task pointmass --model $name",
    "metric": "wamprobe run --task pointmass --model noisy --metrics $package",
    "task": "wamprobe run --task $name --model noisy",
}
_FILES = {
    "pyproject.toml": "common/pyproject.toml",
    "README.md": "common/README.md",
    "src/$package/__init__.py": "$kind/__init__.py",
    "src/$package/$kind.py": "$kind/module.py",
    "tests/test_$package.py": "$kind/test.py",
}


@click.command()
@click.argument("kind", type=click.Choice(list(_TRY_IT)))
@click.argument("name")
def new(kind: str, name: str) -> None:
    """Write an installable plugin, with a working example and tests, into ./NAME."""
    package = name.replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or keyword.iskeyword(package):
        raise UsageError(f"{name!r} is no package name; use lower-case words, as in my-{kind}")
    folder = Path(name)
    if folder.exists():
        raise UsageError(f"./{name} exists already")
    taken = current_registry().names(f"{kind}s")
    if importlib.util.find_spec(package) or name in taken or package in taken:
        raise UsageError(f"the name {name!r} is taken by something installed; choose another")
    fields = {"name": name, "package": package, "kind": kind}
    fields["try_it"] = Template(_TRY_IT[kind]).substitute(fields)
    with writing_to(folder):
        for target, source in _FILES.items():
            template = (
                resources.files("wamprobe") / "templates" / f"{source}.in".replace("$kind", kind)
            )
            path = folder / Template(target).substitute(fields)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(Template(template.read_text("utf-8")).substitute(fields), "utf-8")
    click.echo(
        f"Wrote ./{name}. Next:\n  pip install -e './{name}[test]'\n  pytest {name}\n"
        f"  {fields['try_it']}"
    )
