from pathlib import Path

import pytest
from click.testing import CliRunner

import wamprobe
import wamprobe_starter
from wamprobe.cli import main
from wamprobe.testing import DotTask


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line, **more: CliRunner().invoke(main, line.split(), **more)


def test_the_demo_writes_a_new_folder_each_time(cli):
    assert [cli("demo --contexts 2").exit_code for _ in range(2)] == [0, 0]
    assert Path("runs/demo-2/pointmass/summary.json").exists()


def test_a_scaffold_carries_its_name_and_replaces_nothing(cli):
    assert cli("new metric my-metric").exit_code == 0
    assert 'name="my_metric"' in Path("my-metric/src/my_metric/metric.py").read_text()
    assert "exists already" in cli("new metric my-metric").stderr


def test_a_missing_name_gets_its_extra(cli):
    registry = wamprobe.Registry([wamprobe_starter])
    assert "pip install '.[gym]'" in cli("run --task pusht --model x", obj=registry).stderr


def test_a_bare_network_is_told_how_to_become_an_adapter():
    class Network:
        def forward(self):
            pass

    with pytest.raises(wamprobe.UsageError, match="TorchAdapter"):
        wamprobe.evaluate(Network(), DotTask())
