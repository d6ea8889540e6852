"""`wamprobe new`."""

import importlib.util
import keyword
import re
from pathlib import Path

import click
import jinja2

from wamprobe.cli import current_registry
from wamprobe.plugin import writing_to
from wamprobe_core import UsageError

_TRY_IT = {
    "adapter": "wamprobe run --task pointmass --model {name}",
    "metric": "wamprobe run --task pointmass --model noisy --metrics {package} --all",
    "task": "wamprobe run --task {name} --model noisy",
}
_FILES = {
    "pyproject.toml": "common/pyproject.toml",
    "README.md": "common/README.md",
    "src/{package}/__init__.py": "{kind}/__init__.py",
    "src/{package}/{kind}.py": "{kind}/module.py",
    "tests/test_{package}.py": "{kind}/test.py",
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
    fields["try_it"] = _TRY_IT[kind].format(**fields)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("wamprobe_starter"), keep_trailing_newline=True
    )
    with writing_to(folder):
        for target, source in _FILES.items():
            path = folder / target.format(**fields)
            path.parent.mkdir(parents=True, exist_ok=True)
            template = templates.get_template(f"{source.format(**fields)}.jinja")
            path.write_text(template.render(fields), "utf-8")
    click.echo(
        f"Wrote ./{name}. Next:\n  pip install -e './{name}[test]'\n  pytest {name}\n"
        f"  {fields['try_it']}"
    )
