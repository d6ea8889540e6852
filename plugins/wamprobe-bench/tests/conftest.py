from pathlib import Path

import pytest
from click.testing import CliRunner

import wamprobe_bench
from wamprobe import Factory, Registry, hookimpl
from wamprobe.cli import main
from wamprobe.plugin import Rule
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask

MODEL = """
import os
from pathlib import Path
from wamprobe.testing import DotModel

class Dot(DotModel):
    def __init__(self, weights: str, **ignored):
        super().__init__(float(Path(weights).read_text()) * float(os.environ.get("FACTOR", 1)))

    def predict(self, batch):
        with open("calls", "a") as log:
            log.write(".")
        return super().predict(batch)
"""


class Plugin:
    @hookimpl
    def wamprobe_tasks(self):
        return [Factory("dot", DotTask)]

    @hookimpl
    def wamprobe_metrics(self):
        return [Factory("final_error", FINAL_ERROR)]

    @hookimpl
    def wamprobe_rules(self):
        rule = Rule(
            question="accurate", metric="final_error", yes=0.1, no=0.5, says="It errs by {}"
        )
        return [Factory("rules", [rule])]


@pytest.fixture
def registry():
    return Registry([wamprobe_bench, Plugin()])


@pytest.fixture
def dot_with_floor():
    class Floor:
        @hookimpl
        def wamprobe_adapters(self):
            return [Factory("copy-last", lambda: DotModel(0.0, model_id="copy-last"), role="mark")]

    return Registry([Plugin(), Floor()])


@pytest.fixture
def cli(registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text(MODEL)
    Path("suite.toml").write_text(
        'contexts = 20\ntasks = ["dot", {task = "dot,horizon=6", name = "long"}]'
    )
    return lambda *words: CliRunner().invoke(main, words, obj=registry, catch_exceptions=False)
