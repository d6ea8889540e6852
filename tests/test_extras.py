"""The extras of the default install."""

import re
import tomllib
from pathlib import Path

import pytest

import wamprobe
import wamprobe_starter

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
EXTRAS = {
    extra: {re.match(r"[\w-]+", need)[0] for need in needs}
    for extra, needs in PROJECT["project"]["optional-dependencies"].items()
}
PLUGINS = [
    plugin
    for plugin in wamprobe.Registry().plugins
    if any(plugin.distribution in members for members in EXTRAS.values())
]


@pytest.mark.parametrize("plugin", PLUGINS, ids=lambda plugin: plugin.distribution)
def test_every_name_that_an_extra_brings_points_to_it_when_missing(plugin):
    bare = wamprobe.Registry([wamprobe_starter])
    by_default = {
        pack
        for other in wamprobe.Registry().plugins
        if other.distribution not in set().union(*EXTRAS.values())
        for factory in other.factories.get("metrics", ())
        for pack in factory.packs
    }
    for kind in ("tasks", "adapters", "metrics", "commands", "executors"):
        for factory in plugin.factories.get(kind, ()):
            for name in {factory.name, *factory.packs} - by_default:
                with pytest.raises(wamprobe.UsageError, match="pip install") as caught:
                    bare.find(kind, name)
                extra = re.search(r"\[(\w+)\]", str(caught.value))[1]
                assert plugin.distribution in EXTRAS[extra], name
