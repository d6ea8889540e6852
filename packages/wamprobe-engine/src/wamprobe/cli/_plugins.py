"""`wamprobe list-plugins`."""

import json

import click

from wamprobe_core import UsageError
from wamprobe_core._plugins.registry import KINDS

from .._record.terminal import wrap
from ._shared import current_registry


@click.command("list-plugins")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
def list_plugins(as_json: bool) -> None:
    """Show each distribution, its version and what it adds, or why it failed to load."""
    registry = current_registry()
    entries = [
        {
            "distribution": plugin.distribution,
            "version": plugin.version,
            "status": "broken" if plugin.error else "ok",
            "error": plugin.error,
            **{kind: [f.name for f in plugin.factories.get(kind, ())] for kind in KINDS},
        }
        for plugin in registry.plugins
    ]
    if as_json:
        click.echo(json.dumps(entries, indent=1))
    else:
        for plugin in registry.plugins:
            click.echo(f"{plugin.distribution} {plugin.version or ''}".rstrip())
            if plugin.error:
                click.echo(f"  broken: {plugin.error}")
            for kind, factories in plugin.factories.items():
                names = ", ".join(factory.name for factory in factories)
                click.echo("\n".join(wrap(f"{kind}: {names}", 2)))
    conflicts = []
    for kind in KINDS:
        for name in registry.names(kind):
            try:
                registry.find(kind, name)
            except UsageError as error:
                conflicts.append(str(error))
    if conflicts:
        raise UsageError("\n".join(conflicts))
