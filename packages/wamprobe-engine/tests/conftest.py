import pytest
from click.testing import CliRunner
from hypothesis import settings

from wamprobe import Factory, Registry, Reporter, hookimpl
from wamprobe.cli import main
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


def dot_model(gain: float = 1.0, frames: bool = False):
    return DotModel(gain, frames=frames)


class DotPlugin:
    @hookimpl
    def wamprobe_tasks(self):
        return [Factory("dot", DotTask)]

    @hookimpl
    def wamprobe_adapters(self):
        return [Factory("dot", dot_model, role="reference")]

    @hookimpl
    def wamprobe_metrics(self):
        return [Factory("final_error", FINAL_ERROR, packs=("errors",))]

    @hookimpl
    def wamprobe_reporters(self):
        return [Factory("text", Reporter("report.md", lambda run: str(run.summary["provenance"])))]


@pytest.fixture
def dot_plugin():
    return DotPlugin()


@pytest.fixture
def cli(dot_plugin, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, with the dot plugin and any others."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, *plugins):
        registry = Registry([dot_plugin, *plugins])
        return CliRunner().invoke(main, line.split(), obj=registry, catch_exceptions=False)

    return invoke
