import hashlib
import json
import subprocess
import sys
from types import SimpleNamespace

import attrs
import psutil
import pytest
from click.testing import CliRunner

from wamprobe import UsageError
from wamprobe.cli import main
from wamprobe.plugin import load_model
from wamprobe.testing import DotTask
from wamprobe_adapter_starwam import _release
from wamprobe_adapter_starwam._adapter import StarWAM


@pytest.fixture
def files(tmp_path):
    """Stand-ins for the release's files, laid out as it is."""
    for artifact in _release.ARTIFACTS.values():
        (tmp_path / artifact.name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / artifact.name).write_bytes(b"0" * 1000)
    ranges = {key: {"min": [0] * n, "max": [1] * n} for key, n in [("action", 7), ("state", 8)]}
    (tmp_path / _release.ARTIFACTS["stats"].name).write_text(json.dumps(ranges))
    (tmp_path / _release.TOKENIZER).mkdir(parents=True)
    checkpoint = tmp_path / _release.ARTIFACTS["checkpoint"].name
    return {"checkpoint": checkpoint, "backbone": tmp_path, "device": "cpu"}


def lines(adapter, word):
    return [line for line in adapter.preflight() if word in line]


def test_check_lists_what_a_bare_model_lacks(monkeypatch):
    monkeypatch.setattr(_release, "source_digest", lambda: None)
    result = CliRunner().invoke(main, ["check", "--model", "starwam,device=cuda:99"])
    assert result.exit_code == 1
    for words in ["checkpoint=FILE", "backbone=DIR", "recipe=FILE", _release.REVISION, "16.3 GB"]:
        assert words in result.output


def test_making_the_adapter_loads_nothing():
    script = (
        "import sys, wamprobe.plugin as p; p.load_model('starwam,checkpoint=x').close();"
        "sys.exit('torch' in sys.modules or 'starwam' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_hashes_are_verified_unless_other_files_are_asked_for(files, monkeypatch):
    assert len(lines(StarWAM(**files), "SHA-256")) == 4
    assert not lines(StarWAM(**files, verify=False), str(files["backbone"]))
    digest = hashlib.sha256(b"0" * 1000).hexdigest()
    pinned = attrs.evolve(_release.ARTIFACTS["checkpoint"], sha256=digest)
    monkeypatch.setitem(_release.ARTIFACTS, "checkpoint", pinned)
    assert not lines(StarWAM(**files), "the checkpoint")
    files["checkpoint"].write_bytes(b"0" * 999)
    assert "SHA-256" in lines(StarWAM(**files), "the checkpoint")[0]


def test_other_code_is_refused_unless_asked_for(files, monkeypatch):
    monkeypatch.setattr(_release, "source_digest", lambda: "other")
    assert lines(StarWAM(**files), "the installed code differs")
    assert not lines(StarWAM(**files, verify=False), "the installed code differs")


def test_a_text_cache_stands_in_for_the_text_encoder(files):
    (files["backbone"] / _release.ARTIFACTS["text_encoder"].name).unlink()
    assert "there is no file" in lines(StarWAM(**files), "the text encoder")[0]
    assert not lines(StarWAM(**files, text_cache=files["backbone"]), "the text encoder")


def test_memory_is_judged_by_the_files_at_hand_else_by_the_release(files, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8e9))
    assert not lines(StarWAM(**files), "memory on cpu")
    assert "37.6 GB are needed, 8.0 are free" in lines(StarWAM(device="cpu"), "memory on cpu")[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("checkpiont=x", "did you mean 'checkpoint'"),
        ("device=gpu", "cpu, cuda or cuda:N"),
        ("verify=no", "true or false"),
        ("data.action_stats_path=x", "the option stats="),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(UsageError, match=message):
        load_model(f"starwam,{options}")


def test_a_task_that_is_not_libero_is_refused_before_anything_is_read():
    with pytest.raises(UsageError, match="cameras agentview and wrist"):
        StarWAM().setup(DotTask().spec)
