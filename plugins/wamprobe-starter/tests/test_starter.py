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


def test_the_demo_fits_a_screen_and_shows_a_video_that_looks_right_and_moves_wrong(cli):
    result = cli("demo")
    lines = result.stdout.splitlines()
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 100
    (folder,) = Path("runs").iterdir()
    verdict = wamprobe.RunRecord.load(folder).verdict("pretty-video")
    assert (verdict["looks_right"].answer, verdict["follows_action"].answer) == ("yes", "partly")


def test_a_scaffold_carries_its_name_and_replaces_nothing(cli):
    assert cli("new metric my-metric").exit_code == 0
    assert 'name="my_metric"' in Path("my-metric/src/my_metric/metric.py").read_text()
    assert "exists already" in cli("new metric my-metric").stderr


def test_a_missing_name_gets_its_extra(cli):
    registry = wamprobe.Registry([wamprobe_starter])
    assert "pip install '.[gym]'" in cli("run --task pusht --model x", obj=registry).stderr


@pytest.mark.parametrize("typed", ["droid", "log,droid"])
def test_a_folder_as_the_task_is_told_the_option(cli, typed):
    Path("droid").mkdir()
    registry = wamprobe.Registry([wamprobe_starter])
    assert "write log,path=droid" in cli(f"run --task {typed} --model x", obj=registry).stderr


def test_a_bare_network_is_told_how_to_become_an_adapter():
    class Network:
        def forward(self):
            pass

    with pytest.raises(wamprobe.UsageError, match="TorchAdapter"):
        wamprobe.evaluate(Network(), DotTask())
